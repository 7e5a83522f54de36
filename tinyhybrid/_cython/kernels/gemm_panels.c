/* The matrix product when b is in panels already, as the weights of a loop are. */
#include "gemm.h"

typedef struct { i64 m, n, depth, width; } Sizes;
typedef struct { const Sizes *sizes; float *a, *b, *c; } Job;

static void panel_task(const void *untyped, i64 panel, int worker) {
    const Job *job = untyped;
    const Sizes *s = job->sizes;
    Product c = {job->c + panel * s->width, s->n, s->m, s->width, 0};
    for (i64 k = 0; k < s->depth; k += BLOCK_DEPTH, c.add = 1) {
        Panels b = {job->b + (panel * s->depth + k) * s->width, s->width, TILE_COLUMNS};
        multiply_panels(&c, &(Matrix){job->a + k, s->depth, 1}, &b, MIN(BLOCK_DEPTH, s->depth - k));
    }
}

KERNEL(matmul_panels) {
    const Sizes *s = (const Sizes *)params;
    Job job = {s, (float *)operands[0], (float *)operands[1], (float *)operands[2]};
    parallel_items(s->n / s->width, (s->m + 4) * s->depth, panel_task, &job);
    return DONE;
}
