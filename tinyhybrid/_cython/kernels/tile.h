/* The pieces that products, convolutions and pooling are built from: a tile of sums that stays
 * in registers, and transposes that put the axis of our choice into the lanes of a vector. */
#pragma once
#include "kernel.h"

/* A function that several files share needs one name per instruction set. */
#define PASTE_LEVEL(name, level) name##_##level
#define WITH_LEVEL(name, level) PASTE_LEVEL(name, level)
#define PER_LEVEL(name) WITH_LEVEL(name, LEVEL)

/* 6 x 2 vectors of sums, 2 vectors of b and 1 of a fill all but one of AVX2's 16 registers. */
enum { TILE_ROWS = 6, TILE_COLUMNS = 2 * LANES };
typedef vec Tile[TILE_ROWS][2];

INLINE void clear_tile(Tile sum) {
    UNROLL for (int i = 0; i < TILE_ROWS; i++) sum[i][0] = sum[i][1] = (vec){0};
}

/* sum[i][j] += a[i][at] * b[j]. `rows` and `vectors` must be constants, so that the loops vanish.
 * Do not unroll the loop around this: GCC would then keep the sums in memory. */
INLINE void add_to_tile(Tile sum, int rows, int vectors, const float *const *a, i64 at,
                        const float *b) {
    vec left = AT(b), right = vectors > 1 ? AT(b + LANES) : left;
    UNROLL for (int i = 0; i < rows; i++) {
        sum[i][0] += a[i][at] * left;
        if (vectors > 1) sum[i][1] += a[i][at] * right;
    }
}

INLINE i64 round_up(i64 count, i64 unit) { return ceil_div(count, unit) * unit; }
INLINE vec only(ivec mask, vec value) { return (vec)(mask & (ivec)value); }

/* Ask for memory that will be read soon. The processor cannot guess a jump to another page. */
INLINE void prefetch(const float *at, i64 count) {
    for (i64 i = 0; i < count; i += 16) __builtin_prefetch(at + i);
}

INLINE ivec lane_index(void) {
    ivec index;
    UNROLL for (int lane = 0; lane < LANES; lane++) index[lane] = lane;
    return index;
}

INLINE float add_lanes(vec value) {
    UNROLL for (int half = LANES / 2; half; half /= 2)
        UNROLL for (int lane = 0; lane < half; lane++) value[lane] += value[lane + half];
    return value[0];
}

/* `PICK(a, b, RULE)`: lane i of the result is lane RULE(i) of a and b laid end to end. */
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
#define PICK(a, b, rule) __builtin_shufflevector(a, b, ALL_LANES(rule))
#else
#define PICK(a, b, rule) __builtin_shuffle(a, b, (ivec){ALL_LANES(rule)})
#endif

/* to[i * step + lane] = from[lane * stride + i] for i below `count`. Only `lanes` rows are read,
 * and the other lanes become zero. */
#define to_lanes PER_LEVEL(to_lanes)
void to_lanes(const float *from, i64 stride, i64 lanes, i64 count, float *to, i64 step);

/* The way back: to[lane * stride + i] = from[i * step + lane], for the first `lanes` lanes. */
#define from_lanes PER_LEVEL(from_lanes)
void from_lanes(const float *from, i64 step, i64 count, float *to, i64 stride, i64 lanes);

/* `parallel_for`, for items of about `cycles` each: cheap ones are handed out several at a time. */
#define parallel_items PER_LEVEL(parallel_items)
void parallel_items(i64 count, i64 cycles, Task task, const void *job);

/* Add up `parts` arrays of `size` that lie end to end, always in the same order. */
#define add_parts PER_LEVEL(add_parts)
void add_parts(const float *from, i64 parts, i64 size, float *to);

/* Take the next digit, in base `base`, off a task's index. */
INLINE i64 next_digit(i64 *index, i64 base) {
    i64 digit = *index % base;
    *index /= base;
    return digit;
}

/* A part of an axis of `size` that is cut into blocks of `block`, chosen by the next digit. */
typedef struct { i64 start, count; } Span;
INLINE Span next_span(i64 *index, i64 size, i64 block) {
    i64 start = next_digit(index, ceil_div(size, block)) * block;
    return (Span){start, MIN(block, size - start)};
}
