// The matrix product: out(m, n) is the sum over k of a(m, k) * b(k, n).
//
// `a`, `b` and `out` are functions, so the matrices need not exist in memory. That is how the three
// passes of a convolution use this same code.
#pragma once
#include "common.cuh"

constexpr int TILE = 64;   // a block makes TILE x TILE results,
constexpr int PATCH = 4;   // each of its threads PATCH x PATCH of them,
constexpr int DEPTH = 16;  // and they go along k this many at a time
constexpr int SIDE = TILE / PATCH;
static_assert(SIDE * SIDE == BLOCK, "one thread for each patch");

struct Product {
    int batch, rows, columns, depth;
    // A small result would leave most of the card idle, so the grid's y axis splits k into
    // stretches of this length. Each writes a whole result of its own, and another kernel adds
    // those up.
    int stretch;
    int tiled;
    int a_runs_along_k, b_runs_along_k;  // which way neighbours in memory lie
};

// Each number that a block fetches into shared memory is used 64 times from there.
template <class A, class B, class Out>
__device__ void tiled_product(const Product &p, int begin, int end, A a, B b, Out out) {
    // The extra column spreads the stores of a warp over the banks of shared memory.
    __shared__ T a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE + 1];
    int across = (p.columns + TILE - 1) / TILE, down = (p.rows + TILE - 1) / TILE;
    int left = blockIdx.x % across * TILE, top = blockIdx.x / across % down * TILE;
    int item = blockIdx.x / across / down, x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
    T sums[PATCH][PATCH] = {};

    for (int front = begin; front < end; front += DEPTH) {
#pragma unroll
        for (int turn = 0; turn < TILE * DEPTH / BLOCK; turn++) {
            int i = turn * BLOCK + threadIdx.x;
            int k = p.a_runs_along_k ? i % DEPTH : i / TILE,
                m = p.a_runs_along_k ? i / DEPTH : i % TILE;
            a_tile[k][m] = top + m < p.rows && front + k < end ? a(item, top + m, front + k) : T(0);
            k = p.b_runs_along_k ? i % DEPTH : i / TILE;
            int n = p.b_runs_along_k ? i / DEPTH : i % TILE;
            b_tile[k][n] =
                left + n < p.columns && front + k < end ? b(item, front + k, left + n) : T(0);
        }
        __syncthreads();  // the tiles are full
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            T from_a[PATCH], from_b[PATCH];
            for (int i = 0; i < PATCH; i++) from_a[i] = a_tile[k][y + i * SIDE];
            for (int j = 0; j < PATCH; j++) from_b[j] = b_tile[k][x + j * SIDE];
            for (int i = 0; i < PATCH; i++)
                for (int j = 0; j < PATCH; j++) sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();  // everyone has finished with them
    }
#pragma unroll
    for (int i = 0; i < PATCH; i++)
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            int m = top + y + i * SIDE, n = left + x + j * SIDE;
            if (m < p.rows && n < p.columns) out(item, m, n, sums[i][j]);
        }
}

// One thread for each result. For thin matrices, where a tile would be mostly empty.
template <class A, class B, class Out>
__device__ void plain_product(const Product &p, int begin, int end, A a, B b, Out out) {
    int i = thread_number(), n = i % p.columns, m = i / p.columns % p.rows;
    int item = i / p.columns / p.rows;
    if (item >= p.batch) return;
    T sum = 0;
    for (int k = begin; k < end; k++) sum += a(item, m, k) * b(item, k, n);
    out(item, m, n, sum);
}

// `place(item, m, n)` says where in `result` a sum belongs.
template <class A, class B, class Place>
__device__ void product(const Product &p, T *result, A a, B b, Place place) {
    int begin = blockIdx.y * p.stretch, end = begin + min(p.stretch, p.depth - begin);
    result += blockIdx.y * p.batch * p.rows * p.columns;
    auto out = [&](int item, int m, int n, T sum) { result[place(item, m, n)] = sum; };
    if (p.tiled) tiled_product(p, begin, end, a, b, out);
    else plain_product(p, begin, end, a, b, out);
}
