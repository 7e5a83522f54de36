/* What follows most products and convolutions, done to each piece while it is still in the cache:
 *
 *     y = relu((y - mean[c]) * scale[c] + shift[c] + residual)
 *
 * It rounds after each step, as eager code does. `_cpu/epilogue.py` writes its parameters. */
#pragma once
#include "kernel.h"

/* The result is (batch, channels, pixels). A step is its operand's number, or -1 if left out. */
typedef struct {
    i64 size, channels, pixels, inputs;
    i64 mean, scale, shift, residual, relu;
} EpilogueParams;

typedef struct {
    EpilogueParams steps;
    float *const *operands;
} Epilogue;

/* Apply it, if there is one, to `runs` runs of `count` results that lie `stride` apart. */
#define finish PER_LEVEL(finish)
void finish(const Epilogue *epilogue, float *results, i64 runs, i64 stride, i64 count);

/* `from_lanes`, with any epilogue on the way. */
#define finish_from_lanes PER_LEVEL(finish_from_lanes)
void finish_from_lanes(const Epilogue *epilogue, const float *from, i64 step, i64 count, float *to,
                       i64 stride, i64 lanes);

/* Apply it to the whole result, on all threads. */
#define finish_all PER_LEVEL(finish_all)
void finish_all(const Epilogue *epilogue);

/* Defines two kernels of two inputs. The second has an epilogue's parameters in front of its own,
 * and the epilogue's inputs after its own. */
#define KERNEL_WITH_EPILOGUE(name)                                                          \
    static int name##_body(char *const *, const i64 *, const Epilogue *);                   \
    KERNEL(name) { return name##_body(operands, params, 0); }                               \
    KERNEL(name##_with_epilogue) {                                                          \
        const EpilogueParams *steps = (const EpilogueParams *)params;                       \
        char *const *rest = operands + steps->inputs;                                       \
        return name##_body((char *[]){operands[0], operands[1], rest[0], rest[1]},          \
                           (const i64 *)(steps + 1), &(Epilogue){*steps, (void *)operands}); \
    }                                                                                       \
    static int name##_body(char *const *operands, const i64 *params, const Epilogue *epilogue)
