/* Leaks that random inputs never reach, or that something else would excuse. */
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline))
typedef const volatile uint8_t *Key;

volatile uint8_t table[256], sink, kept[4];
volatile uint32_t divisor = 3329;

static void harmless(Key key) { sink = 1; }
static void look_up(Key key) { sink = table[key[0]]; }
static void (*const handlers[])(Key) = {harmless, harmless, look_up, harmless, harmless};

APART void dispatch(Key key, const uint32_t *message) {
    (void)key[0];
    if (message[0] < 5) handlers[message[0]](key);
}

APART void selected(Key key, const uint32_t *message) {
    uint32_t secret = key[0];
    sink = table[message[1] == 0x5eed1e55 ? secret : 0];
}

APART void nested(Key key, const volatile uint32_t *message) {
    (void)key[0];
    if (message[0] == 0x5eed1e55 && __builtin_bswap32(message[1]) == 0x01020304) look_up(key);
}

APART void late(Key key, const uint32_t *message) {
    (void)key[0];
    if (message[0]) return;
    for (volatile int i = 0; i < 10000; i++) {}
    look_up(key);
}

APART void then_traps(Key key, const uint32_t *message) {
    (void)key[0];
    if (message[0]) return;
    look_up(key);
    __builtin_trap();
}

APART void hardware_first(Key key, const uint32_t *message) {
    (void)key[0];
    if (message[1] != 0x5eed1e55) return;
    *(volatile uint32_t *)0x50060800 = 1;
    look_up(key);
}

APART void refuses_weak(Key key, const uint32_t *message) {
    if (!(key[0] | key[1] | key[2] | key[3])) __builtin_trap();
    sink = message[0];
}

/* No steering undoes this. */
static uint32_t checksum(const uint32_t *message) { return message[0] * 0x9e3779b1 + message[1] * 77; }

static uint32_t mask_if(bool condition) {
    uint32_t mask = -(uint32_t)condition;
    __asm__("" : "+r"(mask));
    return mask;
}

APART void masked_in(Key key, const uint32_t *message) {
    sink = table[key[0] & mask_if(checksum(message) == 0x5eed1e55)];
}

APART void moved_in(Key key, const uint32_t *message) {
    uint32_t secret = key[0], other = sink;
    sink = table[checksum(message) == 0x5eed1e55 ? secret : other];
}

APART void masked_to_data(Key key, const uint32_t *message) {
    sink = key[0] & mask_if(checksum(message) == 0x5eed1e55);
}

APART void masked_by(Key key, const uint32_t *message, uint32_t mask) {
    sink = table[(key[0] ^ message[0]) & mask];
}

APART void computed_dispatch(Key key, const uint32_t *message) {
    (void)key[0];
    handlers[2 & mask_if(checksum(message) == 0x5eed1e55)](key);
}

APART static void far_look_up(Key key) { look_up(key); }
APART static void read_key(Key key) { sink = *(const volatile uint8_t *)key & 0; }

APART void behind_checksum(Key key, const uint32_t *message) {
    (void)key[0];
    if (checksum(message) == 0x5eed1e55) far_look_up(key), sink = 2;
}

APART void behind_two(Key key, const volatile uint32_t *message) {
    (void)key[0];
    if (message[0] * message[1] != 0x5eed1e55) return;
    sink = 1;
    if (message[0] * message[0] == 0x5eed1e55) far_look_up(key);
}

APART void behind_password(Key key, const volatile uint8_t *message, int size) {
    (void)key[0];
#pragma nounroll
    for (int i = 0; i < size; i++)
        if (message[i] != "password"[i]) return;
    far_look_up(key);
}

APART static void obey(Key key, uint32_t number) {
    switch (number) {
    case 0: sink = 3; break;
    case 1: kept[0] = 5; break;
    case 2: sink = kept[0]; break;
    case 3: sink = sink + 1; break;
    case 4: far_look_up(key); break;
    case 5: kept[0] = sink; break;
    case 6: sink = sink * 5; break;
    case 7: sink = sink ^ 9; break;
    case 8: sink = sink >> 1; break;
    case 9: sink = ~sink; break;
    }
}

APART void switch_behind_checksum(Key key, const uint32_t *message) {
    (void)key[0];
    if (checksum(message) == 0x5eed1e55) obey(key, message[1] >> 5);
}

APART void switch_behind_magic(Key key, const uint32_t *message) {
    (void)key[0];
    if (message[0] == 0x5eed1e55) obey(key, (message[1] & 255) ^ 0x5a);
}

