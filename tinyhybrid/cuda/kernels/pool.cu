// Pooling and its gradients, with one thread for each element of the result.
// A "plane" is one channel of one sample.
#include "window.cuh"

extern "C" __global__ void max_pool(const T *x, T *y, Window window, int count) {
    int i = thread_number(), plane = i, output = window.outputs.peel(plane);
    if (i >= count) return;
    T best = -infinity();
    for (int tap = 0; tap < window.taps.size; tap++) {
        int input = window.input_of(output, tap);
        if (input < 0) continue;
        T value = x[plane * window.inputs.size + input];
        if (value > best || value != value) best = value;
    }
    y[i] = best;
}

extern "C" __global__ void sum_pool(const T *x, T *y, Window window, int count) {
    int i = thread_number(), plane = i, output = window.outputs.peel(plane);
    if (i >= count) return;
    T total = 0;
    for (int tap = 0; tap < window.taps.size; tap++) {
        int input = window.input_of(output, tap);
        if (input >= 0) total += x[plane * window.inputs.size + input];
    }
    y[i] = total;
}

extern "C" __global__ void sum_unpool(const T *values, T *result, Window window, int count) {
    int i = thread_number(), plane = i, input = window.inputs.peel(plane);
    if (i >= count) return;
    T total = 0;
    for (int tap = 0; tap < window.taps.size; tap++) {
        int output = window.output_of(input, tap);
        if (output >= 0) total += values[plane * window.outputs.size + output];
    }
    result[i] = total;
}

// The first input of a window that equals its maximum, or -1.
__device__ inline int winner(const T *plane, T maximum, const Window &window, int output) {
    for (int tap = 0; tap < window.taps.size; tap++) {
        int input = window.input_of(output, tap);
        if (input >= 0 && plane[input] == maximum) return input;
    }
    return -1;
}

extern "C" __global__ void unpool(const T *values, const T *before, const T *after, T *result,
                                  Window window, int count) {
    int i = thread_number(), plane = i, input = window.inputs.peel(plane);
    if (i >= count) return;
    T total = 0;
    for (int tap = 0; tap < window.taps.size; tap++) {
        int output = window.output_of(input, tap), at = plane * window.outputs.size + output;
        if (output < 0 || before[i] != after[at]) continue;
        if (winner(before + i - input, after[at], window, output) == input) total += values[at];
    }
    result[i] = total;
}

extern "C" __global__ void repool(const T *x, const T *before, const T *after, T *result,
                                  Window window, int count) {
    int i = thread_number(), plane = i, output = window.outputs.peel(plane);
    if (i >= count) return;
    int start = plane * window.inputs.size,
        input = winner(before + start, after[i], window, output);
    result[i] = input < 0 ? T(0) : x[start + input];
}
