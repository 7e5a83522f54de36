/* Processors shuffle fastest within each four lanes, so a transpose moves quads of four floats
 * between memory and the vectors, and only transposes 4 x 4 squares in the registers.
 *
 * AVX-512 moves whole vectors where it can. Its 16 rows often fall into one set of the cache, and
 * would push each other out between one quad and the next. */
#include "transpose.h"

/* Within each quad, these take the even and the odd lanes of a, and then those of b. */
#define EVENS(i) (i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * LANES)
#define ODDS(i) (EVENS(i) + 1)

INLINE void transpose_squares(vec v[4]) {
    UNROLL for (int round = 0; round < 2; round++) {
        vec a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = SHUFFLE(a, b, EVENS), v[1] = SHUFFLE(c, d, EVENS);
        v[2] = SHUFFLE(a, b, ODDS), v[3] = SHUFFLE(c, d, ODDS);
    }
}

#define EVEN_QUADS(i) (i / 4 * 8 + i % 4)
#define ODD_QUADS(i) (EVEN_QUADS(i) + 4)

/* All of a 16 x 16 square: first within the quads, and then the quads themselves. */
INLINE void transpose_vectors(vec v[16]) {
    UNROLL for (int i = 0; i < 16; i += 4) transpose_squares(v + i);
    UNROLL for (int i = 0; i < 4; i++)
        UNROLL for (int round = 0; round < 2; round++) {
            vec a = v[i], b = v[4 + i], c = v[8 + i], d = v[12 + i];
            v[i] = SHUFFLE(a, b, EVEN_QUADS), v[4 + i] = SHUFFLE(c, d, EVEN_QUADS);
            v[8 + i] = SHUFFLE(a, b, ODD_QUADS), v[12 + i] = SHUFFLE(c, d, ODD_QUADS);
        }
}

/* How many of `count` columns go in whole squares. The last may overlap the one before. */
INLINE i64 in_squares(i64 count) {
    return LANES < 16 || count < 16 ? 0 : count % 16 > 4 ? count : count - count % 16;
}

INLINE void gather_rows(const float *from, i64 stride, int lanes, i64 count, float *to, i64 step) {
    for (i64 next = 0; next < in_squares(count); next += 16) {
        const i64 i = MIN(next, count - 16);
        const float *at = from + i;
        vec v[16];
        UNROLL for (int r = 0; r < 16; r++, at += stride) v[r] = r < lanes ? AT(at) : (vec){0};
        transpose_vectors(v);
        float *column = to + i * step;
        UNROLL for (int r = 0; r < 16; r++, column += step) AT(column) = v[r];
    }
    if (in_squares(count) == count) return;
    const float *row[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++)
        row[lane] = from + MIN(lane, lanes - 1) * stride;
    ivec used = lane_index() < lanes;
    for (i64 next = in_squares(count); count >= 4 && next < count; next += 4) {
        i64 i = MIN(next, count - 4); /* the last four may overlap those before */
        vec v[4];
        UNROLL for (int r = 0; r < 4; r++) {
            quad q[QUADS];
            UNROLL for (int j = 0; j < QUADS; j++) q[j] = QUAD(row[4 * j + r] + i);
            v[r] = join_quads(q);
        }
        transpose_squares(v);
        UNROLL for (int r = 0; r < 4; r++)
            AT(to + (i + r) * step) = lanes == LANES ? v[r] : keep(used, v[r]);
    }
    for (i64 i = 0; count < 4 && i < count; i++) {
        vec v;
        UNROLL for (int lane = 0; lane < LANES; lane++) v[lane] = row[lane][i];
        AT(to + i * step) = keep(used, v);
    }
}

void to_lanes(const float *from, i64 stride, i64 lanes, i64 count, float *to, i64 step) {
    if (lanes >= LANES) gather_rows(from, stride, LANES, count, to, step);
    else if (lanes > 0) gather_rows(from, stride, lanes, count, to, step);
    else for (i64 i = 0; i < count; i++) AT(to + i * step) = (vec){0};
}

INLINE void scatter_rows(const float *from, i64 step, i64 count, float *to, i64 stride, int lanes) {
    for (i64 next = 0; next < in_squares(count); next += 16) {
        const i64 i = MIN(next, count - 16);
        const float *column = from + i * step;
        vec v[16];
        UNROLL for (int r = 0; r < 16; r++, column += step) v[r] = AT(column);
        transpose_vectors(v);
        float *at = to + i;
        UNROLL for (int r = 0; r < 16; r++, at += stride)
            if (r < lanes) AT(at) = v[r];
    }
    for (i64 next = in_squares(count); count >= 4 && next < count; next += 4) {
        i64 i = MIN(next, count - 4);
        vec v[4];
        UNROLL for (int r = 0; r < 4; r++) v[r] = AT(from + (i + r) * step);
        transpose_squares(v);
        UNROLL for (int r = 0; r < 4; r++) {
            quad q[QUADS];
            split_quads(v[r], q);
            UNROLL for (int j = 0; j < QUADS; j++)
                if (4 * j + r < lanes) QUAD(to + (4 * j + r) * stride + i) = q[j];
        }
    }
    for (i64 i = 0; count < 4 && i < count; i++)
        for (int lane = 0; lane < lanes; lane++) to[lane * stride + i] = from[i * step + lane];
}

void from_lanes(const float *from, i64 step, i64 count, float *to, i64 stride, i64 lanes) {
    if (lanes >= LANES) scatter_rows(from, step, count, to, stride, LANES);
    else if (lanes > 0) scatter_rows(from, step, count, to, stride, lanes);
}
