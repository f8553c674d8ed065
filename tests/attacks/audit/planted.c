/* A correct AES with planted leaks, each in a variable of its own. */
#include "aes_bytewise.c"

volatile uint8_t scrambled[16], squared, last_output[16], rare, larger, by_input;
uint8_t backup[16], spread[4] = {1, 2, 3};
static aes_context global_context;

static __attribute__((noinline)) void keep(const uint8_t *key) {
    static volatile size_t size = 16;
    memcpy(backup, key, size);
    size = 16;
}

static __attribute__((noinline)) void wipe_in_vain(const uint8_t *key) {
    uint8_t padded[200];
    for (int i = 0; i < 16; i++) ((volatile uint8_t *)padded)[i] = key[i];
    memset(padded, 0, sizeof padded); /* dead, so the compiler drops it */
}

void planted_init(const uint8_t key[16]) {
    for (int i = 0; i < 16; i++) scrambled[15 - i] = ~(key[i] << 3 | key[i] >> 5);
    squared = (key[0] * key[1] * key[2] + key[3] * key[4]) >> 7;
    larger = key[5] > key[6] ? key[7] : key[8]; /* a select, not a branch, at -O2 */
    keep(key);
    aes_init(&global_context, key);
    wipe_in_vain(key);
}

void planted_encrypt(const uint8_t in[16], uint8_t out[16]) {
    by_input = spread[in[0] & 3];
    aes_encrypt(&global_context, in, out);
    for (int i = 0; i < 16; i++) last_output[i] = out[i];
}

static __attribute__((noinline)) void mark(void) { rare = 1; }

void planted_cleanup(void) {
    if ((backup[0] & 0x7f) == 0) mark();
    larger = 0;
}
