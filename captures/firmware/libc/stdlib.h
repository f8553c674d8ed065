/* The allocator is in runtime.c. The rest is only declared: give --stub for what is reached. */
#pragma once
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 0x7fffffff

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void free(void *block);
int rand(void);
void srand(unsigned seed);
void abort(void);
void exit(int status);
