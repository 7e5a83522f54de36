/* 3 x 3 convolution with stride 1, by Winograd's method (see winograd_transforms.h). Between the
 * transforms, which have a channel in each lane, it is 36 matrix products of tiles by channels. */
#include "conv.h"
#include "winograd_fly.h"
#include "winograd_outliers.h"
#include "winograd_transforms.h"

/* Made by `_cpu/conv_algorithms.py`. Sizes are in floats. */
typedef struct {
    Conv conv;
    i64 block;         /* tiles that are transformed together */
    i64 chunk;         /* input channels that are multiplied together */
    i64 order;         /* what is transformed first */
    i64 shared_scratch, worker_scratch;
} Winograd;

enum Order { TILES_FIRST, WEIGHTS_FIRST, WEIGHTS_ON_THE_FLY };
enum { SKEW = 16 }; /* keeps the 36 planes out of each other's cache sets */
enum { RUN = 8, STRIP = 4 * RUN + 2 }; /* tiles that are transposed together, and their width */

/* Transformed tiles, as [channel / width][point][tile][channel % width]. */
typedef struct { float *at; i64 width, plane; } Points;

typedef struct {
    const Winograd *plan;
    Images in, out;
    i64 down, across, tiles; /* in an image, and in all */
    Weights weights;
    Span block; /* the tiles in the shared scratch */
    float *shared, *workers;
    atomic_int *unfit; /* set when the data turns out to need im2col */
} Job;

INLINE float *scratch_of(const Job *job, int worker) {
    return job->workers + worker * job->plan->worker_scratch;
}

INLINE Points make_points(float *at, i64 rows, i64 width) {
    return (Points){at, width, rows * width + SKEW};
}

INLINE float *channel_of(Points p, i64 channel) {
    return p.at + channel / p.width * POINTS * p.plane + channel % p.width;
}
INLINE float *end_of(Points p, i64 channels) { return channel_of(p, round_up(channels, p.width)); }

/* Up to RUN neighbours in one row of tiles. */
typedef struct { i64 image, y, x, count; } Run;
INLINE Run run_at(const Job *job, i64 tile, i64 most) {
    i64 column = next_digit(&tile, job->across), row = next_digit(&tile, job->down);
    return (Run){tile, 4 * row, 4 * column, MIN(MIN(RUN, most), job->across - column)};
}

INLINE void transform_tiles(enum Transform kind, const Job *job, Images from, Span tiles,
                            Span channels, Points to) {
    const i64 side = kind == OF_INPUT ? 6 : 4, plane = from.height * from.width;
    vec strip[6][STRIP];
    for (i64 done = 0; done < tiles.count;) {
        Run run = run_at(job, tiles.start + done, tiles.count - done);
        i64 y = run.y - from.top, x = run.x - from.left, length = 4 * run.count + side - 4;
        i64 top = MAX(y, 0), bottom = MIN(y + side, from.height);
        i64 left = MAX(x, 0), count = MIN(x + length, from.width) - left;
        for (int row = 0; row < side; row++) memset(strip[row], 0, length * sizeof(vec));

        for (i64 c = channels.start; c < channels.start + channels.count; c += LANES) {
            const float *image = from.at + (run.image * from.channels + c) * plane;
            for (i64 row = top; row < bottom && count > 0; row++)
                to_lanes(image + row * from.width + left, plane, from.channels - c, count,
                         (float *)&strip[row - y][left - x], LANES);
            float *points = channel_of(to, c) + done * to.width;
            for (i64 t = 0; t < run.count; t++)
                transform(kind, (Square){(float *)&strip[0][4 * t], STRIP * LANES, LANES},
                          points_at(points + t * to.width, to.plane));
        }
        done += run.count;
    }
}

static void transform_inputs(const Job *job, Span tiles, Span channels, Points to) {
    transform_tiles(OF_INPUT, job, job->in, tiles, channels, to);
}

INLINE float *weights_at(const Job *job, i64 out_channel, i64 in_channel) {
    const Weights w = job->weights;
    return w.at + out_channel * w.out_stride + in_channel * w.in_stride;
}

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
    vec taps[2][TOGETHER * 9], peaks[9] = {0};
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

