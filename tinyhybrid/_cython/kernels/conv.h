/* What all the convolution algorithms share. */
#pragma once
#include <stdatomic.h>

#include "gemm.h"

/* Every kernel's parameters start with this. One or two spatial axes are given as three. */
typedef struct {
    i64 batch, groups, channels, filters; /* channels and filters of one group */
    i64 size[3], out[3], kernel[3], stride[3], before[3], dilation[3];
    /* How im2col cuts up its work: see conv.c. */
    i64 block_columns, block_rows, block_filters, task_images, task_rows, task_columns;
    i64 worker_scratch; /* floats */
} Conv;

INLINE i64 volume(const i64 size[3]) { return size[0] * size[1] * size[2]; }
INLINE i64 weight_count(const Conv *c) {
    return c->groups * c->filters * c->channels * volume(c->kernel);
}

/* im2col and GEMM, which suit every shape. */
#define im2col_conv PER_LEVEL(im2col_conv)
#define im2col_data_grad PER_LEVEL(im2col_data_grad)
#define im2col_weight_grad PER_LEVEL(im2col_weight_grad)
int im2col_conv(char *const *operands, const i64 *params, const Epilogue *epilogue);
int im2col_data_grad(char *const *operands, const i64 *params);
int im2col_weight_grad(char *const *operands, const i64 *params);

/* The faster algorithms mix in zeros and neighbours that cancel out, unless one is NaN or infinite.
 * So they add up `0 * result`, and if that is not zero im2col starts again. */
INLINE void note_non_finite(vec zeros, atomic_int *found) {
    if (horizontal_sum(zeros) != 0) *found = 1;
}
