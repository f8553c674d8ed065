/* Modes of operation over the byte-wise AES. */
#include "aes_bytewise.c"

volatile uint8_t sent[48];

static void add(uint8_t *to, const uint8_t *a, const uint8_t *b) {
    for (int i = 0; i < 16; i++) to[i] = a[i] ^ b[i];
}

void cbc(const aes_context *ctx, const uint8_t *iv, const uint8_t *in, uint8_t *out) {
    for (int at = 0; at < 48; iv = out + at, at += 16) {
        add(out + at, in + at, iv);
        aes_encrypt(ctx, out + at, out + at);
    }
    for (int i = 0; i < 48; i++) sent[i] = out[i];
}

/* With GCM's counter blocks. */
void ctr(const aes_context *ctx, const uint8_t *nonce, const uint8_t *in, uint8_t *out) {
    uint8_t counter[16] = {[15] = 2}, pad[16];
    memcpy(counter, nonce, 12);
    for (int at = 0; at < 32; at += 16, counter[15]++) {
        aes_encrypt(ctx, counter, pad);
        add(out + at, in + at, pad);
    }
}

/* Of one whole block, so the cipher's input is never public. */
void cmac(const aes_context *ctx, const uint8_t *in, uint8_t *out) {
    uint8_t l[17] = {0}, block[16];
    aes_encrypt(ctx, l, l);
    for (int i = 0; i < 16; i++) block[i] = in[i] ^ (l[i] << 1 | l[i + 1] >> 7);
    block[15] ^= 0x87 & -(l[0] >> 7);
    aes_encrypt(ctx, block, out);
}

void no_cipher(const aes_context *ctx, const uint8_t *in, uint8_t *out) {
    add(out, in, ctx->round_keys[3]);
}