static void store_outputs(const Job *job, Span tiles, i64 panel, Points from) {
    Images to = job->out;
    i64 plane = to.height * to.width;
    vec strip[4][STRIP], zeros = {0};
    for (i64 done = 0; done < tiles.count;) {
        Run run = run_at(job, tiles.start + done, tiles.count - done);
        for (i64 o = panel; o < MIN(panel + TILE_COLUMNS, to.channels); o += LANES) {
            for (i64 t = 0; t < run.count; t++) {
                float *points = from.at + (done + t) * from.width + o - panel;
                transform(TO_OUTPUT, points_at(points, from.plane),
                          (Square){(float *)&strip[0][4 * t], STRIP * LANES, LANES});
                /* Every one of the 36 points has a share in a corner of the tile. */
                const vec *top = &strip[0][4 * t], *bottom = &strip[3][4 * t];
                zeros += 0 * (top[0] + top[3] + bottom[0] + bottom[3]);
            }
            float *corner = to.at + (run.image * to.channels + o) * plane;
            corner += run.y * to.width + run.x;
            for (i64 row = 0; row < MIN(4, to.height - run.y); row++)
                from_lanes((float *)strip[row], LANES, MIN(4 * run.count, to.width - run.x),
                           corner + row * to.width, plane, to.channels - o);
        }
        done += run.count;
    }
    note_non_finite(zeros, job->unfit);
}

/* Where a panel's chunk lies if all the weights are transformed. */
static Points shared_weights(const Job *job, i64 panel, i64 channel) {
    i64 chunk = job->plan->chunk;
    Points points = make_points(job->shared, chunk, TILE_COLUMNS);
    i64 index = panel / TILE_COLUMNS * ceil_div(job->in.channels, chunk) + channel / chunk;
    points.at += index * POINTS * points.plane;
    return points;
}

/* One panel of output channels for some tiles, whose `inputs` are transformed. */
static void make_panel(const Job *job, Span tiles, Points inputs, i64 panel, float *scratch) {
    const Winograd *plan = job->plan;
    Points sums = make_points(scratch, plan->block, TILE_COLUMNS);
    Points weights = make_points(end_of(sums, 1), plan->chunk, TILE_COLUMNS);
    i64 columns = round_up(MIN(TILE_COLUMNS, job->out.channels - panel), LANES);
    for (i64 c = 0; c < job->in.channels; c += plan->chunk) {
        Span chunk = {c, MIN(plan->chunk, job->in.channels - c)};
        if (plan->order == WEIGHTS_FIRST) weights = shared_weights(job, panel, c);
        else transform_weights(job, panel, chunk, weights);
        Product y = {sums.at, TILE_COLUMNS, tiles.count, columns, c > 0};
        Matrix x = {channel_of(inputs, c), inputs.width, 1};
        Panels w = {weights.at, TILE_COLUMNS, 0};
        for (i64 point = 0; point < POINTS; point++) {
            multiply_panels(&y, &x, &w, chunk.count);
            y.at += sums.plane, x.at += inputs.plane, w.at += weights.plane;
        }
    }
    store_outputs(job, tiles, panel, sums);
}

/* With many tiles: transform all the weights, then let each task take a block of tiles. */
static void weights_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    Span chunk = next_span(&index, job->in.channels, job->plan->chunk);
    i64 panel = index * TILE_COLUMNS;
    transform_weights(job, panel, chunk, shared_weights(job, panel, chunk.start));
}

static void block_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Winograd *plan = job->plan;
    Span tiles = next_span(&index, job->tiles, plan->block);
    Points inputs = make_points(scratch_of(job, worker), plan->block, plan->chunk);
    transform_inputs(job, tiles, (Span){0, job->in.channels}, inputs);
    for (i64 panel = 0; panel < job->out.channels; panel += TILE_COLUMNS)
        make_panel(job, tiles, inputs, panel, end_of(inputs, job->in.channels));
}

