/* 3 x 3 convolution with stride 1, by Winograd's method (see winograd_transforms.h). Between the
 * transforms, which have a channel in each lane, it is 36 matrix products of tiles by channels.
 *
 * A task transforms all that it needs for itself. Doing some of that twice costs less than
 * fetching it from another core's cache. */
#pragma once
#include "conv.h"
#include "winograd_outliers.h"
#include "winograd_transforms.h"

/* Made by `_cpu/winograd.py`. A strip is a rectangle of tiles in one image that fits the
 * first-level cache, and a block is the strips that are multiplied together. */
typedef struct {
    Conv conv;
    i64 strip_down, strip_across; /* in tiles */
    i64 blocks, block_tiles;      /* how many there are, and the most tiles in one */
    i64 task_outputs;             /* output channels */
    i64 chunk;                    /* input channels that are taken together */
    i64 on_the_fly;               /* see winograd_fly.h */
    i64 parts;                    /* of the blocks, each with a sum of its own for dw */
    i64 shared_scratch, worker_scratch; /* in floats */
} Winograd;

enum { STRIP_PIXELS = 400 }; /* `_cpu/winograd.py` repeats it */
enum { SKEW = 16 };          /* keeps the 36 planes out of each other's cache sets */

typedef struct {
    const Winograd *plan;
    Images in, out;
    Weights weights;
    float *scratch;
    const Epilogue *epilogue;
    atomic_int *uneven; /* set when some pixels are far larger than others */
    atomic_int *unfit;  /* set when the data turns out to need im2col */
    struct Held { i64 block, tiles; } *held; /* what each worker has transformed last */
} Job;

INLINE float *scratch_of(const Job *job, int worker) {
    return worker_scratch(job->scratch + job->plan->shared_scratch, worker,
                          job->plan->worker_scratch);
}

INLINE Workspace workspace(const Job *job) {
    return (Workspace){job->scratch + job->plan->shared_scratch, job->plan->worker_scratch};
}

INLINE Images x_images(const Conv *c, char *x, i64 top, i64 left) {
    return (Images){(float *)x, c->channels, c->size[1], c->size[2], top, left};
}

INLINE Images y_images(const Conv *c, char *y, i64 top, i64 left) {
    return (Images){(float *)y, c->filters, c->out[1], c->out[2], top, left};
}

INLINE float *weights_at(const Job *job, i64 out_channel, i64 in_channel) {
    const Weights w = job->weights;
    return w.at + out_channel * w.out_stride + in_channel * w.in_stride;
}

/* Transformed tiles, as [channel / width][point][tile][channel % width]. */
typedef struct { float *at; i64 width, plane; } Points;

INLINE Points make_points(float *at, i64 rows, i64 width) {
    return (Points){at, width, rows * width + SKEW};
}

INLINE float *channel_of(Points p, i64 channel) {
    return p.at + channel / p.width * POINTS * p.plane + channel % p.width;
}
INLINE float *end_of(Points p, i64 channels) { return channel_of(p, round_up(channels, p.width)); }

/* The strips of a block. */
INLINE Span block_at(const Job *job, i64 block) {
    const Winograd *plan = job->plan;
    i64 strips = plan->conv.batch * ceil_div(job->out.height, 4 * plan->strip_down) *
                 ceil_div(job->out.width, 4 * plan->strip_across);
    return nth_share(block, plan->blocks, strips);
}

/* Transform some channels of a block, as OF_INPUT or OF_GRADIENT, and count its tiles. */
#define transform_block PER_LEVEL(transform_block)
i64 transform_block(enum Transform kind, const Job *job, Span strips, Span channels, Points to);

/* Transform a panel of sums back into the output. */
#define store_block PER_LEVEL(store_block)
void store_block(const Job *job, Span strips, i64 panel, Points from);

/* Set `uneven`, unless these strips of `images` can do without a search for outliers. */
#define note_uneven PER_LEVEL(note_uneven)
void note_uneven(const Job *job, Images images, Span strips, float *scratch);
