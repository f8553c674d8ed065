/* Four small programs of the kinds in embedded benchmark suites. Each makes its own input. */
#include "workloads.h"

CALLED static void fill(uint8_t *bytes, size_t size, uint32_t seed) {
    for (size_t at = 0; at < size; at += 4) store_big(bytes + at, next_random(&seed));
}

/* Seals a buffer with AES-GCM, a 64-byte line at a time. */
void run_gcm(void) {
    static gcm_context ctx;
    static uint8_t plain[96][64], sealed[96][80];
    fill(plain[0], sizeof plain, 1);
    gcm_init(&ctx, plain[0]);
    for (int line = 0; line < 96; line++) gcm_seal(&ctx, plain[line], sealed[line], 64);
}

CALLED static uint16_t checksum(const uint8_t *bytes, size_t size) {
    uint32_t sum = 0;
    for (size_t at = 0; at < size; at += 2) sum += bytes[at] << 8 | bytes[at + 1];
    while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
    return ~sum;
}

enum { PAYLOAD = 192, HEADER = 64, RING = 12 };

CALLED static void protect(const aes_context *ctx, const uint8_t *payload, uint8_t *packet) {
    uint32_t digest[8];
    uint8_t *body = packet + HEADER;
    memcpy(body, payload, PAYLOAD);
    store_big(packet, checksum(body, PAYLOAD));
    for (int at = 0; at < PAYLOAD; at += 16) {
        for (int i = 0; i < 16; i++) body[at + i] ^= body[at + i - 16];
        aes_encrypt(ctx, body + at, body + at);
    }
    for (int i = 0; i < 8; i++) digest[i] = ctx->round_keys[i];
    for (int at = 0; at < HEADER + PAYLOAD; at += 64) sha256_block(digest, packet + at);
    for (int i = 0; i < 4; i++) store_big(body + PAYLOAD + 4 * i, digest[i]);
}

/* The work of an IPsec sender: copy, checksum, encrypt in CBC mode and hash each packet. */
void run_packets(void) {
    static aes_context ctx;
    static uint8_t payloads[RING][PAYLOAD], packets[RING][HEADER + PAYLOAD + 16];
    fill(payloads[0], sizeof payloads, 2);
    aes_init(&ctx, payloads[0]);
    for (int n = 0; n < 3 * RING; n++) protect(&ctx, payloads[n % RING], packets[n % RING]);
}

/* 256 cos((2x + 1) u pi / 16), by a quarter wave. */
INLINED int cosine(int x, int u) {
    static const int quarter[9] = {256, 251, 237, 213, 181, 142, 98, 50, 0};
    int angle = (2 * x + 1) * u % 32;
    if (angle > 16) angle = 32 - angle;
    return angle > 8 ? -quarter[16 - angle] : quarter[angle];
}

INLINED void cosine_transform(int *values, int stride) {
    int given[8];
    for (int x = 0; x < 8; x++) given[x] = values[x * stride];
#pragma GCC unroll 8
    for (int u = 0; u < 8; u++) {
        int sum = 0;
#pragma GCC unroll 8
        for (int x = 0; x < 8; x++) sum += given[x] * cosine(x, u);
        values[u * stride] = sum >> 9;
    }
}

CALLED static void transform_tile(int tile[64]) {
    for (int row = 0; row < 8; row++) cosine_transform(tile + 8 * row, 1);
    for (int column = 0; column < 8; column++) cosine_transform(tile + column, 8);
}

CALLED static uint8_t *code_runs(const int tile[64], uint8_t *out) {
    int zeros = 0;
    for (int i = 0; i < 64; i++) {
        int level = tile[i] / (16 + 8 * (i / 8 + i % 8));
        if (level) *out++ = zeros, *out++ = level;
        zeros = level ? 0 : zeros + 1;
    }
    return out;
}

/* Compresses an image as JPEG does: transform, quantise and code each 8 by 8 tile. */
uint8_t *run_image(void) {
    static uint8_t pixels[64][128], coded[2 * sizeof pixels];
    uint8_t *out = coded;
    fill(pixels[0], sizeof pixels, 3);
    for (int top = 0; top < 64; top += 8)
        for (int left = 0; left < 128; left += 8) {
            int tile[64];
            for (int i = 0; i < 64; i++) tile[i] = pixels[top + i / 8][left + i % 8] - 128;
            transform_tile(tile);
            out = code_runs(tile, out);
        }
    return out;
}

CALLED static void sift_down(uint32_t *heap, int parent, int size) {
    uint32_t moved = heap[parent];
    for (int child; (child = 2 * parent + 1) < size; parent = child) {
        child += child + 1 < size && heap[child + 1] > heap[child];
        if (heap[child] <= moved) break;
        heap[parent] = heap[child];
    }
    heap[parent] = moved;
}

/* Heapsort of 10 KiB, which is more than the largest cache. */
void run_sort(void) {
    enum { COUNT = 2560 };
    static uint32_t values[COUNT];
    fill((uint8_t *)values, sizeof values, 4);
    for (int parent = COUNT / 2 - 1; parent >= 0; parent--) sift_down(values, parent, COUNT);
    for (int size = COUNT - 1; size > 0; size--) {
        uint32_t largest = values[0];
        values[0] = values[size], values[size] = largest;
        sift_down(values, 0, size);
    }
}
