/* Working on every line along one axis, as softmax and layer normalisation do.
 *
 * On the last axis a line is contiguous, and vectors run `along` it. On any other axis each lane
 * takes a line of its own. Both share one body: `along` is a constant wherever it is inlined. */
#pragma once
#include "ranges.h"
#include "simd.h"

typedef struct { i64 outer, length, inner; } Lines; /* the array's shape, around the axis */

/* One contiguous line, or up to LANES lines side by side. `first` numbers the first of them. */
typedef struct { int along; i64 length, stride, lanes, offset, first; } Bundle;

INLINE i64 count_bundles(Lines lines) { return lines.outer * ceil_div(lines.inner, LANES); }
INLINE i64 bundle_size(Lines lines) { return lines.length * MIN(lines.inner, LANES); }

INLINE Bundle bundle_at(Lines lines, i64 index, int along) {
    if (along) return (Bundle){1, lines.length, 1, 1, index * lines.length, index};
    i64 across = ceil_div(lines.inner, LANES), outer = index / across,
        inner = index % across * LANES;
    return (Bundle){0, lines.length, lines.inner, MIN(LANES, lines.inner - inner),
                    outer * lines.length * lines.inner + inner, outer * lines.inner + inner};
}

/* Run the statements for each vector of a bundle: `n` floats that start at `at` in the array, and
 * at `i` in the line. */
#define EACH_IN(bundle, ...)                                                        \
    do {                                                                            \
        if (bundle.along) {                                                         \
            EACH_VECTOR(bundle.length, const i64 at = bundle.offset + i; __VA_ARGS__); \
        } else {                                                                    \
            for (i64 i = 0, n = bundle.lanes; i < bundle.length; i++) {             \
                const i64 at = bundle.offset + i * bundle.stride;                   \
                __VA_ARGS__;                                                        \
            }                                                                       \
        }                                                                           \
    } while (0)

/* A sum in two levels, so that a long line does not add tiny numbers to a huge one. */
typedef struct { vec earlier, recent; int terms; } Sum;

INLINE void add_to(Sum *sum, vec x) {
    sum->recent += x;
    if (__builtin_expect(++sum->terms == 128, 0))
        *sum = (Sum){.earlier = sum->earlier + sum->recent};
}

/* In each lane, the total of the line that the lane works on. */
INLINE vec line_total(Sum sum, Bundle bundle) {
    vec total = sum.earlier + sum.recent;
    if (bundle.along) REDUCE_LANES(total, vec_add);
    return total;
}
