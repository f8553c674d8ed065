/* PRESENT-80, as plainly as it is usually written: a table, and a schedule that is never wiped. */
#include <stdint.h>

struct present {
    uint64_t round_keys[32];
};

static const uint8_t sbox[16] = {12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2};

static uint64_t load(const uint8_t *bytes) {
    uint64_t value = 0;
    for (int at = 0; at < 8; at++)
        value = value << 8 | bytes[at];
    return value;
}

void present_init(struct present *ctx, const uint8_t key[10]) {
    uint64_t high = load(key), low = key[8] << 8 | key[9];
    for (unsigned round = 1; round <= 32; round++) {
        ctx->round_keys[round - 1] = high;
        uint64_t turned = high << 61 | low << 45 | high >> 19;
        low = (high >> 3 & 0xffff) ^ (round & 1) << 15;
        high = ((uint64_t)sbox[turned >> 60] << 60 | turned << 4 >> 4) ^ round >> 1;
    }
}

/* Bit i of a nibble goes to the i-th quarter of the block. */
static uint64_t spread(uint64_t nibble) {
    return (nibble & 1) | (nibble & 2) << 15 | (nibble & 4) << 30 | (nibble & 8) << 45;
}

void present_encrypt(const struct present *ctx, const uint8_t in[8], uint8_t out[8]) {
    uint64_t state = load(in);
    for (int round = 0; round < 31; round++) {
        uint64_t keyed = state ^ ctx->round_keys[round];
        state = 0;
        for (int at = 0; at < 16; at++, keyed <<= 4)
            state = state << 1 | spread(sbox[keyed >> 60]);
    }
    state ^= ctx->round_keys[31];
    for (int at = 7; at >= 0; at--, state >>= 8)
        out[at] = (uint8_t)state;
}
