/* exp, log and their relatives on whole vectors, right to a few units in the last place.
 * Each one shrinks its argument to a small range, where a short polynomial is enough. */
#pragma once
#include "simd.h"

#define ROUNDER 12582912.f /* 1.5 * 2^23: adding it rounds to an integer, left in the low bits */
#define LN2_HIGH 0.693145752f /* few digits, so that its multiples are exact */
#define LN2_LOW 1.42860677e-6f

/* POLYNOMIAL(x, c0, c1, c2) is c0 + c1 x + c2 x^2. */
#define POLYNOMIAL(x, ...) \
    horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))
INLINE vec horner(vec x, const float *coefficients, int count) {
    vec sum = splat(coefficients[count - 1]);
    UNROLL for (int i = count - 2; i >= 0; i--) sum = sum * x + coefficients[i];
    return sum;
}

INLINE vec with_exponent(ivec biased) {
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    return (vec)((bits)biased << 23);
}
INLINE vec clamped(vec x, float low, float high) {
    return at_most(splat(high), at_least(splat(low), x));
}

/* Split x into n ln 2 + r. Returns exp(r) - 1, by a Chebyshev interpolant. `biased` gets n + 127
 * in its low bits, as the exponent of a float has it. */
INLINE vec reduced_expm1(vec x, ivec *biased) {
    vec shifted = x * 1.44269504f + (ROUNDER + 127), whole = shifted - (ROUNDER + 127);
    vec r = x - whole * LN2_HIGH - whole * LN2_LOW;
    *biased = (ivec)shifted;
    vec r2 = r * r, low = .5f + r * 0.166665769f, high = 0.0416665545f + r * 0.00836319488f;
    return r + r2 * (low + r2 * (high + r2 * 0.00139262034f));
}

/* Below this size exp(x) is an ordinary float, and the `modest` functions take a short cut to
 * the very same bits. */
#define MODEST 64.f

INLINE vec modest_exp(vec x) {
    ivec biased;
    vec p = reduced_expm1(x, &biased), scale = with_exponent(biased);
    return p * scale + scale;
}

INLINE vec vec_exp(vec x) { /* 2^n as two factors reaches denormals, zero and infinity */
    ivec biased;
    vec p = reduced_expm1(clamped(x, -104, 89), &biased);
    ivec n = biased - (ivec)splat(ROUNDER + 127);
    vec half = with_exponent((n >> 1) + 127);
    return (p * half + half) * with_exponent(n - (n >> 1) + 127);
}

INLINE vec modest_expm1(vec x) {
    ivec biased;
    vec p = reduced_expm1(x, &biased), scale = with_exponent(biased);
    return p * scale + (scale - 1);
}

INLINE vec vec_expm1(vec x) {
    return blend(x > 20, vec_exp(x), with_sign_of(x, modest_expm1(clamped(x, -20, 20))));
}

INLINE vec vec_tanh(vec x) { /* through expm1, so that a small x keeps its digits */
    vec e = modest_expm1(at_most(splat(20), vec_abs(x + x)));
    return with_sign_of(x, e / (e + 2));
}

INLINE vec modest_sigmoid(vec x) { return 1 / (1 + modest_exp(-x)); }

INLINE vec vec_sigmoid(vec x) { /* far to the left it is exp(x), where exp(-x) could overflow */
    vec e = vec_exp(blend(x < -MODEST, x, -x));
    return blend(x < -MODEST, e, 1 / (1 + e));
}

/* Split x into 2^n (1 + f), with f small. Then log(1 + f) = 2 atanh(s), for s = f / (2 + f). */
INLINE vec vec_log(vec x) {
    ivec denormal = x < 0x1p-126f, bits = (ivec)vec_abs(blend(denormal, x * 0x1p23f, x));
    ivec n = (bits - (ivec)splat(0.70710678f)) >> 23;
    vec f = (vec)(bits - n * (1 << 23)) - 1, s = f / (2 + f), s2 = s * s;
    vec rest = s2 * POLYNOMIAL(s2, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f);
    vec whole = __builtin_convertvector(n - (denormal & 23), vec);
    vec y = whole * LN2_HIGH + (f - (s * (f - rest) - whole * LN2_LOW));
    vec special = blend(x == 0, splat(-INFINITY), blend(x < 0, splat(NAN), x));
    return blend((x > 0) & (x < INFINITY), y, special);
}

INLINE vec vec_log1p(vec x) { /* the second term puts back what rounding 1 + x lost */
    vec u = 1 + x;
    return with_sign_of(x, vec_log(u) + keep((u > 0) & (u < INFINITY), (x - (u - 1)) / u));
}

INLINE vec vec_softplus(vec x) { return at_least(splat(0), x) + vec_log1p(vec_exp(-vec_abs(x))); }

/* Chebyshev interpolants: of erf(x) / x below 1, and of log(1 - erf(x)) from 1 to 4. */
INLINE vec vec_erf(vec x) {
    vec size = at_most(splat(4), vec_abs(x));
    vec near = POLYNOMIAL(size * size, 1.12837917f, -0.376126267f, 0.112835947f,
                          -0.026854212f, 0.00518908742f, -0.000801686429f, 7.87587508e-05f);
    vec far = POLYNOMIAL(size - 1, -1.84960551f, -2.6389677f, -0.843104742f, -0.0415757404f,
                         0.010077808f, -0.00205430096f, 0.000320239568f, -3.29608318e-05f,
                         1.63715145e-06f);
    return with_sign_of(x, blend(size < 1, size * near, 1 - vec_exp(far)));
}

/* sin(x + quarters * pi / 2). Whole quarter turns come off in double precision. */
INLINE vec shifted_sin(vec x, int quarters) {
    typedef double wide __attribute__((vector_size(LANES * 8)));
    if (any_lane(vec_abs(x) > 1e5f)) {
        for (int lane = 0; lane < LANES; lane++) x[lane] = quarters ? cosf(x[lane]) : sinf(x[lane]);
        return x;
    }
    vec shifted = x * 0.636619772f + ROUNDER;
    wide turns = __builtin_convertvector(shifted - ROUNDER, wide);
    wide rest = __builtin_convertvector(x, wide) - turns * 1.5707963267341256;
    vec r = __builtin_convertvector(rest - turns * 6.077100506506192e-11, vec), r2 = r * r;
    vec sine = r * POLYNOMIAL(r2, 1, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f);
    vec cosine = POLYNOMIAL(r2, 1, -1 / 2.f, 1 / 24.f, -1 / 720.f, 1 / 40320.f, -1 / 3628800.f);
    ivec quadrant = ((ivec)shifted & 3) + quarters;
    vec y = blend((quadrant & 1) == 0, sine, cosine);
    return blend((quadrant & 2) == 0, y, -y);
}

INLINE vec vec_rint(vec x) { /* from 2^23 on, every float is whole */
    vec size = vec_abs(x);
    return blend(size < 0x1p23f, with_sign_of(x, size + 0x1p23f - 0x1p23f), x);
}

INLINE vec vec_floor(vec x) {
    vec nearest = vec_rint(x);
    return nearest - keep(nearest > x, splat(1));
}
