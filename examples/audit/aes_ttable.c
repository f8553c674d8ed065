/* AES-128 with SubBytes and MixColumns in one table of words, whose addresses give away the key. */
#include "aes_tables.h"

#define AS_COLUMN(s) TIMES_TWO(s) | s << 8 | s << 16 | (uint32_t)(TIMES_TWO(s) ^ s) << 24,

static const uint32_t t_table[256] = {EACH_SBOX_VALUE(AS_COLUMN)};

static uint32_t word_at(const uint8_t *bytes) {
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static uint32_t rotate(uint32_t word, int bits) { return word << bits | word >> (-bits & 31); }

void aes_init(aes_context *ctx, const uint8_t key[16]) { expand_key(ctx, key); }

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    uint32_t columns[4], next[4];
    for (int c = 0; c < 4; c++) columns[c] = word_at(in + 4 * c) ^ word_at(&ctx->round_keys[0][4 * c]);
    for (int round = 1; round < 10; round++) {
        for (int c = 0; c < 4; c++) {
            uint32_t sum = word_at(&ctx->round_keys[round][4 * c]);
            for (int row = 0; row < 4; row++)
                sum ^= rotate(t_table[columns[(c + row) % 4] >> 8 * row & 0xff], 8 * row);
            next[c] = sum;
        }
        for (int c = 0; c < 4; c++) columns[c] = next[c];
    }
    for (int i = 0; i < 16; i++)
        out[i] = sbox[columns[shifted_from(i) / 4] >> 8 * (i % 4) & 0xff] ^ ctx->round_keys[10][i];
}
