/* Functions that go wrong in the ways that firmware does. */
#include "aes_bytewise.c"

#define STATUS (*(volatile uint32_t *)0x40021000)

__attribute__((noinline)) void enable_clock(void) { STATUS |= 1; }

__attribute__((noinline)) void wait_ready(void) {
    while (!(STATUS & 2)) {}
}

void with_clock(aes_context *ctx, const uint8_t *key) { enable_clock(), aes_init(ctx, key); }
void with_wait(aes_context *ctx, const uint8_t *key) { wait_ready(), aes_init(ctx, key); }
void with_trap(aes_context *ctx, const uint8_t *key) { __builtin_trap(); }

void with_words(aes_context *ctx, const uint8_t *key) {
    uint8_t swapped[16];
    for (int i = 0; i < 16; i++) swapped[i] = key[i ^ 3];
    aes_init(ctx, swapped);
}

void with_many(int a, int b, int c, int d, aes_context *ctx, const uint8_t *key, int sum) {
    if (a + b + c + d == sum) aes_init(ctx, key);
}

aes_context shared_context;
