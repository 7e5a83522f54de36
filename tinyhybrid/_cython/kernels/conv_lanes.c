/* Convolution of few channels, with a different image of the batch in each lane (see patches.h).
 * All the lanes are busy however few the channels, and there is no im2col. */
#include "conv.h"
#include "patches.h"

typedef struct {
    Conv conv;
    Patches patches;
    ADDRESS const i64 *rows; /* for each channel and tap, the floats from a window's corner to it */
    i64 shared_scratch;
} Plan;
typedef struct { const Plan *plan; float *x, *w, *y, *scratch; const Epilogue *epilogue; } Job;

/* A task has one patch of WIDTH images, in all the channels of one group. */
enum { WIDTH = TILE_COLUMNS };
typedef struct {
    const Job *job;
    const Patches *p;
    i64 group, patch, image, filters, depth;
    float *w, *in, *out; /* the group's weights, then [channel][pixel][image] on each side */
} Work;

INLINE Work work_of(const Job *job, i64 index, int worker) {
    const Conv *c = &job->plan->conv;
    const Patches *p = &job->plan->patches;
    i64 group = next_digit(&index, c->groups), patch = next_digit(&index, p->count);
    i64 inputs = c->channels * p->in.pixels * WIDTH, outputs = c->filters * p->out.pixels * WIDTH;
    i64 depth = c->channels * p->tap_count;
    float *in = worker_scratch(job->scratch + job->plan->shared_scratch, worker, inputs + outputs);
    return (Work){job, p, group, patch, index * WIDTH, c->filters, depth,
                  job->w + group * c->filters * depth, in, in + inputs};
}

/* The sizes of the gradients' tiles. With WebAssembly's few registers (see gemm.h) they are
 * smaller, and dw takes a pass for each vector of a pixel. */
#ifdef __wasm__
enum { DX_TAPS = 5, DW_FILTERS = 2, DW_TAPS = 4, PASS = LANES };
#elif LEVEL == 2
enum { DX_TAPS = TILE_ROWS, DW_FILTERS = 6, DW_TAPS = 4, PASS = WIDTH };
#else
enum { DX_TAPS = TILE_ROWS, DW_FILTERS = 3, DW_TAPS = 3, PASS = WIDTH };
#endif

enum Operand { X, Y };
enum Way { LOAD, STORE };
static void move(const Work *w, enum Way way, enum Operand operand) {
    const Conv *c = &w->job->plan->conv;
    const Side *side = operand == X ? &w->p->in : &w->p->out;
    i64 channels = operand == X ? c->channels : c->filters;
    i64 stride = c->groups * channels * side->plane;
    Planes planes = {operand == X ? w->job->x : w->job->y, stride, c->batch - w->image,
                     w->job->epilogue};
    planes.at += w->image * stride + w->group * channels * side->plane;
    float *pixels = operand == X ? w->in : w->out;
    for (i64 i = 0; i < channels; i++, planes.at += side->plane, pixels += side->pixels * WIDTH)
        if (way == LOAD) load_patch(w->p, side, w->patch, planes, 0, pixels, WIDTH);
        else store_patch(w->p, side, w->patch, planes, pixels, WIDTH);
}

INLINE void forward_rows(int rows, const Work *w, i64 filter) {
    const i64 *row_at = w->job->plan->rows, pixels = w->p->out.pixels, depth = w->depth;
    const float *weights[TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++)
        weights[r] = w->w + MIN(filter + r, w->filters - 1) * depth;
    for (i64 pixel = 0; pixel < pixels; pixel++) {
        const float *window = w->in + w->p->corners[pixel] * WIDTH;
        Tile sum;
        clear_tile(sum);
        for (i64 k = 0; k < depth; k++) add_to_tile(sum, rows, 2, weights, k, window + row_at[k]);
        UNROLL for (int r = 0; r < rows; r++) {
            float *to = w->out + (MIN(filter + r, w->filters - 1) * pixels + pixel) * WIDTH;
            AT(to) = sum[r][0], AT(to + LANES) = sum[r][1];
        }
    }
}

static void forward_task(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    move(&w, LOAD, X);
    i64 filter = 0;
    for (; w.filters - filter > 4 && w.filters - filter != 8; filter += 6)
        for (int r = 0; r < 6; r += LOOP_ROWS) forward_rows(LOOP_ROWS, &w, filter + r);
    for (; filter < w.filters; filter += 4) forward_rows(4, &w, filter);
    move(&w, STORE, Y);
}

