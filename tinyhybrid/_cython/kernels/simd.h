/* SIMD for every kernel: vectors of floats, masks, shuffles, reductions across lanes, and the
 * ragged end of an array. Arithmetic on `vec` is the compiler's own, so `a * b + c` just works. */
#pragma once
#include <math.h>

#include "kernel.h"

#define LANES (4 << LEVEL) /* floats in a vector */
typedef float vec __attribute__((vector_size(LANES * 4), aligned(4), may_alias));
typedef int32_t ivec __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

/* Four floats, at every level. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t iquad __attribute__((vector_size(16), aligned(4), may_alias));
enum { QUADS = LANES / 4 };

#define AT(pointer) (*(vec *)(pointer))
#define QUAD(pointer) (*(quad *)(pointer))
INLINE vec splat(float value) { return value - (vec){0}; }

/* Ask for memory that will be read soon. The processor cannot guess a jump to another page. */
INLINE void prefetch(const float *at, i64 count) {
    for (i64 i = 0; i < count; i += 16) __builtin_prefetch(at + i);
}

/* Rows of `length` floats that will be needed next. A long computation asks for a few cache lines
 * of them at a time, since the processor stalls if it has too many requests open. */
typedef struct { const float *at; i64 rows, stride, length, writes, done; } Ahead;
INLINE i64 lines_of(Ahead a) { return a.rows * (a.length / 16 + 1); }
INLINE void fetch_ahead(Ahead *a, i64 lines) {
    for (; lines > 0 && a->rows > 0; lines--) {
        if (a->writes) __builtin_prefetch(a->at + a->done, 1);
        else __builtin_prefetch(a->at + a->done);
        if ((a->done += 16) > a->length) a->at += a->stride, a->rows--, a->done = 0;
    }
}

/* `at_least` and `at_most` let a NaN in their second argument through. */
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
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#define NATIVE(name) wasm_##name
#define wasm_max(low, x) (vec) wasm_f32x4_pmax((v128_t)(x), (v128_t)(low))
#define wasm_min(high, x) (vec) wasm_f32x4_pmin((v128_t)(x), (v128_t)(high))
#define wasm_sqrt(x) (vec) wasm_f32x4_sqrt((v128_t)(x))
#endif

/* A comparison of vectors gives a mask: all ones in the lanes where it holds. */
INLINE vec blend(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}
INLINE vec keep(ivec mask, vec x) { return (vec)(mask & (ivec)x); }

#ifdef NATIVE
INLINE vec at_least(vec low, vec x) { return NATIVE(max)(low, x); }
INLINE vec at_most(vec high, vec x) { return NATIVE(min)(high, x); }
INLINE vec vec_sqrt(vec x) { return NATIVE(sqrt)(x); }
#else
INLINE vec at_least(vec low, vec x) { return blend(x < low, low, x); }
INLINE vec at_most(vec high, vec x) { return blend(x > high, high, x); }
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

/* `SHUFFLE(a, b, RULE)`: lane i of the result is lane RULE(i) of a and b laid end to end. */
#define FOUR_LANES(rule, i) rule(i), rule((i + 1)), rule((i + 2)), rule((i + 3))
#if LANES == 4
#define ALL_LANES(rule) FOUR_LANES(rule, 0)
#elif LANES == 8
#define ALL_LANES(rule) FOUR_LANES(rule, 0), FOUR_LANES(rule, 4)
#else
#define ALL_LANES(rule) \
    FOUR_LANES(rule, 0), FOUR_LANES(rule, 4), FOUR_LANES(rule, 8), FOUR_LANES(rule, 12)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, rule) __builtin_shufflevector(a, b, ALL_LANES(rule))
#define SHUFFLE_QUADS __builtin_shufflevector
#else
#define SHUFFLE(a, b, rule) __builtin_shuffle(a, b, (ivec){ALL_LANES(rule)})
#define SHUFFLE_QUADS(a, b, ...) __builtin_shuffle(a, b, (iquad){__VA_ARGS__})
#endif

