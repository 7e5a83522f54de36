/* GEMM, the general matrix product, on one thread, for any kernel that needs one. */
#pragma once
#include "epilogue.h"
#include "tasks.h"
#include "transpose.h"

/* The microkernel keeps a tile of sums in registers: 6 x 2 vectors of sums, 2 vectors of b and 1 of
 * a fill all but one of AVX2's 16. */
enum { TILE_ROWS = 6, TILE_COLUMNS = 2 * LANES };
typedef vec Tile[TILE_ROWS][2];

/* WebAssembly needs a register for each product before it is added, and a browser keeps one for
 * itself. A whole tile would spill and take 1.7 times as long, so there a loop sums half of one. */
#ifdef __wasm__
enum { LOOP_ROWS = TILE_ROWS / 2 };
#else
enum { LOOP_ROWS = TILE_ROWS };
#endif

INLINE void clear_tile(Tile sum) {
    UNROLL for (int i = 0; i < TILE_ROWS; i++) sum[i][0] = sum[i][1] = (vec){0};
}

/* sum[i][j] += a[i][at] * b[j]. `rows` and `vectors` must be constants, so that the loops vanish.
 * Do not unroll the loop around this: GCC would then keep the sums in memory. */
INLINE void add_to_tile(vec (*sum)[2], int rows, int vectors, const float *const *a, i64 at,
                        const float *b) {
    vec left = AT(b), right = vectors > 1 ? AT(b + LANES) : left;
    UNROLL for (int i = 0; i < rows; i++) {
        sum[i][0] += a[i][at] * left;
        if (vectors > 1) sum[i][1] += a[i][at] * right;
    }
}

/* Element (i, j) is at[i * row + j * column]. One of the two strides is 1. */
typedef struct { const float *at; i64 row, column; } Matrix;

/* A matrix cut into panels of TILE_COLUMNS columns, the last one padded to whole vectors.
 * Row k of panel p starts at at[p * panel + k * row]. */
typedef struct { float *at; i64 row, panel; } Panels;

/* Where an (m, n) product goes, and whether it is added to what is there. */
typedef struct { float *at; i64 row, m, n; int add; } Product;

/* A block of b this large stays in the second-level cache. `_cpu/linalg.py` repeats these. */
enum { BLOCK_DEPTH = 256, BLOCK_COLUMNS = 256, GEMM_SCRATCH = BLOCK_DEPTH * (BLOCK_COLUMNS + 64) };

/* c = a @ b, where a has `depth` columns. `scratch` holds GEMM_SCRATCH floats. */
#define gemm PER_LEVEL(gemm)
void gemm(const Product *c, const Matrix *a, const Matrix *b, i64 depth, float *scratch);

/* The same for a block that is in the cache and in panels already. */
#define multiply_panels PER_LEVEL(multiply_panels)
void multiply_panels(const Product *c, const Matrix *a, const Panels *b, i64 depth);
