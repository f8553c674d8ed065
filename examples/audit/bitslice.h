/* AES-128 with no table and no secret branch. Bit i of planes[b] is bit b of the block's byte i. */
#pragma once
#include <stdint.h>

typedef struct {
    uint16_t round_keys[11][8];
} aes_context;

#define NOT_INLINED __attribute__((noinline))

static void slice(uint16_t planes[8], const uint8_t bytes[16]) {
    for (int b = 0; b < 8; b++) {
        unsigned plane = 0;
        for (int i = 0; i < 16; i++) plane |= (bytes[i] >> b & 1u) << i;
        planes[b] = plane;
    }
}

static void unslice(uint8_t bytes[16], const uint16_t planes[8]) {
    for (int i = 0; i < 16; i++) {
        unsigned byte = 0;
        for (int b = 0; b < 8; b++) byte |= (planes[b] >> i & 1u) << b;
        bytes[i] = byte;
    }
}

/* Sixteen products in GF(2^8), by Horner's rule. */
static NOT_INLINED void multiply(uint16_t product[8], const uint16_t x[8], const uint16_t y[8]) {
    unsigned p0 = 0, p1 = 0, p2 = 0, p3 = 0, p4 = 0, p5 = 0, p6 = 0, p7 = 0;
    for (int b = 7; b >= 0; b--) {
        unsigned carry = p7, bit = y[b];
        p7 = p6 ^ (x[7] & bit), p6 = p5 ^ (x[6] & bit), p5 = p4 ^ (x[5] & bit);
        p4 = p3 ^ carry ^ (x[4] & bit), p3 = p2 ^ carry ^ (x[3] & bit), p2 = p1 ^ (x[2] & bit);
        p1 = p0 ^ carry ^ (x[1] & bit), p0 = carry ^ (x[0] & bit);
    }
    product[0] = p0, product[1] = p1, product[2] = p2, product[3] = p3;
    product[4] = p4, product[5] = p5, product[6] = p6, product[7] = p7;
}

static void square(uint16_t out[8], const uint16_t x[8]) {
    unsigned x0 = x[0], x1 = x[1], x2 = x[2], x3 = x[3], x4 = x[4], x5 = x[5], x6 = x[6], x7 = x[7];
    out[0] = x0 ^ x4 ^ x6, out[1] = x4 ^ x6 ^ x7, out[2] = x1 ^ x5, out[3] = x4 ^ x5 ^ x6 ^ x7;
    out[4] = x2 ^ x4 ^ x7, out[5] = x5 ^ x6, out[6] = x3 ^ x5, out[7] = x6 ^ x7;
}

/* The inverse is x^254. */
static void sub_bytes(uint16_t out[8], const uint16_t x[8]) {
    uint16_t x2[8], x12[8], power[8];
    square(x2, x);
    multiply(power, x2, x);
    square(x12, power), square(x12, x12);
    multiply(power, power, x12);
    for (int i = 0; i < 4; i++) square(power, power);
    multiply(power, power, x12);
    multiply(power, power, x2);
    for (int b = 0; b < 8; b++)
        out[b] = power[b] ^ power[(b + 4) % 8] ^ power[(b + 5) % 8] ^ power[(b + 6) % 8] ^
                 power[(b + 7) % 8] ^ -(0x63 >> b & 1);
}

static unsigned shift_rows(uint32_t plane) {
    plane |= plane << 16;
    return (plane & 0x1111) | (plane >> 4 & 0x2222) | (plane >> 8 & 0x4444) | (plane >> 12 & 0x8888);
}

static unsigned next_row(unsigned plane) { return (plane >> 1 & 0x7777) | (plane << 3 & 0x8888); }

static void mix_columns(uint16_t state[8]) {
    unsigned carry = state[7] ^ next_row(state[7]), below = 0;
    for (int b = 0; b < 8; b++) {
        unsigned pair = state[b] ^ next_row(state[b]);
        state[b] = next_row(state[b]) ^ next_row(next_row(pair)) ^ below ^ (carry & -(0x1b >> b & 1));
        below = pair;
    }
}

static NOT_INLINED void expand_key(aes_context *ctx, const uint8_t key[16]) {
    uint16_t substituted[8];
    unsigned constant = 1;
    slice(ctx->round_keys[0], key);
    for (int round = 1; round <= 10; round++) {
        const uint16_t *last = ctx->round_keys[round - 1];
        sub_bytes(substituted, last);
        for (int b = 0; b < 8; b++) {
            unsigned plane = last[b] ^ next_row(substituted[b]) >> 12 ^ (constant >> b & 1);
            plane ^= plane << 4;
            ctx->round_keys[round][b] = plane ^ plane << 8;
        }
        constant = (constant << 1 ^ (constant >> 7) * 0x1b) & 0xff;
    }
}

static NOT_INLINED void encrypt_block(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    uint16_t state[8];
    slice(state, in);
    for (int round = 0; round <= 10; round++) {
        if (round > 0) {
            sub_bytes(state, state);
            for (int b = 0; b < 8; b++) state[b] = shift_rows(state[b]);
            if (round < 10) mix_columns(state);
        }
        for (int b = 0; b < 8; b++) state[b] ^= ctx->round_keys[round][b];
    }
    unslice(out, state);
}
