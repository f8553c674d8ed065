/* musl's, with the plain names that a stub is given: on 32 bits it would rename time to __time64. */
#pragma once
#include <features.h>
#undef __REDIR
#define __REDIR(name, other) extern __typeof__(name) name
#include_next <time.h>
