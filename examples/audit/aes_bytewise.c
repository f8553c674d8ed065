/* AES-128 a byte at a time, as in most small firmware. It indexes a table by secret bytes,
 * and leaves its state on the stack. aes_wiped.c is the fix. */
#include "aes_tables.h"

void aes_init(aes_context *ctx, const uint8_t key[16]) { expand_key(ctx, key); }

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    uint8_t state[16], shifted[16];
    for (int i = 0; i < 16; i++) state[i] = in[i] ^ ctx->round_keys[0][i];
    for (int round = 1; round <= 10; round++) {
        for (int i = 0; i < 16; i++) shifted[i] = sbox[state[shifted_from(i)]];
        if (round == 10) break;
        mix_columns(state, shifted);
        for (int i = 0; i < 16; i++) state[i] ^= ctx->round_keys[round][i];
    }
    for (int i = 0; i < 16; i++) out[i] = shifted[i] ^ ctx->round_keys[10][i];
}

void aes_wipe(aes_context *ctx) { memset(ctx, 0, sizeof *ctx); }