APART void wide_switch(Key key, const uint32_t *message) {
    (void)key[0];
    obey(key, message[1] - 0x1000);
}

APART void harmless_switch(Key key, const uint32_t *message, const uint8_t *other) {
    (void)key[0];
    if (checksum(message) == 0x5eed1e55) obey(other, message[1] >> 5);
}

APART void switches(Key key, const uint8_t *message) {
    (void)key[0];
    switch (message[0] & 7) {
    case 0: sink = 3; break;
    case 1: kept[0] = 5; break;
    case 2: sink = kept[0]; break;
    case 3: sink = sink + 1; break;
    case 4: sink = sink ^ 9; break;
    case 5: kept[0] = sink; break;
    case 6: sink = sink * 5; break;
    case 7: sink = ~sink; break;
    }
}

APART void receive(volatile uint32_t *message, int size) { message[0] = message[1] = size; }

APART void behind_received(Key key) {
    uint32_t message[2];
    receive(message, sizeof message);
    behind_checksum(key, message);
}

APART void keeps_behind_checksum(Key key, const uint32_t *message) {
    read_key(key);
    if (checksum(message) == 0x5eed1e55) kept[0] = key[1];
}

APART void asserts(Key key, const uint32_t *message) {
    (void)key[0];
    if (checksum(message) == 0x5eed1e55) __builtin_trap();
}

APART void behind_argument(Key key, const uint32_t *message, int wanted) {
    (void)key[0];
    if (wanted) far_look_up(key);
}

/* A loop that is held open runs over the return address. */
APART void copies_some(Key key, const uint8_t *message) {
    volatile uint8_t copy[8];
#pragma nounroll
    for (int i = 0; i <= (message[0] & 7); i++) copy[i] = key[i & 7];
    read_key(copy), sink = 2;
}

volatile uint8_t mixed[4099], plain[4099];
volatile struct { uint32_t kind, key[4]; } slots[4];

APART void picks(Key key, const uint32_t *message) {
    mixed[4098] = key[0];
    sink = table[mixed[checksum(message) % 4099]];
}

APART void picks_elsewhere(Key key, const uint32_t *message) {
    mixed[0] = mixed[4098] = key[0];
    sink = table[plain[checksum(message) % 4099]];
}

APART void picks_on_stack(Key key, const uint32_t *message) {
    volatile uint8_t local[32];
    for (int i = 0; i < 32; i++) local[i] = i < 16 ? 0 : key[i & 7];
    sink = table[local[(message[0] & 15) | (16 & mask_if(checksum(message) == 0x5eed1e55))]];
}

APART void picks_a_field(Key key, const uint32_t *message) {
    slots[1].key[0] = key[0];
    sink = table[slots[message[0] & 3].kind & 255];
}

APART void rare_flag(const uint32_t *key) { kept[0] = key[0] == 0x5eed1e55; }

APART void flag_of_tag(volatile uint32_t *tag, const uint32_t *key) {
    *tag = key[0] * key[1];
    kept[0] = *tag == 0x5eed1e55;
}

APART int two_flags(const uint32_t *key, int shift) {
    kept[0] = key[0] >> shift & 1;
    return key[1] & 1;
}

APART void command(Key key, const uint8_t *message) {
    (void)key[0];
    if (message[2] == 0x42) kept[0] = key[1];
}

APART void absorb(volatile uint8_t *tag, Key key) { for (int i = 0; i < 4; i++) tag[i] = key[i]; }

APART void squeeze(volatile uint8_t *tag, Key key) {
    for (int i = 0; i < 4; i++) kept[i] = tag[i], tag[i] = table[tag[i]] + key[i] * key[7];
}

APART int is_hex(Key key) { return isxdigit(key[0]); }

APART bool is_zero(const uint64_t *key) {
    uint64_t word = *key;
#ifdef __x86_64__
    __asm__("test %0, %0; sete %b0" : "+a"(word) : : "cc"); /* as GCC does it */
#endif
    union { uint8_t byte; bool truth; } result = {word};
    return result.truth;
}

APART void index_by(Key key, int mask) { sink = table[key[0] & mask]; }
APART void divide(const uint32_t *key, uint32_t mask) { sink = (key[0] & mask) / divisor; }

APART void index_twice(Key key, int mask) {
    sink = table[key[1]];
    sink = table[key[0] & mask];
}
