/* The steps for float32: one line for each elementwise primitive that is not in chain.h. */
#include "functions.h"
#include "step.h"

#define MAP(value)                                                                       \
    _Pragma("GCC unroll 4") for (i64 i = 0; i < count / LANES; i++) {                    \
        __attribute__((unused)) vec a = ((const vec *)first)[i], b = ((const vec *)second)[i], \
                                    c = ((const vec *)third)[i];                         \
        ((vec *)out)[i] = value;                                                         \
    }
#define VECTOR(name, value) STEP(name##_float32) { MAP(value) }
/* A long chain of dependent instructions leaves the processor waiting, so run four side by side. */
#define FOUR_AT_ONCE(function)                                              \
    do {                                                                    \
        const vec *x = first;                                               \
        vec *y = out, four[4];                                              \
        for (; count >= 4 * LANES; count -= 4 * LANES, x += 4, y += 4) {    \
            UNROLL for (int i = 0; i < 4; i++) four[i] = function(x[i]);    \
            UNROLL for (int i = 0; i < 4; i++) y[i] = four[i];              \
        }                                                                   \
        for (; count > 0; count -= LANES) *y++ = function(*x++);            \
    } while (0)
#define INTERLEAVED(name) STEP(name##_float32) { FOUR_AT_ONCE(vec_##name); }
#define TEST(name, mask) VECTOR(name, keep(mask, splat(1)))
#define LIBM(name, value) SCALAR_STEP(name##_float32, float, float, value)

VECTOR(absolute, vec_abs(a))
VECTOR(sign, blend(a > 0, splat(1), blend(a < 0, splat(-1), vec_abs(a))))
VECTOR(where, blend(a != 0, b, c))
VECTOR(rint, vec_rint(a))
VECTOR(floor, vec_floor(a))
VECTOR(ceil, -vec_floor(-a))
VECTOR(trunc, with_sign_of(a, vec_floor(vec_abs(a))))

INTERLEAVED(expm1)
INTERLEAVED(log)
INTERLEAVED(log1p)
INTERLEAVED(softplus)
INTERLEAVED(erf)
VECTOR(sin, shifted_sin(a, 0))
VECTOR(cos, shifted_sin(a, 1))

TEST(equal, a == b)
TEST(not_equal, a != b)
TEST(less, a < b)
TEST(less_equal, a <= b)
TEST(logical_and, (a != 0) & (b != 0))
TEST(logical_or, (a != 0) | (b != 0))
TEST(logical_not, a == 0)

/* Unlike C's remainder, Python's has the sign of the divisor. */
static float floor_remainder(float a, float b) {
    float rest = fmodf(a, b);
    return rest == 0 ? copysignf(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static float floor_quotient(float a, float b) {
    if (b == 0) return a / b;
    float rest = fmodf(a, b), nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    float whole = floorf(nearly);
    return nearly == 0 ? copysignf(0, a / b) : whole + (nearly - whole > 0.5f);
}

LIBM(remainder, floor_remainder(a, b))
LIBM(floor_divide, floor_quotient(a, b))
LIBM(tan, tanf(a))
LIBM(sinh, sinhf(a))
LIBM(cosh, coshf(a))
LIBM(arcsin, asinf(a))
LIBM(arccos, acosf(a))
LIBM(arctan, atanf(a))
LIBM(arcsinh, asinhf(a))
LIBM(arccosh, a < 1 ? NAN : acoshf(a)) /* musl, as in a browser, misses some negative numbers */
LIBM(arctanh, atanhf(a))
LIBM(arctan2, atan2f(a, b))

/* The exponent is nearly always one simple number for the whole tile. */
STEP(power_float32) {
    const float *bases = first, *exponents = second;
    ivec differs = {0};
    for (i64 i = 0; i < count; i += LANES) differs |= AT(exponents + i) != exponents[0];
    float shared = any_lane(differs) ? NAN : exponents[0];
    if (shared == 0) MAP(splat(1))
    else if (shared == 1) MAP(a)
    else if (shared == 2) MAP(a * a)
    else if (shared == 3) MAP(a * a * a)
    else if (shared == -1) MAP(1 / a)
    else if (shared == 0.5f) MAP(vec_sqrt(a))
    else if (shared == -0.5f) MAP(blend(a == -INFINITY, splat(0), 1 / vec_sqrt(a + 0)))
    else for (i64 i = 0; i < count; i++) ((float *)out)[i] = powf(bases[i], exponents[i]);
}
