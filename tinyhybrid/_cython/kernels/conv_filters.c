/* Convolution with a different filter in each lane, and no im2col. Each input number is read from a
 * padded patch (patches.h) and spread over the lanes, so any stride and window cost the same. */
#include "conv.h"
#include "patches.h"

/* Row k of the weights meets `rows[k]` floats after a window's corner. A piece is one patch of one
 * image, and a panel is TILE_COLUMNS filters. */
typedef struct {
    Conv conv;
    Patches patches;
    ADDRESS const i64 *rows;
    i64 task_pieces, task_filters, shared_scratch, worker_scratch;
} Plan;
typedef struct { const Plan *plan; float *x, *w, *y, *scratch; const Epilogue *epilogue; } Job;

/* The product of b with a matrix whose element (i, j) is x[outer[i] + inner[j]]. */
typedef struct { const float *x; const i64 *outer, *inner; i64 count, depth; } Gathered;

enum { DEPTH = 160 }; /* so many rows of a panel of weights stay in the first-level cache */

INLINE void multiply_vectors(int vectors, Gathered a, const float *b, float *to, int add,
                             Ahead ahead) {
    enum { MOST = 2 * LOOP_ROWS - 2 };
    const int rows = vectors == 2 ? LOOP_ROWS : MOST;
    const i64 lines = ceil_div(lines_of(ahead), ceil_div(a.count, rows));
    for (i64 i = 0; i < a.count; i += rows) {
        fetch_ahead(&ahead, lines);
        const float *left[MOST], *right = b;
        vec sum[MOST][2] = {0};
        UNROLL for (int r = 0; r < rows; r++) left[r] = a.x + a.outer[MIN(i + r, a.count - 1)];
        for (const i64 *at = a.inner; at < a.inner + a.depth; at++, right += vectors * LANES)
            add_to_tile(sum, rows, vectors, left, *at, right);
        UNROLL for (int r = 0; r < rows; r++)
            UNROLL for (int v = 0; v < vectors; v++, to += LANES)
                if (i + r < a.count) {
                    if (add) sum[r][v] += AT(to);
                    AT(to) = sum[r][v];
                }
    }
}

__attribute__((noinline)) static void multiply(i64 width, const Gathered *a, const float *b,
                                               float *to, int add, Ahead ahead) {
    if (width == LANES) multiply_vectors(1, *a, b, to, add, ahead);
    else multiply_vectors(2, *a, b, to, add, ahead);
}

INLINE i64 depth_of(const Plan *plan) { return plan->conv.channels * plan->patches.tap_count; }
INLINE i64 width_of(i64 filters) { return filters > LANES ? TILE_COLUMNS : LANES; }

/* One group's channels of a piece, each as a plain box with its padding written out. */
static void load_inputs(const Job *job, i64 group, i64 piece, float *to) {
    const Conv *c = &job->plan->conv;
    const Patches *p = &job->plan->patches;
    const Side *in = &p->in;
    const Overlap o = overlap_of(1, p, in, piece % p->count);
    const i64 *count = o.count, first = (piece / p->count * c->groups + group) * c->channels;
    memset(to, 0, c->channels * in->pixels * sizeof(float));
    const float *from = job->x + first * in->plane + o.in_plane;
    for (i64 channel = 0; channel < c->channels; channel++, from += in->plane, to += in->pixels)
        for (i64 z = 0; z < count[0]; z++)
            for (i64 y = 0; y < count[1]; y++) {
                const float *row = from + (z * in->size[1] + y) * in->size[2];
                float *box = to + o.in_box + (z * in->box[1] + y) * in->box[2];
                EACH_VECTOR(count[2], store_some(box + i, n, load_some(row + i, n, 0)));
            }
}

INLINE Planes y_planes(const Job *job, i64 group, i64 piece, i64 filter) {
    const Conv *c = &job->plan->conv;
    const Patches *p = &job->plan->patches;
    i64 first = (piece / p->count * c->groups + group) * c->filters + filter;
    return (Planes){job->y + first * p->out.plane, p->out.plane, c->filters - filter,
                    job->epilogue};
}

