/* Leaks through time, and their harmless look-alikes. Each line that must be found says so. */
#include <stddef.h>
#include <stdint.h>

#define KEEP(x) __asm__ volatile("" : "+r"(x))
#define APART __attribute__((noinline))

volatile uint8_t table[256], sink;
volatile uint32_t divisor = 3329;

APART void mark(void) { sink = 1; }

APART int early_exit(const volatile uint8_t *pin, const volatile uint8_t *guess) {
    for (int i = 0; i < 8; i++)
        if (pin[i] != guess[i]) return 0; /* leak: early exit */
    return 1;
}

APART int compare(const uint8_t *pin, const uint8_t *guess) {
    uint32_t difference = 0;
    for (int i = 0; i < 8; i++) difference |= pin[i] ^ guess[i];
    KEEP(difference);
    return (difference - 1) >> 31;
}

APART void never_differs(const uint32_t *key) { if (key[0] == 0x5eed1e55) mark(); /* leak: magic */ }

APART uint32_t divide(const uint32_t *key) { return key[0] / divisor; /* leak: division */ }

APART uint8_t look_up(const uint8_t *key) { return table[key[0]]; /* leak: look-up */ }

APART uint8_t look_up_a_bit(const uint8_t *key) { return table[key[0] & 1]; }

APART uint8_t on_the_stack(const uint8_t *key) {
    volatile uint8_t local[4] = {1, 2, 3, 4};
    return local[key[1] & 3]; /* leak: local */
}

APART uint8_t public_bits(const uint8_t *key, const uint8_t *message) {
    uint32_t packed = key[0] << 8 | message[0];
    KEEP(packed);
    return table[packed & 0xff];
}

APART void rare_path(const uint8_t *key, const uint8_t *message) {
    if (message[3] == 0x42) sink = table[key[2]];
}

APART void closed_path(const uint8_t *key, const uint32_t *message) {
    if (message[0] * message[1] == 0x5eed1e55) sink = look_up(key); /* untaken */
}

APART void publish(volatile uint8_t *tag, const uint8_t *key) {
    tag[0] = key[0] ^ key[1];
    sink = table[tag[0]];
}

APART void scratch(volatile uint8_t *tag, const uint8_t *key) {
    tag[0] = key[0];
    tag[0] = table[tag[0]]; /* scratch */
}

APART uint64_t multiply(const uint32_t *key) { return (uint64_t)key[0] * key[1]; }

APART void keep(uint8_t *context, const uint8_t *key) { context[0] = key[0]; }

APART void overrun(uint8_t *tag, const uint8_t *key) {
    for (int i = 0; i < 5; i++) ((volatile uint8_t *)tag)[i] = key[i];
}
