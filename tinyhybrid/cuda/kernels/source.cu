// Arrays that are made from their own positions.
#include "common.cuh"

extern "C" __global__ void iota(T *out, int count) {
    int i = thread_number();
    if (i < count) out[i] = i;
}

__device__ inline u64 mix(u64 bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
}

// The very bits of `uniform_from` in `_core/ops/random.py`. No thread needs a state of its own.
extern "C" __global__ void uniform(const u64 *key, T *out, int digits, int count) {
    int i = thread_number();
    if (i >= count) return;
    u64 bits = mix(mix(*key) + (i + 1) * 0x9E3779B97F4A7C15ull);
    out[i] = T(bits >> (64 - digits)) / T(1ull << digits);
}
