/* ChaCha20, as RFC 8439 has it. It takes constant time, but leaves its key on the stack. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t rotated(uint32_t word, int by) { return word << by | word >> (32 - by); }

static inline void quarter_round(uint32_t x[16], int a, int b, int c, int d) {
    x[a] += x[b], x[d] = rotated(x[d] ^ x[a], 16);
    x[c] += x[d], x[b] = rotated(x[b] ^ x[c], 12);
    x[a] += x[b], x[d] = rotated(x[d] ^ x[a], 8);
    x[c] += x[d], x[b] = rotated(x[b] ^ x[c], 7);
}

void chacha20(uint8_t *out, const uint8_t *in, size_t size, const uint8_t key[32],
              const uint8_t nonce[12]) {
    uint32_t state[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574}, stream[16];
    memcpy(state + 4, key, 32);
    memcpy(state + 13, nonce, 12);
    for (size_t done = 0; done < size; done += 64, state[12]++) {
        memcpy(stream, state, sizeof stream);
        for (int round = 0; round < 20; round += 2) {
            for (int i = 0; i < 4; i++) quarter_round(stream, i, 4 + i, 8 + i, 12 + i);
            for (int i = 0; i < 4; i++)
                quarter_round(stream, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
        }
        for (int i = 0; i < 16; i++) stream[i] += state[i];
        for (size_t i = 0; i < 64 && done + i < size; i++)
            out[done + i] = in[done + i] ^ ((const uint8_t *)stream)[i];
    }
}
