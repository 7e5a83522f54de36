/* dw = Gt [the sum over tiles of (A dy At) * (Bt x B)] G. A task sums some filters and channels of
 * it over one part of the blocks. Until the last block, its sums have a filter in each lane. */
#include "winograd.h"

typedef struct {
    Span filters, channels;
    Points x, dy, sums;
    i64 tiles;
    int first, last; /* is this block the task's first, or its last? */
} Work;

/* One panel of the task's filters by one of its channels, both counted from the task's own. */
static void add_panel(const Job *job, const Work *w, i64 filter, i64 channel, vec *taps) {
    const i64 filters = MIN(TILE_COLUMNS, w->filters.count - filter);
    const i64 channels = MIN(TILE_COLUMNS, w->channels.count - channel);
    const i64 stride = job->weights.out_stride;
    float *dw = weights_at(job, w->filters.start + filter, w->channels.start + channel);
    Product sums = {w->sums.at, TILE_COLUMNS, channels, round_up(filters, LANES), 0};
    Matrix x = {channel_of(w->x, channel), 1, TILE_COLUMNS};
    Panels dy = {channel_of(w->dy, filter), TILE_COLUMNS, 0};
    for (i64 point = 0; point < POINTS; point++) {
        if (w->last && point < filters) prefetch(dw + point * stride, 9 * channels);
        multiply_panels(&sums, &x, &dy, w->tiles);
        sums.at += w->sums.plane, x.at += w->x.plane, dy.at += w->dy.plane;
    }

    vec zeros = {0};
    for (i64 f = 0; f < filters; f += LANES, taps += 9 * TILE_COLUMNS) {
        for (i64 c = 0; c < channels; c++) {
            vec new[9];
            transform(TO_WEIGHT_GRAD, points_at(w->sums.at + c * TILE_COLUMNS + f, w->sums.plane),
                      (Square){(float *)new, 3 * LANES, LANES});
            zeros += 0 * (new[0] + new[2] + new[6] + new[8]);
            UNROLL for (int tap = 0; tap < 9; tap++) {
                if (!w->first) new[tap] += taps[9 * c + tap];
                taps[9 * c + tap] = new[tap];
            }
        }
        if (w->last)
            from_lanes((float *)taps, LANES, 9 * channels, dw + f * stride, stride, filters - f);
    }
    note_non_finite(zeros, job->unfit);
}

static void sum_part(const void *untyped, i64 index, int worker) {
    Job job = *(const Job *)untyped;
    const Winograd *plan = job.plan;
    Work w = {.channels = next_span(&index, job.in.channels, plan->chunk)};
    w.filters = next_span(&index, job.out.channels, plan->task_outputs);
    const Span blocks = nth_share(index, plan->parts, plan->blocks);
    job.weights.at += index * weight_count(&plan->conv);
    w.x = make_points(scratch_of(&job, worker), plan->block_tiles, TILE_COLUMNS);
    w.dy = make_points(end_of(w.x, plan->chunk), plan->block_tiles, TILE_COLUMNS);
    w.sums = make_points(end_of(w.dy, plan->task_outputs), TILE_COLUMNS, TILE_COLUMNS);

    for (i64 block = 0; block < blocks.count && !*job.unfit; block++) {
        const Span strips = block_at(&job, blocks.start + block);
        if (job.uneven) {
            Images padded = job.out;
            padded.top = padded.left = 1;
            if (w.filters.start == 0) note_uneven(&job, job.in, strips, w.x.at);
            if (w.channels.start == 0) note_uneven(&job, padded, strips, w.x.at);
            if (*job.uneven) return;
        }
        w.first = block == 0, w.last = block == blocks.count - 1;
        w.tiles = transform_block(OF_INPUT, &job, strips, w.channels, w.x);
        transform_block(OF_GRADIENT, &job, strips, w.filters, w.dy);
        vec *taps = (vec *)end_of(w.sums, 1);
        for (i64 f = 0; f < w.filters.count; f += TILE_COLUMNS)
            for (i64 c = 0; c < w.channels.count; c += TILE_COLUMNS) {
                add_panel(&job, &w, f, c, taps);
                if (blocks.count > 1) taps += 2 * 9 * TILE_COLUMNS;
            }
    }
}

/* The tasks stop at the first sign of outliers. If a search finds none, they start again. */
KERNEL(winograd_conv_weight_grad) {
    const Winograd *plan = (const Winograd *)params;
    const Conv *c = &plan->conv;
    float *dw = (float *)operands[2], *scratch = (float *)operands[3];
    atomic_int uneven = 0, unfit = 0;
    Job job = {plan, x_images(c, operands[0], c->before[1], c->before[2]),
               y_images(c, operands[1], 0, 0), {plan->parts > 1 ? scratch : dw, 9, 9 * c->channels},
               scratch, .uneven = &uneven, &unfit};
    i64 tasks = ceil_div(c->channels, plan->chunk) * ceil_div(c->filters, plan->task_outputs);
    parallel_for(plan->parts * tasks, sum_part, &job);
    if (uneven && !unfit) {
        unfit = has_outliers(c->batch, job.in, job.out, workspace(&job)) ||
                has_outliers(c->batch, y_images(c, operands[1], 1, 1), job.out, workspace(&job));
        job.uneven = 0;
        parallel_for(plan->parts * tasks, sum_part, &job);
    }
    if (unfit) return im2col_weight_grad(operands, params);
    if (plan->parts > 1) add_parts(scratch, plan->parts, weight_count(c), dw);
    return DONE;
}