/* A tile has some taps of a window, summed over the filters. They are added to where they met. */
static void data_grad_task(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    const i64 pixels = w.p->out.pixels, depth = w.depth, filters = w.filters;
    move(&w, LOAD, Y);
    memset(w.in, 0, (w.out - w.in) * sizeof(float));
    for (i64 pixel = 0; pixel < pixels; pixel++) {
        for (i64 k = 0; k < depth; k += DX_TAPS) {
            const i64 *row_at = w.job->plan->rows + k, rows = depth - k;
            const float *weights[TILE_ROWS];
            UNROLL for (int r = 0; r < DX_TAPS; r++) weights[r] = w.w + MIN(k + r, depth - 1);
            Tile sum;
            clear_tile(sum);
            for (i64 f = 0; f < filters; f++)
                add_to_tile(sum, DX_TAPS, 2, weights, f * depth,
                            w.out + (f * pixels + pixel) * WIDTH);
            float *window = w.in + w.p->corners[pixel] * WIDTH;
            UNROLL for (int r = 0; r < DX_TAPS; r++) {
                if (r >= rows) break;
                float *to = window + row_at[r];
                AT(to) += sum[r][0], AT(to + LANES) += sum[r][1];
            }
        }
    }
    move(&w, STORE, X);
}

/* Each task writes its own sum for dw. A tile is some filters by some taps, over all pixels. */
static void weight_grad_task(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    const i64 pixels = w.p->out.pixels, *corners = w.p->corners;
    float *dw = w.job->scratch + index * w.filters * w.depth;
    move(&w, LOAD, X);
    move(&w, LOAD, Y);
    for (i64 f = 0; f < w.filters; f += DW_FILTERS)
        for (i64 k = 0; k < w.depth; k += DW_TAPS) {
            const float *dy[DW_FILTERS], *x[DW_TAPS];
            UNROLL for (int r = 0; r < DW_FILTERS; r++)
                dy[r] = w.out + MIN(f + r, w.filters - 1) * pixels * WIDTH;
            UNROLL for (int s = 0; s < DW_TAPS; s++)
                x[s] = w.in + w.job->plan->rows[MIN(k + s, w.depth - 1)];
            vec sum[DW_FILTERS][DW_TAPS] = {0};
            for (int first = 0; first < WIDTH; first += PASS)
                for (i64 pixel = 0; pixel < pixels; pixel++)
                    UNROLL for (int lane = 0; lane < PASS; lane += LANES)
                        UNROLL for (int s = 0; s < DW_TAPS; s++) {
                            vec met = AT(x[s] + corners[pixel] * WIDTH + first + lane);
                            UNROLL for (int r = 0; r < DW_FILTERS; r++)
                                sum[r][s] += AT(dy[r] + pixel * WIDTH + first + lane) * met;
                        }
            UNROLL for (int r = 0; r < DW_FILTERS; r++)
                UNROLL for (int s = 0; s < DW_TAPS; s++)
                    if (f + r < w.filters && k + s < w.depth)
                        dw[(f + r) * w.depth + k + s] = horizontal_sum(sum[r][s]);
        }
}

/* Gives the number of tasks for each group. */
static i64 run(Task task, const i64 *params, char *x, char *w, char *y, char *scratch,
               const Epilogue *epilogue) {
    const Plan *plan = (const Plan *)params;
    const Conv *c = &plan->conv;
    i64 parts = ceil_div(c->batch, WIDTH) * plan->patches.count;
    parallel_items(parts * c->groups, c->channels * c->filters * patch_cycles(&plan->patches), task,
                   &(Job){plan, (float *)x, (float *)w, (float *)y, (float *)scratch, epilogue});
    return parts;
}

KERNEL_WITH_EPILOGUE(lanes_conv) {
    run(forward_task, params, operands[0], operands[1], operands[2], operands[3], epilogue);
    return DONE;
}

/* In the gradients, a window beyond the edge has zero for dy, which only finite numbers ignore. */
KERNEL(lanes_conv_data_grad) {
    if (!all_finite((float *)operands[1], weight_count((const Conv *)params)))
        return im2col_data_grad(operands, params);
    run(data_grad_task, params, operands[2], operands[1], operands[0], operands[3], 0);
    return DONE;
}

KERNEL(lanes_conv_weight_grad) {
    i64 parts =
        run(weight_grad_task, params, operands[0], operands[2], operands[1], operands[3], 0);
    i64 size = weight_count((const Conv *)params);
    add_parts((float *)operands[3], parts, size, (float *)operands[2]);
    return all_finite((float *)operands[2], size) ? DONE : im2col_weight_grad(operands, params);
}
