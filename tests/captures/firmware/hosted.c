/* What a program for Linux leans on: relocations, imports, IFUNC, TLS, a constructor, a canary. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

__thread uint8_t counter = 3;
static __thread uint8_t kept[16];
static uint8_t prepared;

__attribute__((constructor)) static void prepare(void) { *(volatile uint8_t *)&prepared = 5; }

static OPAQUE uint8_t add_seven(uint8_t x) { return x + 7; }
static void *choose(void) { return (void *)add_seven; }
uint8_t chosen(uint8_t x) __attribute__((ifunc("choose")));
uint8_t (*volatile through_pointer)(uint8_t) = add_seven;

/* Each byte of out is the key's, plus 22. */
void mix(uint8_t *out, const uint8_t *key, size_t size) {
    uint8_t copy[64], *heap = malloc(size);
    memcpy(copy, key, size);
    __asm__ volatile("" ::"r"(copy) : "memory");
    memcpy(heap, copy, size);
    for (size_t i = 0; i < size; i++) out[i] = through_pointer(chosen(heap[i])) + counter + prepared;
    for (int i = 0; i < 16; i++) ((volatile uint8_t *)kept)[i] = key[i];
}

void tell(const uint8_t *key) {
#ifdef __x86_64__
    long number = 1;
    __asm__ volatile("syscall" : "+a"(number) : "D"(1), "S"(key), "d"(16) : "rcx", "r11");
#else
    __asm__ volatile("mov x1, %0; mov x0, #1; mov x2, #16; mov x8, #64; svc #0" ::"r"(key)
                     : "x0", "x1", "x2", "x8");
#endif
}

void toss(uint8_t *out, const uint8_t *key) { out[0] = key[0] + rand(); }

int main(void) { return 0; }
