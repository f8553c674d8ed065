/* Ciphers as they are written for speed. They index tables by secrets: use them only as workloads.
 * The build defines EACH_SBOX_VALUE(F) and SHA256_CONSTANTS. */
#include "workloads.h"

#define TIMES_TWO(s) (((s) << 1 ^ ((s) >> 7) * 0x1b) & 0xff)
#define AS_COLUMN(s) (uint32_t)TIMES_TWO(s) << 24 | s << 16 | s << 8 | (TIMES_TWO(s) ^ s),

static const uint32_t columns[256] = {EACH_SBOX_VALUE(AS_COLUMN)};

INLINED uint32_t substitute(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return (columns[a >> 24] << 8 & 0xff000000) | (columns[b >> 16 & 0xff] & 0xff0000) |
           (columns[c >> 8 & 0xff] & 0xff00) | (columns[d & 0xff] >> 8 & 0xff);
}

INLINED uint32_t mix(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return columns[a >> 24] ^ rotate_right(columns[b >> 16 & 0xff], 8) ^
           rotate_right(columns[c >> 8 & 0xff], 16) ^ rotate_right(columns[d & 0xff], 24);
}

CALLED void aes_init(aes_context *ctx, const uint8_t key[16]) {
    uint32_t *words = ctx->round_keys, constant = 1;
    for (int i = 0; i < 4; i++) words[i] = load_big(key + 4 * i);
    for (int i = 4; i < 44; i++) {
        uint32_t last = words[i - 1];
        if (i % 4 == 0) {
            last = rotate_right(substitute(last, last, last, last), 24) ^ constant << 24;
            constant = TIMES_TWO(constant);
        }
        words[i] = words[i - 4] ^ last;
    }
}

CALLED void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    const uint32_t *key = ctx->round_keys;
    uint32_t a = load_big(in) ^ key[0], b = load_big(in + 4) ^ key[1];
    uint32_t c = load_big(in + 8) ^ key[2], d = load_big(in + 12) ^ key[3];
#pragma GCC unroll 9
    for (int round = 1; round < 10; round++) {
        key += 4;
        uint32_t e = mix(a, b, c, d) ^ key[0], f = mix(b, c, d, a) ^ key[1];
        uint32_t g = mix(c, d, a, b) ^ key[2], h = mix(d, a, b, c) ^ key[3];
        a = e, b = f, c = g, d = h;
    }
    store_big(out, substitute(a, b, c, d) ^ key[4]);
    store_big(out + 4, substitute(b, c, d, a) ^ key[5]);
    store_big(out + 8, substitute(c, d, a, b) ^ key[6]);
    store_big(out + 12, substitute(d, a, b, c) ^ key[7]);
}

/* Times x^bits in GCM's field, where the top bit is the constant term. */
INLINED void raise_by(uint32_t value[4], int bits) {
    uint32_t lost = value[3] << (32 - bits);
    for (int i = 3; i > 0; i--) value[i] = value[i] >> bits | value[i - 1] << (32 - bits);
    value[0] = value[0] >> bits ^ lost ^ lost >> 1 ^ lost >> 2 ^ lost >> 7;
}

CALLED void gcm_init(gcm_context *ctx, const uint8_t key[16]) {
    uint8_t block[16] = {0};
    uint32_t power[4];
    aes_init(&ctx->aes, key);
    aes_encrypt(&ctx->aes, block, block);
    for (int i = 0; i < 4; i++) power[i] = load_big(block + 4 * i), ctx->multiples[0][i] = 0;
    for (int bit = 8; bit; bit >>= 1) {
        for (int others = 0; others < 16; others += 2 * bit)
            for (int i = 0; i < 4; i++)
                ctx->multiples[others + bit][i] = ctx->multiples[others][i] ^ power[i];
        raise_by(power, 1);
    }
}

CALLED static void ghash_multiply(const gcm_context *ctx, uint32_t sum[4]) {
    uint32_t product[4] = {0};
    for (int digit = 31; digit >= 0; digit--) {
        const uint32_t *multiple = ctx->multiples[sum[digit / 8] >> (28 - digit % 8 * 4) & 0xf];
        raise_by(product, 4);
        for (int i = 0; i < 4; i++) product[i] ^= multiple[i];
    }
    for (int i = 0; i < 4; i++) sum[i] = product[i];
}

/* Whole blocks under an IV of zeros. The tag follows the ciphertext. */
CALLED void gcm_seal(const gcm_context *ctx, const uint8_t *in, uint8_t *out, size_t size) {
    uint8_t counter[16] = {0}, pad[16];
    uint32_t sum[4] = {0};
    for (size_t at = 0; at < size; at += 16) {
        store_big(counter + 12, at / 16 + 2);
        aes_encrypt(&ctx->aes, counter, pad);
        for (int i = 0; i < 4; i++) {
            uint32_t word = load_big(in + at + 4 * i) ^ load_big(pad + 4 * i);
            store_big(out + at + 4 * i, word);
            sum[i] ^= word;
        }
        ghash_multiply(ctx, sum);
    }
    sum[3] ^= 8 * size;
    ghash_multiply(ctx, sum);
    store_big(counter + 12, 1);
    aes_encrypt(&ctx->aes, counter, pad);
    for (int i = 0; i < 4; i++) store_big(out + size + 4 * i, sum[i] ^ load_big(pad + 4 * i));
}

typedef struct {
    uint8_t state[256], i, j;
} rc4_context;

CALLED void rc4_init(rc4_context *ctx, const uint8_t key[16]) {
    uint8_t *state = ctx->state, j = 0;
    for (int i = 0; i < 256; i++) state[i] = i;
    for (int i = 0; i < 256; i++) {
        uint8_t moved = state[i];
        j += moved + key[i % 16];
        state[i] = state[j], state[j] = moved;
    }
    ctx->i = ctx->j = 0;
}

CALLED void rc4_encrypt(rc4_context *ctx, const uint8_t *in, uint8_t *out, size_t size) {
    uint8_t *state = ctx->state, i = ctx->i, j = ctx->j;
    for (size_t at = 0; at < size; at++) {
        uint8_t moved = state[++i], other = state[j += moved];
        state[i] = other, state[j] = moved;
        out[at] = in[at] ^ state[(uint8_t)(moved + other)];
    }
    ctx->i = i, ctx->j = j;
}

CALLED void sha256_block(uint32_t state[8], const uint8_t block[64]) {
    static const uint32_t constants[64] = {SHA256_CONSTANTS};
    uint32_t w[64], v[8];
    for (int t = 0; t < 16; t++) w[t] = load_big(block + 4 * t);
    for (int t = 16; t < 64; t++) {
        uint32_t x = w[t - 15], y = w[t - 2];
        w[t] = w[t - 16] + (rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3) + w[t - 7] +
               (rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10);
    }
    for (int i = 0; i < 8; i++) v[i] = state[i];
#pragma GCC unroll 16
    for (int t = 0; t < 64; t++) {
        uint32_t a = v[0], e = v[4];
        uint32_t sum = v[7] + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) +
                       (v[6] ^ (e & (v[5] ^ v[6]))) + constants[t] + w[t];
        uint32_t mixed = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) +
                         ((a & v[1]) | (v[2] & (a | v[1])));
        v[7] = v[6], v[6] = v[5], v[5] = e, v[4] = v[3] + sum;
        v[3] = v[2], v[2] = v[1], v[1] = a, v[0] = sum + mixed;
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}
