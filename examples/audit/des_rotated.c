/* DES that keeps both halves rotated by one bit, which makes the expansion a matter of shifts.
 * No word that it stores equals a word of the standard. */
#include "des.h"
#include "des_tables.h"

static uint32_t rotate(uint32_t word, int bits) { return word << bits | word >> (-bits & 31); }

static uint32_t gather(const uint8_t *bytes, const uint8_t *positions, int count) {
    uint32_t word = 0;
    for (int i = 0; i < count; i++) {
        int at = positions[i] - 1;
        word = word << 1 | (bytes[at / 8] >> (7 - at % 8) & 1);
    }
    return word;
}

void des_init(des_context *ctx, const uint8_t key[8]) {
    uint32_t halves[2] = {gather(key, PC1, 28), gather(key, PC1 + 28, 28)};
    for (int round = 0; round < 16; round++) {
        for (int h = 0; h < 2; h++)
            halves[h] = (halves[h] << SHIFTS[round] | halves[h] >> (28 - SHIFTS[round])) & 0xfffffff;
        for (int box = 0; box < 8; box++) {
            unsigned bits = 0;
            for (int i = 0; i < 6; i++)
                bits = bits << 1 | (halves[box / 4] >> (28 + box / 4 * 28 - PC2[6 * box + i]) & 1);
            ctx->round_keys[round][box] = bits;
        }
    }
}

static uint32_t feistel(uint32_t half, const uint8_t round_key[8]) {
    uint32_t substituted = 0, permuted = 0;
    for (int box = 0; box < 8; box++) {
        half = rotate(half, 4);
        substituted = substituted << 4 | SBOXES[box][(half ^ round_key[box]) & 0x3f];
    }
    for (int i = 0; i < 32; i++) permuted = permuted << 1 | (substituted >> (32 - P[i]) & 1);
    return rotate(permuted, 1);
}

void des_crypt(const des_context *ctx, const uint8_t in[8], uint8_t out[8], int decrypt) {
    uint32_t left = rotate(gather(in, IP, 32), 1), right = rotate(gather(in, IP + 32, 32), 1);
    uint8_t joined[8];
    for (int round = 0; round < 16; round++) {
        uint32_t next = left ^ feistel(right, ctx->round_keys[decrypt ? 15 - round : round]);
        left = right, right = next;
    }
    for (int i = 0; i < 8; i++) joined[i] = rotate(i < 4 ? right : left, 7 + 8 * (i % 4));
    for (int i = 0; i < 8; i++) out[i] = gather(joined, FP + 8 * i, 8);
}
