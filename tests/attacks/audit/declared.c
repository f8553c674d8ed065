/* Functions of a secret that are no block cipher. */
#include <stdint.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

volatile uint8_t last_tag[8], one_bit, last_message;
static uint32_t generator;

static OPAQUE void add(volatile uint8_t *to, const uint8_t *a, const uint8_t *b) {
    for (int i = 0; i < 8; i++) to[i] = a[i] + b[i];
}

void mac(uint8_t *tag, const uint8_t *message, const uint8_t *key) {
    volatile uint8_t pad[8];
    add(pad, key, key + 8);
    add(tag, (const uint8_t *)pad, message);
    for (int i = 0; i < 8; i++) last_tag[7 - i] = tag[i];
    one_bit = key[3] >> 7;
    last_message = message[0];
}

void begin(uint8_t *context, const uint8_t *key) { add(context, key, key + 8); }
void end(volatile uint8_t *context) { for (int i = 1; i < 8; i++) context[i] = 0; }
int parity(const uint8_t *key) { return key[0] & 1; }
void check(const uint8_t *pin, const uint8_t *guess) {
    uint8_t difference = 0, any = 0;
    for (int i = 0; i < 8; i++) difference |= pin[i] ^ guess[i], any |= pin[i];
    if (!any) __builtin_trap();
    one_bit = !difference;
}
void ignore(uint8_t *tag, const uint8_t *key) { tag[0] = 1; }
void underrun(uint8_t *tag, const uint8_t *key) { tag[-1] = key[0]; }

static OPAQUE uint32_t next_random(void) {
    uint32_t x = *(volatile uint32_t *)&generator;
    x ^= x << 13, x ^= x >> 17, x ^= x << 5;
    return *(volatile uint32_t *)&generator = x;
}

uint32_t rng(void);
void mask_soft(uint8_t *tag, const uint8_t *key) { tag[0] = key[0] ^ next_random(); }
void mask_stub(uint8_t *tag, const uint8_t *key) { tag[0] = key[0] ^ rng(); }
void mask_hard(uint8_t *tag, const uint8_t *key) { tag[0] = key[0] ^ *(volatile int *)0x50060808; }
