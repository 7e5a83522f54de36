/* A task takes a band of rows in one image. What is decided depends on the data alone. */
#include "winograd_outliers.h"

#include <stdatomic.h>

#include "simd.h"

enum { BAND = 32 }; /* rows of results */

typedef struct {
    Images in, out;
    Weights weights; /* none, if nothing is to be repaired */
    Workspace scratch;
    float most;
    i64 most_drowned;
    _Atomic i64 *drowned;
    const Epilogue *epilogue;
} Job;

/* For each pixel of the input rows from `first` to `end`, its largest magnitude in any channel. */
typedef struct { float *at; i64 first, end, width; } Peaks;

static Peaks find_peaks(Images in, i64 image, Span rows, float *to) {
    i64 first = MAX(rows.start - in.top, 0), plane = in.height * in.width;
    i64 end = MAX(first, MIN(rows.start + round_up(rows.count, 4) + 2 - in.top, in.height));
    i64 count = (end - first) * in.width;
    const float *x = in.at + image * in.channels * plane + first * in.width;
    memset(to, 0, round_up(count, LANES) * sizeof(float));
    for (i64 c = 0; c < in.channels; c += 8) {
        const float *channels[8];
        UNROLL for (int k = 0; k < 8; k++) channels[k] = x + MIN(c + k, in.channels - 1) * plane;
        EACH_VECTOR(count, {
            vec peak = splat(0);
            UNROLL for (int k = 0; k < 8; k++)
                peak = at_least(peak, vec_abs(load_some(channels[k] + i, n, 0)));
            AT(to + i) = at_least(AT(to + i), peak);
        });
    }
    return (Peaks){to, first, end, in.width};
}

INLINE i64 count_pixels(Peaks peaks) { return (peaks.end - peaks.first) * peaks.width; }

static int is_even(Images in, Images out, Peaks peaks, float most) {
    int overhangs = out.height - in.top > in.height || out.width - in.left > in.width;
    if (overhangs || MAX(in.top, in.left) > 2) return 0; /* some windows see only padding */
    vec low = splat(INFINITY), high = splat(0);
    EACH_VECTOR(count_pixels(peaks), {
        vec some = load_some(peaks.at + i, n, peaks.at[0]);
        low = at_most(low, some), high = at_least(high, some);
    });
    REDUCE_LANES(low, at_most);
    REDUCE_LANES(high, at_least);
    return high[0] / most <= low[0];
}

int looks_even(Images in, Images out, i64 image, Span rows, float *scratch) {
    return is_even(in, out, find_peaks(in, image, rows, scratch), MOST_IN_WINDOW);
}

static int is_nearly_empty(Peaks peaks) {
    i64 filled = 0;
    for (i64 i = 0; i < count_pixels(peaks); i++) filled += peaks.at[i] != 0;
    return filled && 16 * filled < count_pixels(peaks);
}

/* One pixel of the result, in all its channels, by the textbook's formula. */
static void convolve_window(const Job *job, i64 image, i64 y, i64 x, float *sums) {
    const Images in = job->in;
    const Weights w = job->weights;
    for (i64 c = 0; c < in.channels; c++) {
        const float *plane = in.at + (image * in.channels + c) * in.height * in.width;
        float window[9];
        UNROLL for (int tap = 0; tap < 9; tap++) {
            i64 row = y - in.top + tap / 3, column = x - in.left + tap % 3;
            int inside = row >= 0 && row < in.height && column >= 0 && column < in.width;
            window[w.flipped ? 8 - tap : tap] = inside ? plane[row * in.width + column] : 0;
        }
        for (i64 o = 0; o < job->out.channels; o++) {
            const float *filter = w.at + c * w.in_stride + o * w.out_stride;
            UNROLL for (int tap = 0; tap < 9; tap++) sums[o] += filter[tap] * window[tap];
        }
    }
}

/* A window of zeros costs next to nothing, so it does not count. */
static void note_drowned(const Job *job, i64 image, i64 y, i64 x, float peak, float *sums) {
    const Images out = job->out;
    if ((peak > 0 && ++*job->drowned > job->most_drowned) || !job->weights.at) return;
    memset(sums, 0, out.channels * sizeof(float));
    if (peak > 0) convolve_window(job, image, y, x, sums);
    const i64 plane = out.height * out.width;
    float *pixel = out.at + image * out.channels * plane + y * out.width + x;
    for (i64 o = 0; o < out.channels; o++) pixel[o * plane] = sums[o];
    finish(job->epilogue, pixel, out.channels, plane, 1);
}

