/* A step applies one primitive to one tile. `fused.c` runs lists of them. */
#pragma once
#include "simd.h"

/* `count` is a multiple of LANES. `out` may be an input of the same type. Booleans are held as
 * the floats 0 and 1. */
typedef void (*StepFunction)(void *out, const void *a, const void *b, const void *c, i64 count);

/* Steps share the table of kernels, so Python finds them by name: "add_float32". */
#define STEP(name)                                                                             \
    static void name##_step(void *, const void *, const void *, const void *, i64);            \
    __attribute__((constructor)) static void register_##name(void) {                           \
        register_kernel(#name, LEVEL, (Kernel)(void (*)(void))name##_step);                    \
    }                                                                                          \
    static void name##_step(void *out, const void *first, const void *second, const void *third, \
                            i64 count)

/* A step that works out `value`, an expression in `a` and `b`, one element at a time. */
#define SCALAR_STEP(name, From, To, value)                                              \
    STEP(name) {                                                                        \
        for (i64 i = 0; i < count; i++) {                                               \
            From a = ((const From *)first)[i];                                          \
            __attribute__((unused)) From b = ((const From *)second)[i];                 \
            ((To *)out)[i] = value;                                                     \
        }                                                                               \
    }
