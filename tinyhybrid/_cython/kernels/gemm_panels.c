/* The matrix product when b is in panels already, as the weights of a loop are. */
#include "gemm.h"

typedef struct { i64 m, n, depth; } Sizes;
typedef struct { const Sizes *sizes; float *a, *b, *c; } Job;

enum { WIDTH = 32 }; /* of a panel, at every level: `_core/ops/panels.py` repeats it */
enum { DEPTH = 256 }; /* a piece this deep stays in the first-level cache for all the rows */

static void panel_task(const void *untyped, i64 panel, int worker) {
    const Job *job = untyped;
    const Sizes *s = job->sizes;
    Product c = {job->c + panel * WIDTH, s->n, s->m, WIDTH, 0};
    for (i64 k = 0; k < s->depth; k += DEPTH, c.add = 1) {
        Panels b = {job->b + (panel * s->depth + k) * WIDTH, WIDTH, TILE_COLUMNS};
        i64 depth = MIN(DEPTH, s->depth - k);
        multiply_panels(&c, &(Matrix){job->a + k, s->depth, 1}, &b, depth);
    }
}

KERNEL(matmul_panels) {
    const Sizes *s = (const Sizes *)params;
    Job job = {s, (float *)operands[0], (float *)operands[1], (float *)operands[2]};
    parallel_items(s->n / WIDTH, (s->m + 4) * s->depth, panel_task, &job);
    return DONE;
}