/* With few tiles: transform them all, then let each task take a panel of the weights. */
static void inputs_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    Span channels = next_span(&index, job->in.channels, 32);
    Points inputs = make_points(job->shared, job->plan->block, job->plan->chunk);
    transform_inputs(job, job->block, channels, inputs);
}

static void panel_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    make_panel(job, job->block, make_points(job->shared, job->plan->block, job->plan->chunk),
               index * TILE_COLUMNS, scratch_of(job, worker));
}

/* With very few tiles, writing the transformed weights out and reading them back would take longer
 * than the products. So the second half of their transform is done in registers, on the way. */
static void on_the_fly_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Points inputs = make_points(job->shared, job->plan->block, FLY_CHANNELS);
    const Points sums = make_points(scratch_of(job, worker), job->plan->block, TILE_COLUMNS);
    const i64 panel = index * TILE_COLUMNS, stride = job->weights.out_stride;
    vec taps[FLY_CHANNELS * 9], peaks[9] = {0};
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
                                       inputs.plane, sums.plane, job->tiles, count, c > 0,
                                       next, stride});
        }
    if (one_tap_dwarfs_another(peaks)) *job->unfit = 1;
    store_outputs(job, job->block, panel, sums);
}

static Job make_job(const Winograd *plan, Images in, Images out, char *weights, char *scratch,
                    atomic_int *unfit) {
    i64 down = ceil_div(out.height, 4), across = ceil_div(out.width, 4);
    i64 tiles = plan->conv.batch * down * across;
    return (Job){plan, in, out, down, across, tiles,
                 .weights = {(float *)weights, 9, 9 * in.channels},
                 .block = {0, tiles}, .shared = (float *)scratch,
                 .workers = (float *)scratch + plan->shared_scratch, .unfit = unfit};
}

INLINE Workspace workspace(const Job *job) {
    return (Workspace){job->workers, job->plan->worker_scratch};
}

/* Returns whether the result can be trusted. */
static int convolve(const Job *job) {
    i64 panels = ceil_div(job->out.channels, TILE_COLUMNS), chunk = job->plan->chunk;
    if (job->plan->order == WEIGHTS_FIRST) {
        parallel_items(panels * ceil_div(job->in.channels, chunk), 200 * chunk, weights_task, job);
        parallel_for(ceil_div(job->tiles, job->plan->block), block_task, job);
    } else {
        parallel_for(ceil_div(job->in.channels, 32), inputs_task, job);
        parallel_for(panels, job->plan->order == TILES_FIRST ? panel_task : on_the_fly_task, job);
    }
    return !*job->unfit &&
           repair_drowned(job->plan->conv.batch, job->in, job->out, job->weights, workspace(job));
}

static Images x_images(const Conv *c, char *x, i64 top, i64 left) {
    return (Images){(float *)x, c->channels, c->size[1], c->size[2], top, left};
}

static Images y_images(const Conv *c, char *y, i64 top, i64 left) {
    return (Images){(float *)y, c->filters, c->out[1], c->out[2], top, left};
}

KERNEL(winograd_conv) {
    const Conv *c = (const Conv *)params;
    atomic_int unfit = 0;
    Images x = x_images(c, operands[0], c->before[1], c->before[2]);
    Images y = y_images(c, operands[2], 0, 0);
    Job job = make_job((const Winograd *)params, x, y, operands[1], operands[3], &unfit);
    return convolve(&job) ? DONE : im2col_conv(operands, params);
}

/* dx is the convolution of dy with the weights flipped. */
KERNEL(winograd_conv_data_grad) {
    const Conv *c = (const Conv *)params;
    atomic_int unfit = 0;
    Images dy = y_images(c, operands[0], 2 - c->before[1], 2 - c->before[2]);
    Images dx = x_images(c, operands[2], 0, 0);
    Job job = make_job((const Winograd *)params, dy, dx, operands[1], operands[3], &unfit);
    job.weights = (Weights){job.weights.at, 9 * c->channels, 9, .flipped = 1};
    return convolve(&job) ? DONE : im2col_data_grad(operands, params);
}

/* dw = Gt [the sum over tiles of (A dy At) * (Bt x B)] G. For each block of tiles, one round of
 * tasks transforms x and dy into the shared scratch, and a second adds their products to dw. */
