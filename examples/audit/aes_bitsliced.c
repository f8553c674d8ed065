/* Constant-time AES-128. Its addresses show nothing, but it wipes nothing either: the stack keeps
 * the last round's field inverses, whose bits are XORs of the cipher's wires. */
#include "bitslice.h"

void aes_init(aes_context *ctx, const uint8_t key[16]) { expand_key(ctx, key); }

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    encrypt_block(ctx, in, out);
}
