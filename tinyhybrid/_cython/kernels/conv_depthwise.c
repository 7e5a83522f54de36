/* Convolution in which each channel has one filter of its own, with a different channel in each
 * lane (see patches.h). The weights are then vectors too. */
#include "conv.h"
#include "patches.h"

typedef struct {
    Conv conv;
    Patches patches;
    i64 task_images, shared_scratch;
    i64 flipped; /* the patches describe the data gradient as a convolution of dy */
} Plan;
typedef struct { const Plan *plan; float *x, *w, *y, *scratch; const Epilogue *epilogue; } Job;

/* A task has one patch of LANES channels, in a few images one after the other. */
typedef struct {
    const Job *job;
    Patches p;
    Span channels, images;
    i64 part, patch;
    vec *taps, *in, *out;
} Work;

INLINE Work work_of(const Job *job, i64 index, int worker) {
    const Plan *plan = job->plan;
    Work w = {job, plan->patches, next_span(&index, plan->conv.groups, LANES)};
    w.part = index, w.patch = next_digit(&index, w.p.count);
    w.images = next_span(&index, plan->conv.batch, plan->task_images);
    i64 vectors = w.p.tap_count + w.p.in.pixels + w.p.out.pixels;
    w.taps = (vec *)worker_scratch(job->scratch + plan->shared_scratch, worker, LANES * vectors);
    w.in = w.taps + w.p.tap_count, w.out = w.in + w.p.in.pixels;
    return w;
}

INLINE Planes planes_of(const Work *w, float *array, const Side *side, i64 image) {
    i64 first = (w->images.start + image) * w->job->plan->conv.groups + w->channels.start;
    return (Planes){array + first * side->plane, side->plane, w->channels.count, w->job->epilogue};
}

INLINE void load(const Work *w, float *array, const Side *side, i64 image, vec *to) {
    Planes planes = planes_of(w, array, side, image);
    load_patch(&w->job->plan->patches, side, w->patch, planes, 0, (float *)to, LANES);
}

INLINE void store(const Work *w, float *array, const Side *side, i64 image, const vec *from) {
    Planes planes = planes_of(w, array, side, image);
    store_patch(&w->job->plan->patches, side, w->patch, planes, (float *)from, LANES);
}

INLINE void load_taps(const Work *w) {
    i64 taps = w->p.tap_count;
    const float *weights = w->job->w + w->channels.start * taps;
    to_lanes(weights, taps, w->channels.count, taps, (float *)w->taps, LANES);
}

enum { TOGETHER = 8 }; /* sums in flight, since each addition takes several cycles */

static void forward_task(const void *job, i64 index, int worker) {
    const Work w = work_of(job, index, worker);
    const Patches *p = &w.job->plan->patches;
    i64 last = w.p.out.pixels - 1;
    load_taps(&w);
    for (i64 image = 0; image < w.images.count; image++) {
        load(&w, w.job->x, &p->in, image, w.in);
        for (i64 pixel = 0; pixel <= last; pixel += TOGETHER) {
            const vec *window[TOGETHER];
            UNROLL for (int i = 0; i < TOGETHER; i++)
                window[i] = w.in + w.p.corners[MIN(pixel + i, last)];
            vec sum[TOGETHER] = {0};
            for (i64 t = 0; t < w.p.tap_count; t++)
                UNROLL for (int i = 0; i < TOGETHER; i++)
                    sum[i] += w.taps[t] * window[i][w.p.taps[t]];
            UNROLL for (int i = 0; i < TOGETHER; i++) w.out[MIN(pixel + i, last)] = sum[i];
        }
        store(&w, w.job->y, &p->out, image, w.out);
    }
}

/* Add the shares of `count` neighbouring pixels of dy to all that their windows met. */
enum { SPREAD = 8 };
INLINE void spread(int count, const Work *w, i64 first) {
    vec dy[SPREAD], *window[SPREAD];
    UNROLL for (int i = 0; i < count; i++)
        dy[i] = w->out[first + i], window[i] = w->in + w->p.corners[first + i];
    const i64 *taps = w->p.taps, tap_count = w->p.tap_count;
    const vec *weights = w->taps;
    for (i64 t = 0; t < tap_count; t++) {
        vec weight = weights[t];
        i64 at = taps[t];
        UNROLL for (int i = 0; i < count; i++) window[i][at] += weight * dy[i];
    }
}