#if LEVEL == 0
INLINE vec join_quads(const quad *q) { return q[0]; }
INLINE void split_quads(vec v, quad *q) { q[0] = v; }
#elif LEVEL == 1
INLINE vec join_quads(const quad *q) { return _mm256_set_m128(q[1], q[0]); }
INLINE void split_quads(vec v, quad *q) {
    q[0] = _mm256_castps256_ps128(v), q[1] = _mm256_extractf128_ps(v, 1);
}
#else
INLINE vec join_quads(const quad *q) {
    __m512 low = _mm512_castps256_ps512(_mm256_set_m128(q[1], q[0]));
    return _mm512_insertf32x8(low, _mm256_set_m128(q[3], q[2]), 1);
}
INLINE void split_quads(vec v, quad *q) {
    q[0] = _mm512_castps512_ps128(v), q[1] = _mm512_extractf32x4_ps(v, 1);
    q[2] = _mm512_extractf32x4_ps(v, 2), q[3] = _mm512_extractf32x4_ps(v, 3);
}
#endif

/* LANES int8s as int32s, and LANES uint16s as the upper halves of those. */
#if LEVEL == 2
INLINE ivec widen_bytes(const void *at) { return (ivec)_mm512_cvtepi8_epi32(_mm_loadu_si128(at)); }
INLINE ivec upper_halves(const void *at) {
    return (ivec)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(at)), 16);
}
#elif LEVEL == 1
INLINE ivec widen_bytes(const void *at) { return (ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64(at)); }
INLINE ivec upper_halves(const void *at) {
    return (ivec)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(at)), 16);
}
#else
INLINE ivec widen_bytes(const void *at) {
    const int8_t *x = at;
    return (ivec){x[0], x[1], x[2], x[3]};
}
INLINE ivec upper_halves(const void *at) {
    typedef uint32_t bits __attribute__((vector_size(16)));
    const uint16_t *x = at;
    return (ivec)((bits){x[0], x[1], x[2], x[3]} << 16);
}
#endif

/* Combine all the lanes of the variable `x`, and leave the result in each of them. */
#define XOR_8(i) ((i ^ 8) % LANES)
#define XOR_4(i) ((i ^ 4) % LANES)
#define XOR_2(i) (i ^ 2)
#define XOR_1(i) (i ^ 1)
#define REDUCE_LANES(x, combine)                             \
    do {                                                     \
        if (LANES > 8) x = combine(x, SHUFFLE(x, x, XOR_8)); \
        if (LANES > 4) x = combine(x, SHUFFLE(x, x, XOR_4)); \
        x = combine(x, SHUFFLE(x, x, XOR_2));                \
        x = combine(x, SHUFFLE(x, x, XOR_1));                \
    } while (0)

INLINE vec vec_add(vec a, vec b) { return a + b; }
INLINE float horizontal_sum(vec x) {
    REDUCE_LANES(x, vec_add);
    return x[0];
}

#define ITSELF(i) i
INLINE ivec lane_index(void) { return (ivec){ALL_LANES(ITSELF)}; }
INLINE ivec first_lanes(i64 count) { return lane_index() < (int32_t)MIN(count, LANES); }
INLINE vec only_first(i64 count, vec x) { return count >= LANES ? x : keep(first_lanes(count), x); }

/* Load up to `count` floats and touch nothing after them. The other lanes get `filler`. */
INLINE vec load_some(const float *from, i64 count, float filler) {
    if (count >= LANES) return AT(from);
#if LEVEL == 2
    return _mm512_mask_loadu_ps(splat(filler), (1 << count) - 1, from);
#elif LEVEL == 1
    ivec mask = first_lanes(count);
    return blend(mask, _mm256_maskload_ps(from, (__m256i)mask), splat(filler));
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

INLINE int all_finite(const float *x, i64 count) {
    vec zeros = {0};
    EACH_VECTOR(count, zeros += 0 * load_some(x + i, n, 0));
    return horizontal_sum(zeros) == 0;
}
