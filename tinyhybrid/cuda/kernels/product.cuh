// The matrix product: out(m, n) is the sum over k of a(m, k) * b(k, n).
//
// `a`, `b` and `out` are functions, so the matrices need not exist in memory. That is how the three
// passes of a convolution use this same code.
#pragma once
#include "common.cuh"

// A block makes TILE x TILE results; Python chooses TILE, from 8 to 64. Each thread makes
// PATCH x PATCH of them. A small tile has fewer patches than there are threads, so several crews
// each take a share of k, and their sums are added at the end.
constexpr int PATCH = 4, SIDE = TILE / PATCH, CREWS = BLOCK / (SIDE * SIDE);
// Each thread fetches LOADS numbers of each matrix at a time, which Python also chooses.
constexpr int DEPTH = LOADS * BLOCK / TILE;  // so the block goes along k in steps of this

struct Product {
    int batch, rows, columns, depth;
    // A small result would leave most of the card idle, so the grid's y axis splits k into
    // stretches of this length. Each writes a whole result of its own, and another kernel adds
    // those up.
    int stretch;
    int tiled;
    int a_runs_along_k, b_runs_along_k;  // which way neighbours in memory lie
};

// The place in a tile of a thread's load, chosen so that a warp reads neighbours.
struct Slot {
    int k, across;
    __device__ Slot(int turn, bool along_k) {
        unsigned i = turn * BLOCK + threadIdx.x;
        k = along_k ? i % DEPTH : i / TILE;
        across = along_k ? i / DEPTH : i % TILE;
    }
};

// Each number that a block fetches into shared memory is used TILE times from there.
template <class A, class B, class Out>
__device__ void tiled_product(const Product &p, int begin, int end, A a, B b, Out out) {
    // The extra columns spread the stores of a warp over the banks of shared memory.
    __shared__ union {
        struct { T a[DEPTH][TILE + 1], b[DEPTH][TILE + 1]; } tiles;
        T sums[CREWS][CREWS > 1 ? TILE * TILE + 1 : 1];
    } shared;
    int across = (p.columns + TILE - 1) / TILE, down = (p.rows + TILE - 1) / TILE;
    int left = blockIdx.x % across * TILE, top = blockIdx.x / across % down * TILE;
    int item = blockIdx.x / across / down;
    int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE % SIDE, crew = threadIdx.x / SIDE / SIDE;
    T sums[PATCH][PATCH] = {}, next_a[LOADS], next_b[LOADS];

    // Memory is slow to answer, so each round asks for the next tiles, and meanwhile works on those
    // that the round before fetched.
    for (int front = begin, filled = 0;; front += DEPTH) {
#pragma unroll
        for (int turn = 0; turn < LOADS; turn++) {
            if (front >= end) break;
            Slot in_a(turn, p.a_runs_along_k), in_b(turn, p.b_runs_along_k);
            int m = top + in_a.across, n = left + in_b.across;
            next_a[turn] = m < p.rows && front + in_a.k < end ? a(item, m, front + in_a.k) : T(0);
            next_b[turn] =
                n < p.columns && front + in_b.k < end ? b(item, front + in_b.k, n) : T(0);
        }
#pragma unroll 8
        for (int k = crew; k < filled; k += CREWS) {
            T from_a[PATCH], from_b[PATCH];
            for (int i = 0; i < PATCH; i++) from_a[i] = shared.tiles.a[k][y + i * SIDE];
            for (int j = 0; j < PATCH; j++) from_b[j] = shared.tiles.b[k][x + j * SIDE];
            for (int i = 0; i < PATCH; i++)
                for (int j = 0; j < PATCH; j++) sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();  // everyone has finished with the tiles
        if (front >= end) break;
#pragma unroll
        for (int turn = 0; turn < LOADS; turn++) {
            Slot in_a(turn, p.a_runs_along_k), in_b(turn, p.b_runs_along_k);
            shared.tiles.a[in_a.k][in_a.across] = next_a[turn];
            shared.tiles.b[in_b.k][in_b.across] = next_b[turn];
        }
        filled = min(DEPTH, end - front);
        __syncthreads();  // they are full again
    }

    auto store = [&](int m, int n, T sum) {
        if (top + m < p.rows && left + n < p.columns) out(item, top + m, left + n, sum);
    };
#pragma unroll
    for (int i = 0; i < PATCH; i++)
#pragma unroll
        for (int j = 0; j < PATCH; j++) {
            int m = y + i * SIDE, n = x + j * SIDE;
            if constexpr (CREWS == 1) store(m, n, sums[i][j]);
            else shared.sums[crew][m * TILE + n] = sums[i][j];
        }
    if constexpr (CREWS > 1) {
        __syncthreads();
        for (int at = threadIdx.x; at < TILE * TILE; at += BLOCK) {
            T total = 0;
            for (int each = 0; each < CREWS; each++) total += shared.sums[each][at];
            store(at / TILE, at % TILE, total);
        }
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