static void data_grad_task(const void *job, i64 index, int worker) {
    const Work w = work_of(job, index, worker);
    const Patches *p = &w.job->plan->patches;
    load_taps(&w);
    for (i64 image = 0; image < w.images.count; image++) {
        load(&w, w.job->y, &p->out, image, w.out);
        memset(w.in, 0, w.p.in.pixels * sizeof(vec));
        i64 pixel = 0;
        for (; pixel + SPREAD <= w.p.out.pixels; pixel += SPREAD) spread(SPREAD, &w, pixel);
        for (; pixel < w.p.out.pixels; pixel++) spread(1, &w, pixel);
        store(&w, w.job->x, &p->in, image, w.in);
    }
}

/* Each task writes its own sum for dw. */
static void weight_grad_task(const void *job, i64 index, int worker) {
    enum { TAPS = 9 };
    const Work w = work_of(job, index, worker);
    const Patches *p = &w.job->plan->patches;
    i64 taps = w.p.tap_count;
    memset(w.taps, 0, taps * sizeof(vec));
    for (i64 image = 0; image < w.images.count; image++) {
        load(&w, w.job->x, &p->in, image, w.in);
        load(&w, w.job->y, &p->out, image, w.out);
        for (i64 t = 0; t < taps; t += TAPS) {
            const vec *met[TAPS];
            UNROLL for (int i = 0; i < TAPS; i++) met[i] = w.in + w.p.taps[MIN(t + i, taps - 1)];
            vec sum[TAPS] = {0};
            for (i64 pixel = 0; pixel < w.p.out.pixels; pixel++)
                UNROLL for (int i = 0; i < TAPS; i++)
                    sum[i] += w.out[pixel] * met[i][w.p.corners[pixel]];
            UNROLL for (int i = 0; i < TAPS; i++)
                if (t + i < taps) w.taps[t + i] += sum[i];
        }
    }
    float *dw = w.job->scratch + (w.part * w.job->plan->conv.groups + w.channels.start) * taps;
    from_lanes((float *)w.taps, LANES, taps, dw, taps, w.channels.count);
}

/* Gives the number of tasks for each channel. */
static i64 run(Task task, const i64 *params, char *x, char *w, char *y, char *scratch,
               const Epilogue *epilogue) {
    const Plan *plan = (const Plan *)params;
    i64 parts = ceil_div(plan->conv.batch, plan->task_images) * plan->patches.count;
    i64 cycles = plan->task_images * patch_cycles(&plan->patches);
    Job job = {plan, (float *)x, (float *)w, (float *)y, (float *)scratch, epilogue};
    parallel_items(parts * ceil_div(plan->conv.groups, LANES), cycles, task, &job);
    return parts;
}

KERNEL_WITH_EPILOGUE(depthwise_conv) {
    run(forward_task, params, operands[0], operands[1], operands[2], operands[3], epilogue);
    return DONE;
}

/* In the gradients, a window beyond the edge has zero for dy, which only finite numbers ignore. */
KERNEL(depthwise_conv_data_grad) {
    if (!all_finite((float *)operands[1], weight_count((const Conv *)params)))
        return im2col_data_grad(operands, params);
    if (((const Plan *)params)->flipped) return depthwise_conv_kernel(operands, params);
    run(data_grad_task, params, operands[2], operands[1], operands[0], operands[3], 0);
    return DONE;
}

KERNEL(depthwise_conv_weight_grad) {
    i64 parts =
        run(weight_grad_task, params, operands[0], operands[2], operands[1], operands[3], 0);
    i64 size = weight_count((const Conv *)params);
    add_parts((float *)operands[3], parts, size, (float *)operands[2]);
    return all_finite((float *)operands[2], size) ? DONE : im2col_weight_grad(operands, params);
}
