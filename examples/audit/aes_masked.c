/* AES-128 whose state is always masked, so no stored bit is a bit of the state. But it leaves
 * the masks on the stack beside the masked bytes. The platform supplies random_bytes. */
#include "aes_tables.h"

void random_bytes(uint8_t *buffer, size_t size);

void aes_init(aes_context *ctx, const uint8_t key[16]) { expand_key(ctx, key); }

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    uint8_t masks[2], table[256], state[16], shifted[16];
    random_bytes(masks, sizeof masks);
    for (int x = 0; x < 256; x++) table[x ^ masks[0]] = sbox[x] ^ masks[1];
    for (int i = 0; i < 16; i++) state[i] = in[i] ^ masks[0] ^ ctx->round_keys[0][i];
    for (int round = 1; round <= 10; round++) {
        for (int i = 0; i < 16; i++) shifted[i] = table[state[shifted_from(i)]];
        if (round == 10) break;
        mix_columns(state, shifted); /* a column of equal masks mixes to itself */
        for (int i = 0; i < 16; i++) state[i] ^= ctx->round_keys[round][i] ^ masks[0] ^ masks[1];
    }
    for (int i = 0; i < 16; i++) out[i] = shifted[i] ^ ctx->round_keys[10][i] ^ masks[1];
}
