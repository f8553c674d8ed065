/* Plain versions of what compilers and ciphers call. All are weak: the user's own win. */
#include <stddef.h>

#define WEAK __attribute__((weak))
#define HEAP_BYTES 16384

WEAK void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

WEAK void *memmove(void *to, const void *from, size_t size) {
    if (to <= from) return memcpy(to, from, size);
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

WEAK void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = (char)byte;
    return to;
}

WEAK int memcmp(const void *a, const void *b, size_t size) {
    const unsigned char *left = a, *right = b;
    for (size_t i = 0; i < size; i++)
        if (left[i] != right[i]) return left[i] - right[i];
    return 0;
}

WEAK size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

WEAK int strcmp(const char *a, const char *b) { return memcmp(a, b, strlen(a) + 1); }

/* Nothing is reused, so what a freed block held is still there for the audit to find. */
WEAK void *malloc(size_t size) {
    static _Alignas(8) char heap[HEAP_BYTES];
    static size_t used;
    if (size > HEAP_BYTES - used) return NULL;
    char *block = heap + used;
    used += (size + 7) & ~(size_t)7;
    return block;
}

WEAK void *calloc(size_t count, size_t size) {
    void *block = count > HEAP_BYTES || size > HEAP_BYTES ? NULL : malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

WEAK void free(void *block) { (void)block; }

#ifdef __ARM_EABI__
#define EACH_ALIGNMENT(name, parameters, body)   \
    WEAK void name parameters { body; }          \
    WEAK void name##4 parameters { body; }       \
    WEAK void name##8 parameters { body; }

EACH_ALIGNMENT(__aeabi_memcpy, (void *to, const void *from, size_t n), memcpy(to, from, n))
EACH_ALIGNMENT(__aeabi_memmove, (void *to, const void *from, size_t n), memmove(to, from, n))
EACH_ALIGNMENT(__aeabi_memset, (void *to, size_t n, int byte), memset(to, byte, n))
EACH_ALIGNMENT(__aeabi_memclr, (void *to, size_t n), memset(to, 0, n))
#endif
