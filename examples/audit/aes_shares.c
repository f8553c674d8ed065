/* AES-128 on two shares: the state is their XOR, and no value depends on it alone. But ShiftRows
 * moves one share of a byte straight after the other, through the same register and the same bus.
 * -DAPART is the fix. The platform supplies random_bytes. */
#include "aes_tables.h"

#define OPAQUE static __attribute__((noinline))

void random_bytes(uint8_t *buffer, size_t size);

static uint8_t state[2][16], shifted[2][16], table[256], masks[2], fresh[10][16];

/* Puts zeros on the bus, and in the registers that a call may leave changed. */
OPAQUE void flush(void) {
    static volatile uint32_t nothing;
    nothing = 0;
#if defined(__thumb__)
    __asm__ volatile("movs r0, #0; movs r1, #0; movs r2, #0; movs r3, #0; mov r12, r0"
                     ::: "r0", "r1", "r2", "r3", "r12", "cc", "memory");
#else
#error "flush() needs a version for this processor"
#endif
}

/* The table has one pair of masks for all bytes, so a flush must come between two look-ups. */
OPAQUE void substitute(int i, const uint8_t *mask) {
    volatile uint8_t *first = &state[0][i], *second = &state[1][i];
    uint8_t index = *first;
    *first = table[index ^ *second] ^ *mask;
}

OPAQUE void add(uint8_t *share, const uint8_t *bytes, int step) {
#pragma nounroll
    for (int i = 0; i < 16; i++) share[i] ^= bytes[i * step];
}

OPAQUE void shift_rows(void) {
    volatile uint8_t(*from)[16] = state, (*to)[16] = shifted;
#ifdef APART
    for (int share = 0; share < 2; share++) {
        for (int i = 0; i < 16; i++) to[share][i] = from[share][shifted_from(i)];
        flush();
    }
#else
    for (int i = 0; i < 16; i++)
        for (int share = 0; share < 2; share++) to[share][i] = from[share][shifted_from(i)];
#endif
}

OPAQUE void mix(int share) { mix_columns(state[share], shifted[share]); }

__attribute__((noinline)) void rounds(const aes_context *ctx) {
    for (int round = 0; round < 10; round++) {
        add(state[0], ctx->round_keys[round], 1), add(state[0], &masks[0], 0), flush();
        for (int i = 0; i < 16; i++) substitute(i, &fresh[round][i]), flush();
        memcpy(state[1], fresh[round], 16), add(state[1], &masks[1], 0), flush();
        shift_rows(), flush();
        if (round < 9) mix(0), flush(), mix(1), flush();
    }
}

void aes_init(aes_context *ctx, const uint8_t key[16]) { expand_key(ctx, key); }

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    random_bytes(masks, sizeof masks), random_bytes(fresh[0], sizeof fresh);
    for (int x = 0; x < 256; x++) table[x ^ masks[0]] = sbox[x] ^ masks[1];
    random_bytes(state[0], 16), memcpy(state[1], state[0], 16), add(state[1], in, 1), flush();
    rounds(ctx);
    memcpy(out, shifted[0], 16), add(out, shifted[1], 1), add(out, ctx->round_keys[10], 1);
}
