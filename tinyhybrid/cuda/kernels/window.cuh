// A window that slides over up to three spatial axes. A "tap" is a place in the window.
// Inputs, outputs and taps are each numbered flat, within one channel of one sample.
#pragma once
#include "common.cuh"

struct Window {
    Axis inputs, outputs, taps;  // how many there are of each
    int rank;
    struct { Axis input, output, kernel, stride; int before, dilation; } axes[3];  // fastest first

    // The input that a tap of this output's window meets, or -1 in the padding.
    __device__ int input_of(int output, int tap) const {
        int input = 0, scale = 1;
#pragma unroll
        for (int i = 0; i < 3; i++) {
            if (i == rank) break;
            const auto &axis = axes[i];
            int at = axis.output.peel(output) * axis.stride.size - axis.before +
                     axis.kernel.peel(tap) * axis.dilation;
            if (at < 0 || at >= axis.input.size) return -1;
            input += at * scale;
            scale *= axis.input.size;
        }
        return input;
    }

    // The output whose window meets this input with this tap, or -1 if there is none.
    // Gradients ask this way round, so that each thread writes one element and none collide.
    __device__ int output_of(int input, int tap) const {
        int output = 0, scale = 1;
#pragma unroll
        for (int i = 0; i < 3; i++) {
            if (i == rank) break;
            const auto &axis = axes[i];
            int at = axis.input.peel(input) + axis.before - axis.kernel.peel(tap) * axis.dilation;
            if (at < 0 || axis.stride.peel(at) != 0 || at >= axis.output.size) return -1;
            output += at * scale;
            scale *= axis.output.size;
        }
        return output;
    }
};
