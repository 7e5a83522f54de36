/* The gradients of a convolution with few filters, with a different channel in each lane (see
 * patches.h). im2col of a large window would take far longer than so few products. */
#include "conv.h"
#include "patches.h"

typedef struct { Conv conv; Patches patches; i64 task_pieces, shared_scratch; } Plan;
typedef struct { const Plan *plan; float *x, *w, *y, *scratch; } Job;

enum { FILTERS = 4, TAPS = 3 }; /* a tile of weights, or of their gradients, in registers */
enum { PIXELS = 64 };           /* whose windows stay in the first-level cache together */

/* A task has LANES channels of one group, in some pieces. A piece is one patch of one image. */
typedef struct {
    const Job *job;
    const Patches *p;
    Span channels, pieces;
    i64 group, part, width; /* width: the filters, in whole vectors */
    vec *taps, *in;         /* [filter][tap] and [pixel] */
    float *out;             /* [pixel][filter] */
} Work;

INLINE Work work_of(const Job *job, i64 index, int worker) {
    const Plan *plan = job->plan;
    const Conv *c = &plan->conv;
    Work w = {job, &plan->patches, next_span(&index, c->channels, LANES)};
    w.group = next_digit(&index, c->groups), w.part = index, w.width = round_up(c->filters, LANES);
    w.pieces = next_span(&index, c->batch * w.p->count, plan->task_pieces);
    i64 taps = w.width * w.p->tap_count, outputs = w.p->out.pixels * w.width / LANES;
    w.taps = (vec *)worker_scratch(job->scratch + plan->shared_scratch, worker,
                                   LANES * (taps + w.p->in.pixels + outputs));
    w.in = w.taps + taps, w.out = (float *)(w.in + w.p->in.pixels);
    memset(w.taps, 0, taps * sizeof(vec));
    return w;
}

INLINE Planes x_planes(const Work *w, i64 piece) {
    const Conv *c = &w->job->plan->conv;
    i64 first = (piece / w->p->count * c->groups + w->group) * c->channels + w->channels.start;
    return (Planes){w->job->x + first * w->p->in.plane, w->p->in.plane, w->channels.count};
}

INLINE void load_dy(const Work *w, i64 piece) {
    const Conv *c = &w->job->plan->conv;
    i64 first = (piece / w->p->count * c->groups + w->group) * c->filters;
    Planes planes = {w->job->y + first * w->p->out.plane, w->p->out.plane, c->filters};
    load_patch(w->p, &w->p->out, piece % w->p->count, planes, 0, w->out, w->width);
}

/* Where the task's channels of one filter start, among the weights. */
INLINE i64 filter_at(const Work *w, i64 filter) {
    const Conv *c = &w->job->plan->conv;
    return ((w->group * c->filters + filter) * c->channels + w->channels.start) * w->p->tap_count;
}

/* The taps of a tile lie `apart`, so that one pixel seldom waits for the sums of the last. */
INLINE void spread(int taps, const Work *w, i64 filter, i64 tap, i64 apart, Span pixels) {
    vec weight[TAPS][FILTERS], *met[TAPS];
    UNROLL for (int t = 0; t < taps; t++, tap += apart) {
        met[t] = w->in + w->p->taps[tap];
        UNROLL for (int f = 0; f < FILTERS; f++)
            weight[t][f] = w->taps[(filter + f) * w->p->tap_count + tap];
    }
    const float *dy = w->out + pixels.start * w->width + filter;
    const i64 *corner = w->p->corners + pixels.start, *end = corner + pixels.count;
    const i64 width = w->width;
    for (; corner < end; corner++, dy += width) {
        i64 at = *corner;
        vec sum[TAPS];
        UNROLL for (int t = 0; t < taps; t++) sum[t] = met[t][at];
        UNROLL for (int f = 0; f < FILTERS; f++)
            UNROLL for (int t = 0; t < taps; t++) sum[t] += dy[f] * weight[t][f];
        UNROLL for (int t = 0; t < taps; t++) met[t][at] = sum[t];
    }
}