static Points shared_inputs(const Job *job) {
    return make_points(job->shared, job->plan->block, TILE_COLUMNS);
}

static Points shared_gradients(const Job *job) {
    float *start = end_of(shared_inputs(job), job->in.channels);
    return make_points(start, job->plan->block, TILE_COLUMNS);
}

static void both_tiles_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    i64 inputs = ceil_div(job->in.channels, TILE_COLUMNS);
    Span channels = {(index < inputs ? index : index - inputs) * TILE_COLUMNS, TILE_COLUMNS};
    if (index < inputs) transform_inputs(job, job->block, channels, shared_inputs(job));
    else transform_tiles(OF_GRADIENT, job, job->out, job->block, channels, shared_gradients(job));
}

/* Add a filter's gradients for LANES channels to dw, from their 36 points. */
static void add_weight_grads(const Job *job, i64 filter, i64 channel, Square points, vec *zeros) {
    float *dw = weights_at(job, filter, channel);
    i64 lanes = MIN(LANES, job->in.channels - channel);
    float taps[9 * LANES], update[9 * LANES];
    transform(TO_WEIGHT_GRAD, points, (Square){taps, 3 * LANES, LANES});
    *zeros += 0 * (AT(taps) + AT(taps + 2 * LANES) + AT(taps + 6 * LANES) + AT(taps + 8 * LANES));
    from_lanes(taps, LANES, 9, job->block.start ? update : dw, 9, lanes);
    for (i64 i = 0; job->block.start && i < 9 * lanes; i++) dw[i] += update[i];
}

static void weight_grad_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    Span filters = next_span(&index, job->out.channels, TILE_COLUMNS);
    Span channels = next_span(&index, job->in.channels, TILE_COLUMNS);
    Points x = shared_inputs(job), dy = shared_gradients(job);
    Points sums = make_points(scratch_of(job, worker), TILE_COLUMNS, TILE_COLUMNS);
    for (i64 f = filters.start; f < filters.start + filters.count; f++)
        prefetch(weights_at(job, f, channels.start), 9 * channels.count);
    Product dw = {sums.at, TILE_COLUMNS, filters.count, round_up(channels.count, LANES), 0};
    Matrix left = {channel_of(dy, filters.start), 1, TILE_COLUMNS};
    Panels right = {channel_of(x, channels.start), TILE_COLUMNS, 0};
    for (i64 point = 0; point < POINTS; point++) {
        multiply_panels(&dw, &left, &right, job->block.count);
        dw.at += sums.plane, left.at += dy.plane, right.at += x.plane;
    }
    vec zeros = {0};
    for (i64 f = 0; f < filters.count; f++)
        for (i64 c = 0; c < channels.count; c += LANES)
            add_weight_grads(job, filters.start + f, channels.start + c,
                             points_at(sums.at + f * TILE_COLUMNS + c, sums.plane), &zeros);
    note_non_finite(zeros, job->unfit);
}

KERNEL(winograd_conv_weight_grad) {
    const Winograd *plan = (const Winograd *)params;
    const Conv *c = &plan->conv;
    atomic_int unfit = 0;
    Job job = make_job(plan, x_images(c, operands[0], c->before[1], c->before[2]),
                       y_images(c, operands[1], 0, 0), operands[2], operands[3], &unfit);
    i64 inputs = ceil_div(c->channels, TILE_COLUMNS), outputs = ceil_div(c->filters, TILE_COLUMNS);
    unfit = has_outliers(c->batch, job.in, job.out, workspace(&job)) ||
            has_outliers(c->batch, y_images(c, operands[1], 1, 1), job.out, workspace(&job));
    for (i64 tile = 0; tile < job.tiles && !unfit; tile += plan->block) {
        job.block = (Span){tile, MIN(plan->block, job.tiles - tile)};
        parallel_items(inputs + outputs, 300 * plan->block, both_tiles_task, &job);
        parallel_for(inputs * outputs, weight_grad_task, &job);
    }
    return unfit ? im2col_weight_grad(operands, params) : DONE;
}
