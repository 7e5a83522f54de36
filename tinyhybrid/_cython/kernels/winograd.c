/* The result of a Winograd convolution, and the gradient of its input. A task has one block of
 * tiles, and makes some panels of output channels for it. */
#include "winograd.h"

#include "winograd_fly.h"

/* A huge weight would drown the windows in which it meets only zeros, or the padding. */
static int one_tap_dwarfs_another(vec peaks[9]) {
    float low = INFINITY, high = 0;
    for (int tap = 0; tap < 9; tap++) {
        REDUCE_LANES(peaks[tap], at_least);
        if (peaks[tap][0] > 0) low = MIN(low, peaks[tap][0]), high = MAX(high, peaks[tap][0]);
    }
    return high > MOST_IN_WINDOW * low;
}

/* One panel of output channels, for one chunk of input channels. */
static void transform_weights(const Job *job, i64 panel, Span chunk, Points to) {
    enum { TOGETHER = TILE_COLUMNS }; /* a square of channels lies alike either way round */
    const Weights w = job->weights;
    _Alignas(64) vec taps[2][TOGETHER * 9], peaks[9] = {0};
    for (i64 c = 0; c < chunk.count; c += TOGETHER) {
        i64 count = MIN(TOGETHER, chunk.count - c);
        i64 joined = w.in_stride == 9 ? count : 1; /* then their taps lie in one row */
        for (i64 i = 0; i < count; i += joined)
            for (i64 half = 0, o = panel; half < 2; half++, o += LANES)
                to_lanes(weights_at(job, o, chunk.start + c + i), w.out_stride,
                         job->out.channels - o, 9 * joined, (float *)&taps[half][9 * i], LANES);
        for (i64 i = 0; i < 9 * count; i += 9)
            UNROLL for (int tap = 0; tap < 9; tap++) {
                vec larger = at_least(vec_abs(taps[0][i + tap]), vec_abs(taps[1][i + tap]));
                peaks[tap] = at_least(peaks[tap], larger);
            }
        i64 first = w.flipped ? 8 : 0, step = w.flipped ? -LANES : LANES;
        const float *next = weights_at(job, panel, chunk.start + c + TOGETHER);
        for (i64 i = 0; i < count; i++) {
            prefetch(next + i * MAX(w.in_stride, w.out_stride), 9 * TOGETHER + 1);
            for (i64 half = 0; half < 2; half++)
                transform(OF_WEIGHT, (Square){(float *)&taps[half][9 * i + first], 3 * step, step},
                          points_at(to.at + (c + i) * TILE_COLUMNS + half * LANES, to.plane));
        }
    }
    if (one_tap_dwarfs_another(peaks)) *job->unfit = 1;
}

static void multiply_panel(const Job *job, i64 panel, i64 tiles, Points inputs, Points sums) {
    const Points weights = make_points(end_of(sums, 1), inputs.width, TILE_COLUMNS);
    const i64 columns = round_up(MIN(TILE_COLUMNS, job->out.channels - panel), LANES);
    for (i64 c = 0; c < job->in.channels; c += inputs.width) {
        Span chunk = {c, MIN(inputs.width, job->in.channels - c)};
        transform_weights(job, panel, chunk, weights);
        Product y = {sums.at, TILE_COLUMNS, tiles, columns, c > 0};
        Matrix x = {channel_of(inputs, c), inputs.width, 1};
        Panels w = {weights.at, TILE_COLUMNS, 0};
        for (i64 point = 0; point < POINTS; point++) {
            multiply_panels(&y, &x, &w, chunk.count);
            y.at += sums.plane, x.at += inputs.plane, w.at += weights.plane;
        }
    }
}

/* With very few tiles, writing the transformed weights out and reading them back would take longer
 * than the products. So the second half of their transform is done in registers, on the way. */
