// The float that an int8 stands for, or the bits of a bfloat16: the upper half of a float's.
#include "common.cuh"

extern "C" __global__ void widen(const T *codes, float *y, int count) {
    int i = thread_number();
    if (i >= count) return;
    union { unsigned bits; float value; } wide = {(unsigned)codes[i] << 16};
    y[i] = sizeof(T) == 1 ? (float)codes[i] : wide.value;
}
