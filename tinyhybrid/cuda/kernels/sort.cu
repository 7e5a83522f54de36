// One pass of a stable merge sort of positions: runs of `width` become runs of twice that.
// Each thread finds its element's new place alone, by a binary search of the neighbouring run.
#include "common.cuh"

__device__ inline bool less(T a, T b) { return a < b || (a == a && b != b); }  // NaN is largest

extern "C" __global__ void merge_runs(const T *x, const i64 *order, i64 *merged, Axis inner,
                                      Axis length, int width, int descending, int count) {
    int at = thread_number(), rest = at;
    if (at >= count) return;
    inner.peel(rest);
    int place = length.peel(rest), start = at - place * inner.size;
    auto position = [&](int i) { return width == 1 ? i : (int)order[start + i * inner.size]; };
    auto value = [&](int i) { return x[start + position(i) * inner.size]; };
    auto precedes = [&](T a, T b) { return descending ? less(b, a) : less(a, b); };

    int run = place / width * width;
    bool left = place / width % 2 == 0;
    int other = left ? run + min(width, length.size - run) : run - width;
    int low = other, high = other + min(width, length.size - other);
    T own = value(place);
    while (low < high) {  // of equal elements, those of the left run go first
        int middle = low + (high - low) / 2;
        if (left ? precedes(value(middle), own) : !precedes(own, value(middle))) low = middle + 1;
        else high = middle;
    }
    int target = min(run, other) + (place - run) + (low - other);
    merged[start + target * inner.size] = position(place);
}
