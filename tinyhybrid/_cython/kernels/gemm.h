/* The matrix product on one thread, for any kernel that needs one. */
#pragma once
#include "tile.h"

/* Element (i, j) is at[i * row + j * column]. One of the two strides is 1. */
typedef struct { const float *at; i64 row, column; } Matrix;

/* A matrix cut into panels of TILE_COLUMNS columns, the last one padded to whole vectors.
 * Row k of panel p starts at at[p * panel + k * row]. */
typedef struct { float *at; i64 row, panel; } Panels;

/* Where an (m, n) product goes, and whether it is added to what is there. */
typedef struct { float *at; i64 row, m, n; int add; } Product;

/* A block of b this large stays in the second-level cache. `_kernels/linalg.py` repeats these. */
enum { BLOCK_DEPTH = 256, BLOCK_COLUMNS = 256, GEMM_SCRATCH = BLOCK_DEPTH * (BLOCK_COLUMNS + 64) };

/* c = a @ b, where a has `depth` columns. `scratch` holds GEMM_SCRATCH floats. */
#define gemm PER_LEVEL(gemm)
void gemm(const Product *c, const Matrix *a, const Matrix *b, i64 depth, float *scratch);

/* The same for a block that is in the cache and in panels already. */
#define multiply_panels PER_LEVEL(multiply_panels)
void multiply_panels(const Product *c, const Matrix *a, const Panels *b, i64 depth);
