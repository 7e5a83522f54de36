/* A task takes a band of rows in one image. What is decided depends on the data alone. */
#include "winograd_outliers.h"

#include <stdatomic.h>

#include "simd.h"
#include "tasks.h"

enum { BAND = 32 }; /* rows of results */

typedef struct {
    Images in, out;
    Weights weights; /* none, if nothing is to be repaired */
    Workspace scratch;
    float most;
    i64 most_drowned;
    _Atomic i64 *drowned;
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

/* The quick test, which ordinary data passes: is no pixel far below any other? */
static int is_even(Peaks peaks, float most) {
    vec low = splat(INFINITY), high = splat(0);
    EACH_VECTOR(count_pixels(peaks), {
        vec some = load_some(peaks.at + i, n, peaks.at[0]);
        low = at_most(low, some), high = at_least(high, some);
    });
    REDUCE_LANES(low, at_most);
    REDUCE_LANES(high, at_least);
    return high[0] / most <= low[0];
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
    for (i64 o = 0; o < out.channels; o++)
        out.at[((image * out.channels + o) * out.height + y) * out.width + x] = sums[o];
}

INLINE float largest_of_three(float a, float b, float c) { return MAX(MAX(a, b), c); }

/* The tile whose results begin at (y, x). */
static void check_tile(const Job *job, Peaks peaks, i64 image, i64 y, i64 x, float *sums) {
    float across[6][4], largest = 0; /* of each three neighbours in a row, and of the whole tile */
    for (int i = 0; i < 6; i++) {
        float line[6];
        UNROLL for (int j = 0; j < 6; j++) {
            i64 row = y - job->in.top + i, column = x - job->in.left + j;
            int inside = row >= peaks.first && row < peaks.end;
            inside &= column >= 0 && column < peaks.width;
            line[j] = inside ? peaks.at[(row - peaks.first) * peaks.width + column] : 0;
        }
        UNROLL for (int j = 0; j < 4; j++)
            across[i][j] = largest_of_three(line[j], line[j + 1], line[j + 2]);
        largest = largest_of_three(largest, across[i][0], across[i][3]);
    }
    for (int i = 0; i < MIN(4, job->out.height - y); i++)
        for (int j = 0; j < MIN(4, job->out.width - x); j++) {
            float peak = largest_of_three(across[i][j], across[i + 1][j], across[i + 2][j]);
            if (peak * job->most < largest) note_drowned(job, image, y + i, x + j, peak, sums);
        }
}

static void check_band(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Images in = job->in, out = job->out;
    Span rows = next_span(&index, out.height, BAND);
    float *sums = job->scratch.at + worker * job->scratch.each;
    Peaks peaks = find_peaks(in, index, rows, sums + round_up(out.channels, LANES));
    int some_see_only_padding = MAX(in.top, in.left) > 2 || out.height - in.top > in.height ||
                                out.width - in.left > in.width;
    if (!some_see_only_padding && is_even(peaks, job->most)) return;
    /* Zeros beside ordinary values do a sum no harm. But lone values have no scale to go by. */
    if (!job->weights.at && is_nearly_empty(peaks)) ++*job->drowned;
    for (i64 y = rows.start; y < rows.start + rows.count; y += 4)
        for (i64 x = 0; x < out.width && *job->drowned <= job->most_drowned; x += 4)
            check_tile(job, peaks, index, y, x, sums);
}

static int has_too_many(i64 batch, const Job *job) {
    i64 cycles = job->in.channels * MIN(job->in.height, BAND) * job->in.width / 4;
    parallel_items(batch * ceil_div(job->out.height, BAND), cycles, check_band, job);
    return *job->drowned > job->most_drowned;
}

int repair_drowned(i64 batch, Images in, Images out, Weights weights, Workspace scratch) {
    _Atomic i64 drowned = 0;
    i64 worth_it = batch * out.height * out.width / 64;
    Job job = {in, out, weights, scratch, MOST_IN_WINDOW, worth_it, &drowned};
    return !has_too_many(batch, &job);
}

int has_outliers(i64 batch, Images in, Images out, Workspace scratch) {
    _Atomic i64 drowned = 0;
    return has_too_many(batch, &(Job){in, out, {0}, scratch, MOST_IN_SUM, 0, &drowned});
}