static void data_grad_task(const void *job, i64 index, int worker) {
    const Work w = work_of(job, index, worker);
    const i64 filters = w.job->plan->conv.filters, taps = w.p->tap_count, apart = taps / TAPS;
    for (i64 f = 0; f < filters; f++)
        to_lanes(w.job->w + filter_at(&w, f), taps, w.channels.count, taps,
                 (float *)(w.taps + f * taps), LANES);
    for (i64 piece = w.pieces.start; piece < w.pieces.start + w.pieces.count; piece++) {
        load_dy(&w, piece);
        memset(w.in, 0, w.p->in.pixels * sizeof(vec));
        for (i64 first = 0; first < w.p->out.pixels; first += PIXELS) {
            Span pixels = {first, MIN(PIXELS, w.p->out.pixels - first)};
            for (i64 f = 0; f < filters; f += FILTERS) {
                for (i64 t = 0; t < apart; t++) spread(TAPS, &w, f, t, apart, pixels);
                for (i64 t = TAPS * apart; t < taps; t++) spread(1, &w, f, t, 0, pixels);
            }
        }
        store_patch(w.p, &w.p->in, piece % w.p->count, x_planes(&w, piece), (float *)w.in, LANES);
    }
}

INLINE void collect(int taps, const Work *w, i64 filter, i64 tap) {
    const vec *met[TAPS];
    vec sum[TAPS][FILTERS] = {0};
    UNROLL for (int t = 0; t < taps; t++) met[t] = w->in + w->p->taps[tap + t];
    const float *dy = w->out + filter;
    const i64 *corner = w->p->corners, *end = corner + w->p->out.pixels, width = w->width;
    for (; corner < end; corner++, dy += width)
        UNROLL for (int f = 0; f < FILTERS; f++)
            UNROLL for (int t = 0; t < taps; t++) sum[t][f] += dy[f] * met[t][*corner];
    UNROLL for (int t = 0; t < taps; t++)
        UNROLL for (int f = 0; f < FILTERS; f++)
            w->taps[(filter + f) * w->p->tap_count + tap + t] += sum[t][f];
}

/* Each part has its own sum for dw. */
static void weight_grad_task(const void *job, i64 index, int worker) {
    const Work w = work_of(job, index, worker);
    const Conv *c = &w.job->plan->conv;
    const i64 taps = w.p->tap_count;
    for (i64 piece = w.pieces.start; piece < w.pieces.start + w.pieces.count; piece++) {
        load_dy(&w, piece);
        load_patch(w.p, &w.p->in, piece % w.p->count, x_planes(&w, piece), 0, (float *)w.in, LANES);
        for (i64 f = 0; f < c->filters; f += FILTERS) {
            i64 t = 0;
            for (; t + TAPS <= taps; t += TAPS) collect(TAPS, &w, f, t);
            for (; t < taps; t++) collect(1, &w, f, t);
        }
    }
    float *dw = w.job->w + w.part * weight_count(c);
    for (i64 f = 0; f < c->filters; f++)
        from_lanes((float *)(w.taps + f * taps), LANES, taps, dw + filter_at(&w, f), taps,
                   w.channels.count);
}

INLINE i64 parts_of(const Plan *plan) {
    return ceil_div(plan->conv.batch * plan->patches.count, plan->task_pieces);
}

static void run(Task task, const Plan *plan, char *x, char *w, char *y, char *scratch) {
    const Conv *c = &plan->conv;
    parallel_items(parts_of(plan) * c->groups * ceil_div(c->channels, LANES),
                   plan->task_pieces * c->filters * patch_cycles(&plan->patches), task,
                   &(Job){plan, (float *)x, (float *)w, (float *)y, (float *)scratch});
}

/* A window beyond the edge has zero for dy, which only finite numbers ignore. */
KERNEL(channels_conv_data_grad) {
    const Plan *plan = (const Plan *)params;
    if (!all_finite((float *)operands[1], weight_count(&plan->conv)))
        return im2col_data_grad(operands, params);
    run(data_grad_task, plan, operands[2], operands[1], operands[0], operands[3]);
    return DONE;
}

KERNEL(channels_conv_weight_grad) {
    const Plan *plan = (const Plan *)params;
    i64 parts = parts_of(plan), size = weight_count(&plan->conv);
    run(weight_grad_task, plan, operands[0], operands[parts > 1 ? 3 : 2], operands[1], operands[3]);
    if (parts > 1) add_parts((float *)operands[3], parts, size, (float *)operands[2]);
    return all_finite((float *)operands[2], size) ? DONE : im2col_weight_grad(operands, params);
}
