// Declaring a secret undefined makes valgrind report any branch or address that depends on it.
#pragma once

#if __has_include(<valgrind/memcheck.h>) && defined(__x86_64__)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_UNDEFINED(...)
#define VALGRIND_MAKE_MEM_DEFINED(...)
#endif
