// Work along lines, such as the rows of a softmax or the channels of a batch normalisation.
//
// A team of threads shares each line, and a block holds one or more teams. Values are always
// combined in the same order and never with atomics, so a result repeats to the last bit.
#pragma once
#include "common.cuh"

struct Lines {
    Layout starts, along;  // where each line begins, and where its elements are from there
    int count, length;
    int team;  // threads for each line: a power of two
    int gap;   // from one thread of a team to the next, chosen so that a warp reads neighbours
};

// One thread's share. Long lines are also split among the blocks of the grid's y axis.
// No thread may return early, because `combine` waits for all: spare ones have an empty line.
struct Member {
    const Lines &lines;
    int line, rank, start, length, first, step;

    __device__ Member(const Lines &lines) : lines(lines) {
        int t = threadIdx.x, teams = BLOCK / lines.team;
        rank = t / lines.gap % lines.team;
        line = blockIdx.x * teams + (lines.gap == 1 ? t / lines.team : t % teams);
        start = line < lines.count ? lines.starts(line) : 0;
        length = line < lines.count ? lines.length : 0;
        first = blockIdx.y * lines.team + rank;
        step = gridDim.y * lines.team;
    }

    __device__ int at(int position) const { return start + lines.along(position); }
    __device__ bool leads() const { return rank == 0 && length > 0; }
    __device__ int part() const { return line * gridDim.y + blockIdx.y; }

    // Fold the team's values in halves, like a tournament. Every member gets the result.
    template <class V, class Join> __device__ V combine(V value, Join join) const {
        __shared__ V values[BLOCK];
        if (lines.team == 1) return value;
        int t = threadIdx.x;
        values[t] = value;
        __syncthreads();
        for (int half = lines.team / 2; half > 0; half /= 2) {
            if (rank < half) values[t] = join(values[t], values[t + half * lines.gap]);
            __syncthreads();
        }
        value = values[t - rank * lines.gap];
        __syncthreads();  // before a later call overwrites `values`
        return value;
    }
};

struct Add {
    template <class V> __device__ V operator()(V a, V b) const { return a + b; }
};
struct Multiply {
    template <class V> __device__ V operator()(V a, V b) const { return a * b; }
};
struct Larger {  // as in NumPy, NaN wins
    template <class V> __device__ V operator()(V a, V b) const { return a >= b || a != a ? a : b; }
};
struct Smaller {
    template <class V> __device__ V operator()(V a, V b) const { return a <= b || a != a ? a : b; }
};
