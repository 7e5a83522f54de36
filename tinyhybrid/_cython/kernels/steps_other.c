/* The steps for integers and float64, and those that convert between types. */
#include "step.h"

typedef uint8_t uint8;
typedef int32_t int32;
typedef int64_t int64;
typedef float float32;
typedef double float64;

#define CASTS_FROM(T)                                  \
    SCALAR_STEP(cast_##T##_bool, T, float, a != 0)     \
    SCALAR_STEP(cast_##T##_uint8, T, uint8, (int32)a)  \
    SCALAR_STEP(cast_##T##_int32, T, int32, a)         \
    SCALAR_STEP(cast_##T##_int64, T, int64, a)         \
    SCALAR_STEP(cast_##T##_float32, T, float32, a)     \
    SCALAR_STEP(cast_##T##_float64, T, float64, a)

CASTS_FROM(uint8)
CASTS_FROM(int32)
CASTS_FROM(int64)
CASTS_FROM(float32)
CASTS_FROM(float64)

/* Arithmetic is done in the type `Wrapping`, because C leaves signed overflow undefined. */
#define ARITHMETIC(T, Wrapping)                                                          \
    SCALAR_STEP(add_##T, T, T, (Wrapping)a + b)                                          \
    SCALAR_STEP(subtract_##T, T, T, (Wrapping)a - b)                                     \
    SCALAR_STEP(multiply_##T, T, T, (Wrapping)a * b)                                     \
    SCALAR_STEP(negative_##T, T, T, -(Wrapping)a)                                        \
    SCALAR_STEP(maximum_##T, T, T, a >= b || a != a ? a : b)                             \
    SCALAR_STEP(minimum_##T, T, T, a <= b || a != a ? a : b)                             \
    SCALAR_STEP(equal_##T, T, float, a == b)                                             \
    SCALAR_STEP(not_equal_##T, T, float, a != b)                                         \
    SCALAR_STEP(less_##T, T, float, a < b)                                               \
    SCALAR_STEP(less_equal_##T, T, float, a <= b)                                        \
    STEP(where_##T) {                                                                    \
        const T *yes = second, *no = third;                                              \
        const float *test = first;                                                       \
        for (i64 i = 0; i < count; i++) ((T *)out)[i] = test[i] ? yes[i] : no[i];        \
    }

ARITHMETIC(int32, uint32_t)
ARITHMETIC(int64, uint64_t)
ARITHMETIC(float64, double)
SCALAR_STEP(divide_float64, double, double, a / b)

/* Rounds down, as Python does. Dividing by 0 gives 0; that and -1 could trap in the processor. */
INLINE i64 floor_quotient(i64 a, i64 b) {
    if (b == 0 || b == -1) return (uint64_t)a * b;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

#define DIVISION(T)                                            \
    SCALAR_STEP(floor_divide_##T, T, T, floor_quotient(a, b))  \
    SCALAR_STEP(remainder_##T, T, T, b ? a - (uint64_t)floor_quotient(a, b) * b : 0)

DIVISION(int32)
DIVISION(int64)
