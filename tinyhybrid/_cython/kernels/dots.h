/* Products of a few rows by a transposed matrix, such as a layer's weights for one token. Each
 * weight is used once or twice, so the time goes into reading them, and narrow ones are quicker. */
#pragma once
#include "gemm.h"

enum Storage { INT8 = 1, BFLOAT16 = 2, FLOAT32 = 4 }; /* by their bytes */

INLINE float stored_number(enum Storage kind, const char *at) {
    if (kind == INT8) return *(const int8_t *)at;
    if (kind == FLOAT32) return *(const float *)at;
    return (union { uint32_t bits; float value; }){(uint32_t)*(const uint16_t *)at << 16}.value;
}

INLINE vec stored_vector(enum Storage kind, const char *at) {
    if (kind == FLOAT32) return AT(at);
    return kind == INT8 ? __builtin_convertvector(widen_bytes(at), vec) : (vec)upper_halves(at);
}

enum { DOT_COLUMNS = 4, READ_AHEAD = 4096 /* bytes */ };

/* Rows i to i + rows of a, against DOT_COLUMNS rows of b from j on. */
INLINE void dot_tile(enum Storage kind, int rows, const Product *c, i64 i, i64 j, const Matrix *a,
                     const char *b, i64 stride, i64 depth) {
    const float *left = a->at + i * a->row;
    const char *right[DOT_COLUMNS], *ahead = b + (j + DOT_COLUMNS) * stride * kind + READ_AHEAD;
    UNROLL for (int s = 0; s < DOT_COLUMNS; s++)
        right[s] = b + MIN(j + s, c->n - 1) * stride * kind;
    vec sum[2][DOT_COLUMNS] = {0};
    i64 k = 0;
    for (; k + LANES <= depth; k += LANES, ahead += DOT_COLUMNS * LANES * kind) {
        prefetch((const float *)ahead, LANES * kind);
        UNROLL for (int s = 0; s < DOT_COLUMNS; s++) {
            vec weights = stored_vector(kind, right[s] + k * kind);
            UNROLL for (int r = 0; r < rows; r++) sum[r][s] += AT(left + r * a->row + k) * weights;
        }
    }
    UNROLL for (int r = 0; r < rows; r++)
        UNROLL for (int s = 0; s < DOT_COLUMNS; s++) {
            if (j + s >= c->n) break;
            float total = horizontal_sum(sum[r][s]), *to = c->at + (i + r) * c->row + j + s;
            for (i64 rest = k; rest < depth; rest++)
                total += left[r * a->row + rest] * stored_number(kind, right[s] + rest * kind);
            *to = c->add ? *to + total : total;
        }
}

/* c = a @ b.T, where the rows of b lie `stride` elements apart. `kind` must be a constant. */
INLINE void dot_products(enum Storage kind, const Product *c, const Matrix *a, const char *b,
                         i64 stride, i64 depth) {
    for (i64 j = 0; j < c->n; j += DOT_COLUMNS) {
        i64 i = 0;
        for (; i + 2 <= c->m; i += 2) dot_tile(kind, 2, c, i, j, a, b, stride, depth);
        if (i < c->m) dot_tile(kind, 1, c, i, j, a, b, stride, depth);
    }
}
