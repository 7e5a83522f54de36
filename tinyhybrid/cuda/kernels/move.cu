// Moving numbers without looking at them. T is an unsigned integer as wide as the element.
#include "common.cuh"

// With the right two layouts this is a copy, a transpose, a broadcast, a slice or its reverse.
extern "C" __global__ void move(const T *from, T *to, Layout source, Layout target, int count) {
    int i = thread_number();
    if (i < count) to[target(i)] = from[source(i)];
}

extern "C" __global__ void fill(T *to, T bits, int count) {
    int i = thread_number();
    if (i < count) to[i] = bits;
}