static void multiply_panel_on_the_fly(const Job *job, i64 panel, i64 tiles, Points inputs,
                                      Points sums) {
    const i64 stride = job->weights.out_stride;
    _Alignas(64) vec taps[FLY_CHANNELS * 9], peaks[9] = {0};
    for (i64 o = panel; o < MIN(panel + TILE_COLUMNS, job->out.channels); o += LANES)
        for (i64 c = 0; c < job->in.channels; c += FLY_CHANNELS) {
            i64 count = MIN(FLY_CHANNELS, job->in.channels - c);
            to_lanes(weights_at(job, o, c), stride, job->out.channels - o, 9 * count,
                     (float *)taps, LANES);
            for (i64 i = 0; i < 9 * count; i += 9)
                UNROLL for (int tap = 0; tap < 9; tap++)
                    peaks[tap] = at_least(peaks[tap], vec_abs(taps[i + tap]));
            const float *next = c + count < job->in.channels ? weights_at(job, o, c + count)
                                                             : weights_at(job, o + LANES, 0);
            multiply_on_the_fly(&(Fly){taps, channel_of(inputs, c), sums.at + o - panel,
                                       inputs.plane, sums.plane, tiles, count, c > 0, next,
                                       stride});
        }
    if (one_tap_dwarfs_another(peaks)) *job->unfit = 1;
}

static void convolve_block(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Winograd *plan = job->plan;
    const Span outputs = next_span(&index, job->out.channels, plan->task_outputs);
    const Span strips = block_at(job, index);
    const Points inputs = make_points(scratch_of(job, worker), plan->block_tiles, plan->chunk);
    const Points sums =
        make_points(end_of(inputs, job->in.channels), plan->block_tiles, TILE_COLUMNS);
    if (outputs.start == 0) note_uneven(job, job->in, strips, sums.at);
    struct Held *held = job->held + worker;
    if (!held->tiles || held->block != index) {
        Span channels = {0, job->in.channels};
        *held = (struct Held){index, transform_block(OF_INPUT, job, strips, channels, inputs)};
    }
    const i64 tiles = held->tiles;
    for (i64 panel = outputs.start; panel < outputs.start + outputs.count; panel += TILE_COLUMNS) {
        if (plan->on_the_fly) multiply_panel_on_the_fly(job, panel, tiles, inputs, sums);
        else multiply_panel(job, panel, tiles, inputs, sums);
        store_block(job, strips, panel, sums);
    }
}

/* Returns whether the result can be trusted. */
static int convolve(const Winograd *plan, Images in, Images out, Weights weights, char *scratch,
                    const Epilogue *epilogue) {
    atomic_int uneven = 0, unfit = 0;
    struct Held held[thread_count()];
    memset(held, 0, sizeof held);
    const Job job = {plan, in, out, weights, (float *)scratch, epilogue, &uneven, &unfit, held};
    parallel_for(plan->blocks * ceil_div(out.channels, plan->task_outputs), convolve_block, &job);
    if (unfit || !uneven) return !unfit;
    return repair_drowned(plan->conv.batch, in, out, weights, epilogue, workspace(&job));
}

KERNEL_WITH_EPILOGUE(winograd_conv) {
    const Conv *c = (const Conv *)params;
    Images x = x_images(c, operands[0], c->before[1], c->before[2]);
    Images y = y_images(c, operands[2], 0, 0);
    Weights w = {(float *)operands[1], 9, 9 * c->channels};
    if (convolve((const Winograd *)params, x, y, w, operands[3], epilogue)) return DONE;
    return im2col_conv(operands, params, epilogue);
}

/* dx is the convolution of dy with the weights flipped. */
KERNEL(winograd_conv_data_grad) {
    const Conv *c = (const Conv *)params;
    Images dy = y_images(c, operands[0], 2 - c->before[1], 2 - c->before[2]);
    Images dx = x_images(c, operands[2], 0, 0);
    Weights w = {(float *)operands[1], 9 * c->channels, 9, .flipped = 1};
    if (convolve((const Winograd *)params, dy, dx, w, operands[3], 0)) return DONE;
    return im2col_data_grad(operands, params);
}
