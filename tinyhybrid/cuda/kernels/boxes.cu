// Non-maximum suppression. The boxes come best first, and each that stays removes later ones.
// That order cannot be parallel, so one block takes an image, and its threads share the later
// boxes.
#include "common.cuh"

struct Box { T left, top, right, bottom; };

__device__ inline T area(Box box) {
    T width = box.right - box.left, height = box.bottom - box.top;
    return (width < 0 ? 0 : width) * (height < 0 ? 0 : height);
}

__device__ inline T overlap(Box a, Box b) {
    T shared = area(
        {max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom)});
    return shared / (area(a) + area(b) - shared);
}

// `kept` begins as a copy of the candidates.
extern "C" __global__ void suppress(const Box *boxes, const double *groups, bool *kept,
                                    double threshold, int count) {
    int end = (blockIdx.x + 1) * count;
    for (int best = end - count; best < end; best++) {
        if (!kept[best]) continue;  // all threads see the same, so all reach the same barriers
        for (int i = best + 1 + threadIdx.x; i < end; i += BLOCK)
            if (kept[i] && groups[i] == groups[best] && overlap(boxes[best], boxes[i]) > threshold)
                kept[i] = false;
        __syncthreads();
    }
}
