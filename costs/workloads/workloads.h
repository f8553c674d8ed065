#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A profile sees only functions that are called. */
#define CALLED __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

typedef struct {
    uint32_t round_keys[44];
} aes_context;

typedef struct {
    aes_context aes;
    uint32_t multiples[16][4]; /* of the hash key, by each 4-bit polynomial */
} gcm_context;

void aes_init(aes_context *ctx, const uint8_t key[16]);
void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]);
void gcm_init(gcm_context *ctx, const uint8_t key[16]);
void gcm_seal(const gcm_context *ctx, const uint8_t *in, uint8_t *out, size_t size);
void sha256_block(uint32_t state[8], const uint8_t block[64]);

INLINED uint32_t rotate_right(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

INLINED uint32_t load_big(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

INLINED void store_big(uint8_t *at, uint32_t word) {
    at[0] = word >> 24, at[1] = word >> 16, at[2] = word >> 8, at[3] = word;
}

INLINED uint32_t next_random(uint32_t *state) { return *state = *state * 1664525 + 1013904223; }
