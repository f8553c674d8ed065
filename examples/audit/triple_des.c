/* Three-key 3DES, to be built with des_rotated.c. The blocks between its stages stay on the stack. */
#include "des.h"

typedef struct {
    des_context stages[3];
} triple_context;

void triple_init(triple_context *ctx, const uint8_t key[24]) {
    for (int i = 0; i < 3; i++) des_init(&ctx->stages[i], key + 8 * i);
}

void triple_encrypt(const triple_context *ctx, const uint8_t in[8], uint8_t out[8]) {
    uint8_t first[8], second[8];
    des_crypt(&ctx->stages[0], in, first, 0);
    des_crypt(&ctx->stages[1], first, second, 1);
    des_crypt(&ctx->stages[2], second, out, 0);
}
