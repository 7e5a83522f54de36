// What all kernels share. Python puts `typedef float T;` or the like in front of each `.cu` file.
//
// Sizes are arguments, so one compilation serves every shape. Positions are `int`, since 64-bit
// arithmetic is slow on a GPU. `_binders/layout.py` packs the structs that are declared here.
#pragma once

typedef long long i64;
typedef unsigned long long u64;

constexpr int BLOCK = 256;  // threads in every block
constexpr int MOST_AXES = 8;

__device__ inline int thread_number() { return blockIdx.x * BLOCK + threadIdx.x; }
__device__ inline float infinity() { return __int_as_float(0x7f800000); }

// The length of an axis. A GPU has no instruction to divide integers, so this multiplies by a
// reciprocal instead (Granlund and Montgomery's method).
struct Axis {
    int size;
    unsigned reciprocal, shift;

    // Take this axis off a flat position: return `position % size`, and leave `position / size`.
    __device__ int peel(int &position) const {
        int rest = (__umulhi(position, reciprocal) + position) >> shift;
        int index = position - rest * size;
        position = rest;
        return index;
    }
};

// A walk through an array. Strides can repeat it (0), reverse it (negative) or transpose it.
struct Layout {
    int rank;
    Axis axes[MOST_AXES];  // the fastest first
    int strides[MOST_AXES];

    __device__ int operator()(int position) const {
        int offset = 0;
#pragma unroll
        for (int axis = 0; axis < MOST_AXES; axis++) {
            if (axis == rank) break;
            offset += axes[axis].peel(position) * strides[axis];
        }
        return offset;
    }
};

// float16 is only a way to store numbers. All arithmetic on it is done in float.
struct Half {
    unsigned short bits;
#ifdef __CUDACC__
    __device__ Half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
    __device__ operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
#else
    Half(float value) : bits(simulator_float_to_half(value)) {}
    operator float() const { return simulator_half_to_float(bits); }
#endif
};
