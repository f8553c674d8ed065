#pragma once
#include <stdint.h>

typedef struct {
    uint8_t round_keys[16][8]; /* six bits for each S-box */
} des_context;

void des_init(des_context *ctx, const uint8_t key[8]);
void des_crypt(const des_context *ctx, const uint8_t in[8], uint8_t out[8], int decrypt);