/* The same peaks as the tiles see them: with the padding written out, in rows of `stride`. */
static void pad_peaks(Peaks peaks, Images in, Span rows, float *to, i64 stride) {
    i64 left = MAX(in.left, 0), count = MIN(in.width + in.left, stride) - left;
    memset(to, 0, (round_up(rows.count, 4) + 2) * stride * sizeof(float));
    for (i64 row = peaks.first; row < peaks.end && count > 0; row++) {
        const float *from = peaks.at + (row - peaks.first) * in.width + left - in.left;
        float *line = to + (row + in.top - rows.start) * stride + left;
        EACH_VECTOR(count, store_some(line + i, n, load_some(from + i, n, 0)));
    }
}

INLINE vec largest_of_three(vec a, vec b, vec c) { return at_least(at_least(a, b), c); }

/* The tiles whose results begin at (y, x) and fill a vector. Each has four lanes. */
INLINE void check_tiles(const Job *job, const float *peaks, i64 stride, i64 image, i64 y, i64 x,
                        float *sums) {
    vec across[6], largest = splat(0); /* of each three neighbours in a row, and of each tile */
    UNROLL for (int i = 0; i < 6; i++, peaks += stride) {
        across[i] = largest_of_three(AT(peaks), AT(peaks + 1), AT(peaks + 2));
        largest = at_least(largest, across[i]);
    }
    largest = at_least(largest, SHUFFLE(largest, largest, XOR_1));
    largest = at_least(largest, SHUFFLE(largest, largest, XOR_2));
    for (int i = 0; i < MIN(4, job->out.height - y); i++) {
        vec window = largest_of_three(across[i], across[i + 1], across[i + 2]);
        ivec drowned = (window * job->most < largest) & first_lanes(job->out.width - x);
        if (!any_lane(drowned)) continue;
        for (int lane = 0; lane < LANES; lane++)
            if (drowned[lane]) note_drowned(job, image, y + i, x + lane, window[lane], sums);
    }
}

static void check_band(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Images in = job->in, out = job->out;
    Span rows = next_span(&index, out.height, BAND);
    float *sums = worker_scratch(job->scratch.at, worker, job->scratch.each);
    Peaks peaks = find_peaks(in, index, rows, sums + round_up(out.channels, LANES));
    if (is_even(in, out, peaks, job->most)) return;
    /* Zeros beside ordinary values do a sum no harm. But lone values have no scale to go by. */
    if (!job->weights.at && is_nearly_empty(peaks)) ++*job->drowned;
    float *padded = peaks.at + round_up(count_pixels(peaks), LANES);
    i64 stride = round_up(out.width, LANES) + 2;
    pad_peaks(peaks, in, rows, padded, stride);
    for (i64 y = 0; y < rows.count && *job->drowned <= job->most_drowned; y += 4)
        for (i64 x = 0; x < out.width; x += LANES)
            check_tiles(job, padded + y * stride + x, stride, index, rows.start + y, x, sums);
}

static int has_too_many(i64 batch, const Job *job) {
    i64 cycles = job->in.channels * MIN(job->in.height, BAND) * job->in.width / 4;
    parallel_items(batch * ceil_div(job->out.height, BAND), cycles, check_band, job);
    return *job->drowned > job->most_drowned;
}

int repair_drowned(i64 batch, Images in, Images out, Weights weights, const Epilogue *epilogue,
                   Workspace scratch) {
    _Atomic i64 drowned = 0;
    i64 worth_it = batch * out.height * out.width / 64;
    Job job = {in, out, weights, scratch, MOST_IN_WINDOW, worth_it, &drowned, epilogue};
    return !has_too_many(batch, &job);
}

int has_outliers(i64 batch, Images in, Images out, Workspace scratch) {
    _Atomic i64 drowned = 0;
    return has_too_many(batch, &(Job){in, out, {0}, scratch, MOST_IN_SUM, 0, &drowned});
}