static void forward_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Plan *plan = job->plan;
    const Patches *p = &plan->patches;
    const Span filters = next_span(&index, plan->conv.filters, plan->task_filters);
    const i64 group = next_digit(&index, plan->conv.groups), piece = index;
    float *y = worker_scratch(job->scratch + plan->shared_scratch, worker, plan->worker_scratch);
    float *x = y + p->out.pixels * TILE_COLUMNS;
    load_inputs(job, group, piece, x);
    const i64 depth = depth_of(plan), block = ceil_div(depth, ceil_div(depth, DEPTH));
    const Overlap o = overlap_of(0, p, &p->out, piece % p->count);
    _Alignas(64) float packed[DEPTH * TILE_COLUMNS];
    for (i64 f = filters.start; f < filters.start + filters.count; f += TILE_COLUMNS) {
        const i64 count = MIN(TILE_COLUMNS, plan->conv.filters - f), width = width_of(count);
        const float *w = job->w + (group * plan->conv.filters + f) * depth;
        const Planes planes = y_planes(job, group, piece, f);
        for (i64 k = 0; k < depth; k += block) {
            const i64 rows = MIN(block, depth - k);
            for (i64 lane = 0; lane < count; lane += LANES)
                to_lanes(w + lane * depth + k, depth, count - lane, rows, packed + lane, width);
            Ahead next = {w + k + block, count, depth, block};
            if (k + rows == depth)
                next = (Ahead){planes.at + o.in_plane, count, planes.stride, p->out.pixels, 1};
            Gathered windows = {x, p->corners, plan->rows + k, p->out.pixels, rows};
            multiply(width, &windows, packed, y, k > 0, next);
        }
        store_patch(p, &p->out, piece % p->count, planes, y, width);
    }
}

/* The same product with the two tables swapped. Each part has its own sum for dw. */
static void weight_grad_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Plan *plan = job->plan;
    const Conv *c = &plan->conv;
    const Patches *p = &plan->patches;
    const Span panel = next_span(&index, c->filters, TILE_COLUMNS);
    const i64 group = next_digit(&index, c->groups), part = index;
    const Span pieces = next_span(&index, c->batch * p->count, plan->task_pieces);
    const i64 depth = depth_of(plan), width = width_of(panel.count);
    float *dy = worker_scratch(job->scratch + plan->shared_scratch, worker, plan->worker_scratch);
    float *sums = dy + p->out.pixels * TILE_COLUMNS, *x = sums + depth * TILE_COLUMNS;
    const Gathered taps = {x, plan->rows, p->corners, depth, p->out.pixels};
    for (i64 piece = pieces.start; piece < pieces.start + pieces.count; piece++) {
        load_inputs(job, group, piece, x);
        Planes planes = y_planes(job, group, piece, panel.start);
        load_patch(p, &p->out, piece % p->count, planes, 0, dy, width);
        multiply(width, &taps, dy, sums, piece > pieces.start, (Ahead){0});
    }
    float *dw = job->w + part * weight_count(c) + (group * c->filters + panel.start) * depth;
    for (i64 f = 0; f < panel.count; f += LANES)
        from_lanes(sums + f, width, depth, dw + f * depth, depth, panel.count - f);
}

KERNEL_WITH_EPILOGUE(filters_conv) {
    const Plan *plan = (const Plan *)params;
    const Conv *c = &plan->conv;
    float *const *at = (float *const *)operands;
    const Job job = {plan, at[0], at[1], at[2], at[3], epilogue};
    i64 tasks = c->batch * plan->patches.count * c->groups;
    i64 cycles = plan->patches.out.pixels * depth_of(plan) * plan->task_filters / TILE_COLUMNS;
    parallel_items(tasks * ceil_div(c->filters, plan->task_filters), cycles, forward_task, &job);
    return DONE;
}

/* A window beyond the edge has zero for dy, which only finite numbers ignore. */
KERNEL(filters_conv_weight_grad) {
    const Plan *plan = (const Plan *)params;
    const Conv *c = &plan->conv;
    float *const *at = (float *const *)operands;
    i64 parts = ceil_div(c->batch * plan->patches.count, plan->task_pieces), size = weight_count(c);
    const Job job = {plan, at[0], at[parts > 1 ? 3 : 2], at[1], at[3]};
    i64 cycles = plan->task_pieces * plan->patches.out.pixels * depth_of(plan);
    parallel_items(parts * c->groups * ceil_div(c->filters, TILE_COLUMNS), cycles,
                   weight_grad_task, &job);
    if (parts > 1) add_parts(at[3], parts, size, at[2]);
    return all_finite(at[2], size) ? DONE : im2col_weight_grad(operands, params);
}
