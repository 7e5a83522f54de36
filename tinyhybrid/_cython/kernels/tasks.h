/* Cutting work into tasks for the thread pool, and adding up their partial sums. */
#pragma once
#include "kernel.h"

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

/* One of `shares` parts of an axis of `size`, which differ by 1 at most. */
INLINE Span nth_share(i64 n, i64 shares, i64 size) {
    i64 start = n * size / shares;
    return (Span){start, (n + 1) * size / shares - start};
}
