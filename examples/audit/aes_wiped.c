/* Constant-time AES-128 that leaves nothing behind. Its stores still cross the memory bus:
 * only on-chip or encrypted memory mends that. */
#include "bitslice.h"

/* Clears 512 bytes below the stack pointer, and the registers that a callee may leave changed.
 * C can name neither the compiler's spills nor its registers. */
static inline __attribute__((always_inline)) void burn(void) {
#if defined(__thumb__)
    __asm__ volatile(".syntax unified\n"
                     "movs r0, #0; movs r1, #128; mov r2, sp\n"
                     "1: subs r2, #4; str r0, [r2]; subs r1, #1; bne 1b\n"
                     "movs r2, #0; movs r3, #0; mov r12, r0; mov lr, r0"
                     ::: "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
#elif defined(__riscv)
    __asm__ volatile("addi t0, sp, -512\n"
                     "1: sw zero, 0(t0); addi t0, t0, 4; bne t0, sp, 1b\n"
                     ".irp r, t0,t1,t2,t3,t4,t5,t6,a0,a1,a2,a3,a4,a5,a6,a7\n li \\r, 0\n .endr"
                     ::: "t0", "t1", "t2", "t3", "t4", "t5", "t6",
                         "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "memory");
#else
#error "burn() needs a version for this processor"
#endif
}

void aes_init(aes_context *ctx, const uint8_t key[16]) {
    expand_key(ctx, key);
    burn();
}

void aes_encrypt(const aes_context *ctx, const uint8_t in[16], uint8_t out[16]) {
    encrypt_block(ctx, in, out);
    burn();
}

void aes_wipe(aes_context *ctx) {
    volatile uint8_t *bytes = (volatile uint8_t *)ctx;
    for (unsigned i = 0; i < sizeof *ctx; i++) bytes[i] = 0;
}
