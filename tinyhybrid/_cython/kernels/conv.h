/* What all the forms of convolution share. */
#pragma once
#include <stdatomic.h>

#include "gemm.h"

/* Every kernel's parameters start with this. One or two spatial axes are given as three. */
typedef struct {
    i64 batch, groups, channels, filters; /* channels and filters of one group */
    i64 size[3], out[3], kernel[3], stride[3], before[3], dilation[3];
    /* How the direct form cuts up its work: see conv.c. */
    i64 block_columns, block_rows, block_filters, task_images, task_rows, task_columns;
    i64 worker_scratch; /* floats */
} Conv;

INLINE i64 volume(const i64 size[3]) { return size[0] * size[1] * size[2]; }
INLINE i64 weight_count(const Conv *c) {
    return c->groups * c->filters * c->channels * volume(c->kernel);
}

/* The direct form, which suits every shape. */
#define direct_conv PER_LEVEL(direct_conv)
#define direct_data_grad PER_LEVEL(direct_data_grad)
#define direct_weight_grad PER_LEVEL(direct_weight_grad)
int direct_conv(char *const *operands, const i64 *params);
int direct_data_grad(char *const *operands, const i64 *params);
int direct_weight_grad(char *const *operands, const i64 *params);

/* The faster forms mix in zeros and neighbours that cancel out, unless one is NaN or infinite.
 * So they add up `0 * result`, and if that is not zero the direct form starts again. */
INLINE void note_non_finite(vec zeros, atomic_int *found) {
    if (add_lanes(zeros) != 0) *found = 1;
}

static inline int all_finite(const float *values, i64 count) {
    int finite = 1;
    for (i64 i = 0; i < count; i++) finite &= values[i] * 0 == 0;
    return finite;
}
