/* Included by every kernel file. Each is compiled once per instruction set, with LEVEL defined.
 * Never add -ffast-math: NaN and infinity must come out right. */
#pragma once
#include <string.h>

#include "../runtime.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

INLINE i64 ceil_div(i64 a, i64 b) { return (a + b - 1) / b; }
INLINE i64 round_up(i64 count, i64 unit) { return ceil_div(count, unit) * unit; }
INLINE int is_below(i64 index, i64 size) { return (uint64_t)index < (uint64_t)size; }

/* A function that several files share needs one name per instruction set. */
#define PASTE_LEVEL(name, level) name##_##level
#define WITH_LEVEL(name, level) PASTE_LEVEL(name, level)
#define PER_LEVEL(name) WITH_LEVEL(name, LEVEL)

/* A parameter that Python gave as a float. */
INLINE double real(i64 bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Marks a pointer among the parameters. Python gives each 64 bits, even where pointers have 32. */
#define ADDRESS _Alignas(i64)

/* `KERNEL(name) { ...; return DONE; }` defines a kernel that Python can bind by that name. */
#define KERNEL(name)                                                    \
    static int name##_kernel(char *const *operands, const i64 *params); \
    __attribute__((constructor)) static void register_##name(void) {    \
        register_kernel(#name, LEVEL, name##_kernel);                   \
    }                                                                   \
    static int name##_kernel(char *const *operands, const i64 *params)
