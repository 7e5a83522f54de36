/* The transforms of Winograd's F(4 x 4, 3 x 3), from Lavin and Gray, "Fast Algorithms for
 * Convolutional Neural Networks" (2016). A 4 x 4 tile of results is
 *
 *     y = At [(G w Gt) * (Bt x B)] A
 *
 * which takes 36 multiplications for each pair of channels, where im2col takes 144. */
#pragma once
#include "simd.h"

enum { POINTS = 36 };
enum Transform {
    OF_INPUT,      /* Bt: 6 to 6 */
    OF_WEIGHT,     /* G:  3 to 6 */
    TO_OUTPUT,     /* At: 6 to 4 */
    OF_GRADIENT,   /* A:  4 to 6 */
    TO_WEIGHT_GRAD /* Gt: 6 to 3 */
};

/* One of the matrices times a column. Each lane is another channel. */
INLINE void transform_line(enum Transform kind, const vec *v, vec *to) {
    const float sixth = 1.f / 6, twelfth = 1.f / 12, twenty_fourth = 1.f / 24;
    if (kind == OF_INPUT) {
        vec a = v[4] - 4 * v[2], b = v[3] - 4 * v[1], c = v[4] - v[2], d = v[3] - v[1];
        to[0] = 4 * v[0] + (v[4] - 5 * v[2]), to[5] = 4 * v[1] + (v[5] - 5 * v[3]);
        to[1] = a + b, to[2] = a - b, to[3] = c + 2 * d, to[4] = c - 2 * d;
    } else if (kind == OF_WEIGHT) {
        vec a = -sixth * (v[0] + v[2]), b = twenty_fourth * v[0] + sixth * v[2];
        to[0] = .25f * v[0], to[5] = v[2];
        to[1] = a - sixth * v[1], to[2] = a + sixth * v[1];
        to[3] = b + twelfth * v[1], to[4] = b - twelfth * v[1];
    } else if (kind == OF_GRADIENT) {
        vec a = v[0] + v[2], b = v[1] + v[3], c = v[0] + 4 * v[2], d = v[1] + 4 * v[3];
        to[0] = v[0], to[5] = v[3];
        to[1] = a + b, to[2] = a - b, to[3] = c + 2 * d, to[4] = c - 2 * d;
    } else {
        vec a = v[1] + v[2], b = v[1] - v[2], c = v[3] + v[4], d = v[3] - v[4];
        if (kind == TO_OUTPUT) {
            to[0] = v[0] + a + c, to[1] = b + 2 * d, to[2] = a + 4 * c, to[3] = b + 8 * d + v[5];
        } else {
            to[0] = .25f * v[0] - sixth * a + twenty_fourth * c;
            to[1] = twelfth * d - sixth * b, to[2] = sixth * (c - a) + v[5];
        }
    }
}

/* A square of vectors: element (i, j) starts at at[i * row + j * column]. */
typedef struct { float *at; i64 row, column; } Square;

/* The 36 points of a transformed tile lie `plane` apart, since each goes to its own product. */
INLINE Square points_at(float *at, i64 plane) { return (Square){at, 6 * plane, plane}; }

/* The second half of a transform: M times each row of `half`. */
INLINE void transform_rows(enum Transform kind, vec half[6][6], Square to) {
    const int made = kind == TO_WEIGHT_GRAD ? 3 : kind == TO_OUTPUT ? 4 : 6;
    vec result[6];
    UNROLL for (int i = 0; i < made; i++, to.at += to.row) {
        transform_line(kind, half[i], result);
        UNROLL for (int j = 0; j < made; j++) AT(to.at + j * to.column) = result[j];
    }
}

/* to = M from Mt. `kind` must be a constant. */
INLINE void transform(enum Transform kind, Square from, Square to) {
    const int given = kind == OF_WEIGHT ? 3 : kind == OF_GRADIENT ? 4 : 6;
    const int made = kind == TO_WEIGHT_GRAD ? 3 : kind == TO_OUTPUT ? 4 : 6;
    vec half[6][6], line[6], result[6];
    UNROLL for (int j = 0; j < given; j++, from.at += from.column) {
        UNROLL for (int i = 0; i < given; i++) line[i] = AT(from.at + i * from.row);
        transform_line(kind, line, result);
        UNROLL for (int i = 0; i < made; i++) half[i][j] = result[i];
    }
    transform_rows(kind, half, to);
}
