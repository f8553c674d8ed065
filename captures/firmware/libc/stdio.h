/* Declarations only, so that self-tests compile: give --stub for any that is reached. */
#pragma once
#include <stdarg.h>
#include <stddef.h>

typedef struct sidelock_file FILE;
extern FILE *stdout, *stderr;

int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int snprintf(char *to, size_t size, const char *format, ...);
int puts(const char *text);
int putchar(int character);
