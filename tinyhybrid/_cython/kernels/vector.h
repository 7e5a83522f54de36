/* What vector types lack: choosing by a mask, combining lanes, and the ragged end of an array. */
#pragma once
#include <math.h>

#include "kernel.h"

/* The only intrinsics. `at_least` and `at_most` let a NaN in their second argument through. */
#if defined(__aarch64__)
#include <arm_neon.h>
#define NATIVE(name) v##name##q_f32
#elif defined(__x86_64__)
#include <immintrin.h>
#if LEVEL == 2
#define NATIVE(name) _mm512_##name##_ps
#elif LEVEL == 1
#define NATIVE(name) _mm256_##name##_ps
#else
#define NATIVE(name) _mm_##name##_ps
#endif
#endif

/* A comparison of vectors gives a mask: all ones in the lanes where it holds. */
INLINE vec choose(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}
INLINE vec keep(ivec mask, vec x) { return (vec)(mask & (ivec)x); }

#ifdef NATIVE
INLINE vec at_least(vec low, vec x) { return NATIVE(max)(low, x); }
INLINE vec at_most(vec high, vec x) { return NATIVE(min)(high, x); }
INLINE vec vec_sqrt(vec x) { return NATIVE(sqrt)(x); }
#else
INLINE vec at_least(vec low, vec x) { return choose(x < low, low, x); }
INLINE vec at_most(vec high, vec x) { return choose(x > high, high, x); }
INLINE vec vec_sqrt(vec x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
}
#endif

/* A NaN on either side wins: a mask of all ones is itself a NaN. */
INLINE vec vec_max(vec a, vec b) { return (vec)((ivec)at_least(a, b) | (a != a)); }
INLINE vec vec_min(vec a, vec b) { return (vec)((ivec)at_most(a, b) | (a != a)); }
INLINE vec vec_abs(vec x) { return (vec)((ivec)x & INT32_MAX); }
INLINE vec with_sign_of(vec x, vec size) { return (vec)((ivec)size | ((ivec)x & INT32_MIN)); }

INLINE int any_lane(ivec mask) {
    uint64_t words[LANES / 2], all = 0;
    memcpy(words, &mask, sizeof words);
    for (int i = 0; i < LANES / 2; i++) all |= words[i];
    return all != 0;
}

/* Lane `i` of the result is lane `i ^ distance` of `x`. */
#define FOUR_LANES(first, distance) \
    (first) ^ distance, (first + 1) ^ distance, (first + 2) ^ distance, (first + 3) ^ distance
#if LEVEL == 0
#define EVERY_LANE(d) FOUR_LANES(0, d)
#elif LEVEL == 1
#define EVERY_LANE(d) FOUR_LANES(0, d), FOUR_LANES(4, d)
#else
#define EVERY_LANE(d) FOUR_LANES(0, d), FOUR_LANES(4, d), FOUR_LANES(8, d), FOUR_LANES(12, d)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif
#define SWAPPED(x, distance) SHUFFLE(x, x, EVERY_LANE((distance) % LANES))

/* Combine all the lanes of the variable `x`, and leave the result in each of them. */
#define FOLD_LANES(x, combine)                          \
    do {                                                \
        if (LANES > 8) x = combine(x, SWAPPED(x, 8));   \
        if (LANES > 4) x = combine(x, SWAPPED(x, 4));   \
        x = combine(x, SWAPPED(x, 2));                  \
        x = combine(x, SWAPPED(x, 1));                  \
    } while (0)

INLINE vec vec_add(vec a, vec b) { return a + b; }
INLINE float sum_of_lanes(vec x) {
    FOLD_LANES(x, vec_add);
    return x[0];
}

INLINE ivec first_lanes(i64 count) { return (ivec){EVERY_LANE(0)} < (int32_t)MIN(count, LANES); }
INLINE vec only_first(i64 count, vec x) { return count >= LANES ? x : keep(first_lanes(count), x); }

/* Load up to `count` floats and touch nothing after them. The other lanes get `filler`. */
INLINE vec load_some(const float *from, i64 count, float filler) {
    if (count >= LANES) return AT(from);
#if LEVEL == 2
    return _mm512_mask_loadu_ps(splat(filler), (1 << count) - 1, from);
#elif LEVEL == 1
    ivec mask = first_lanes(count);
    return choose(mask, _mm256_maskload_ps(from, (__m256i)mask), splat(filler));
#else
    return (vec){from[0], count > 1 ? from[1] : filler, count > 2 ? from[2] : filler, filler};
#endif
}

INLINE void store_some(float *to, i64 count, vec x) {
    if (count >= LANES) {
        AT(to) = x;
        return;
    }
#if LEVEL == 2
    _mm512_mask_storeu_ps(to, (1 << count) - 1, x);
#else /* AVX2 has a masked store too, but it is very slow on AMD processors */
    UNROLL for (int lane = 0; lane < LANES - 1; lane++) {
        if (lane >= count) break;
        to[lane] = x[lane];
    }
#endif
}

/* Run the statements for each vector of `length` floats, with `i` its position and `n` its number
 * of real lanes. They are compiled twice, so that whole vectors pay nothing for the ragged end. */
#define EACH_VECTOR(length, ...)                  \
    do {                                          \
        i64 i = 0;                                \
        for (; i + LANES <= (length); i += LANES) { \
            const i64 n = LANES;                  \
            __VA_ARGS__;                          \
        }                                         \
        if (i < (length)) {                       \
            const i64 n = (length) - i;           \
            __VA_ARGS__;                          \
        }                                         \
    } while (0)
