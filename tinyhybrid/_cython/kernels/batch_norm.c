/* Normalisation with statistics taken across all axes but that of gamma. params: Settings.
 *
 * The array is (outer, channels, inner). A block is one large channel, or several small ones side
 * by side. Its sums and coefficients are kept per column, so that vectors are full either way. */
#include "normalize_wide.h"
#include "ranges.h"
#include "simd.h"

enum { COLUMNS = 256 };
typedef struct { i64 outer, channels, inner, eps; } Settings;
typedef struct { Settings settings; i64 per_block; const void *arrays; } Job;

/* Each channel has `span` columns. A row of a larger channel goes through them piece by piece. */
typedef struct { i64 first, channels, span, rows, width, stride, offset; } Block;
typedef float Columns[COLUMNS + LANES] __attribute__((aligned(64)));
typedef struct { double plain, weighted; } Totals;

static Block block_at(const Job *job, i64 index) {
    Settings s = job->settings;
    i64 first = index * job->per_block, channels = MIN(job->per_block, s.channels - first);
    return (Block){first, channels, MIN(s.inner, COLUMNS), s.outer, channels * s.inner,
                   s.channels * s.inner, first * s.inner};
}

static Population population_at(Settings s, i64 channel) {
    return (Population){channel, channel * s.inner, s.outer, s.channels * s.inner, s.inner,
                        .channel = channel};
}

/* Run the statements for each piece of the block: `length` floats from `start`. */
#define EACH_PIECE(block, ...)                                                         \
    for (i64 row = 0; row < block.rows; row++)                                         \
        for (i64 done = 0; done < block.width; done += COLUMNS) {                      \
            const i64 start = block.offset + row * block.stride + done;                \
            const i64 length = MIN(COLUMNS, block.width - done);                       \
            __VA_ARGS__;                                                               \
        }

/* Call it for the channels in order: it runs on into the columns of the next. */
INLINE void set_channel(float *columns, Block block, i64 channel, float value) {
    for (i64 i = 0; i < block.span; i += LANES)
        AT(columns + channel * block.span + i) = splat(value);
}

INLINE float channel_sum(const float *columns, Block block, i64 channel) {
    if (block.span == 1) return columns[channel];
    vec sum = {0};
    EACH_VECTOR(block.span, sum += only_first(n, AT(columns + channel * block.span + i)));
    return horizontal_sum(sum);
}

static void move_to_totals(Block block, float *plain, float *weighted, Totals *totals) {
    for (i64 c = 0; c < block.channels; c++) {
        totals[c].plain += channel_sum(plain, block, c);
        totals[c].weighted += channel_sum(weighted, block, c);
    }
    memset(plain, 0, sizeof(Columns)), memset(weighted, 0, sizeof(Columns));
}

/* For each channel, sum u and u * (x - centre). VALUE wants only the first sum. */
enum Term { VALUE, DISTANCE, GRADIENT }; /* u is x, x - centre, or dy */
INLINE void sum_channels(enum Term term, Block block, const float *x, const float *dy,
                         const float *centre, Totals *totals) {
    Columns plain = {0}, weighted = {0};
    int pieces = 0;
    memset(totals, 0, block.channels * sizeof *totals);
    EACH_PIECE(block, {
        EACH_VECTOR(length, {
            vec v = load_some(x + start + i, n, 0);
            if (term != VALUE) v = only_first(n, v - AT(centre + i));
            vec u = v;
            if (term == GRADIENT) u = load_some(dy + start + i, n, 0);
            AT(plain + i) += u;
            if (term != VALUE) AT(weighted + i) += u * v;
        });
        if (++pieces % 128 == 0) move_to_totals(block, plain, weighted, totals); /* in doubles */
    })
    move_to_totals(block, plain, weighted, totals);
}

/* The variance comes from distances to a rough mean: mean(x^2) - mean(x)^2 would cancel. */
static void forward_blocks(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    const Forward a = *(const Forward *)job->arrays;
    const double share = 1. / (job->settings.outer * job->settings.inner);
    const double eps = real(job->settings.eps);
    Columns rough, scale, shift;
    Totals totals[COLUMNS];
    for (i64 index = begin; index < end; index++) {
        const Block block = block_at(job, index);
        sum_channels(VALUE, block, a.x, 0, 0, totals);
        for (i64 c = 0; c < block.channels; c++)
            set_channel(rough, block, c, totals[c].plain * share);
        sum_channels(DISTANCE, block, a.x, 0, rough, totals);
        for (i64 c = 0, channel = block.first; c < block.channels; c++, channel++) {
            double error = totals[c].plain * share,
                   var = totals[c].weighted * share - error * error;
            a.mean[channel] = rough[c * block.span] + error;
            a.var[channel] = var = MAX(0, var);
            double factor = a.gamma[channel] / sqrt(var + eps);
            set_channel(scale, block, c, factor);
            set_channel(shift, block, c, a.beta[channel] - error * factor);
        }
        EACH_PIECE(block, EACH_VECTOR(length, {
            vec distance = load_some(a.x + start + i, n, 0) - AT(rough + i);
            store_some(a.y + start + i, n, distance * AT(scale + i) + AT(shift + i));
        }))
        for (i64 channel = block.first; channel < block.first + block.channels; channel++)
            if (!SUITS_FLOATS(a.mean[channel], a.var[channel] + eps))
                wide_forward(&a, population_at(job->settings, channel), eps);
    }
}

static void backward_blocks(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    const Backward a = *(const Backward *)job->arrays;
    const double share = 1. / (job->settings.outer * job->settings.inner);
    const double eps = real(job->settings.eps);
    Columns mean, scale, drift, slope;
    Totals totals[COLUMNS];
    for (i64 index = begin; index < end; index++) {
        const Block block = block_at(job, index);
        for (i64 c = 0; c < block.channels; c++)
            set_channel(mean, block, c, a.mean[block.first + c]);
        sum_channels(GRADIENT, block, a.x, a.dy, mean, totals);
        for (i64 c = 0, channel = block.first; c < block.channels; c++, channel++) {
            double over_std = 1 / sqrt(a.var[channel] + eps);
            a.dbeta[channel] = totals[c].plain;
            a.dgamma[channel] = totals[c].weighted * over_std;
            set_channel(scale, block, c, a.gamma[channel] * over_std);
            set_channel(drift, block, c, totals[c].plain * share);
            set_channel(slope, block, c, totals[c].weighted * share * over_std * over_std);
        }
        EACH_PIECE(block, EACH_VECTOR(length, {
            vec distance = load_some(a.x + start + i, n, 0) - AT(mean + i);
            vec g = load_some(a.dy + start + i, n, 0) - AT(drift + i) - distance * AT(slope + i);
            store_some(a.dx + start + i, n, g * AT(scale + i));
        }))
        for (i64 c = block.first; c < block.first + block.channels; c++) {
            int overflowed = !isfinite(a.dgamma[c]) || !isfinite(a.dbeta[c]);
            if (SUITS_FLOATS(a.mean[c], a.var[c] + eps) && !overflowed) continue;
            a.dgamma[c] = a.dbeta[c] = 0;
            wide_backward(&a, population_at(job->settings, c), eps);
        }
    }
}

static int run(RangeTask task, const i64 *params, const void *arrays) {
    Settings s = *(const Settings *)params;
    Job job = {s, MIN(s.channels, MAX(1, COLUMNS / s.inner)), arrays};
    if (s.inner == 1 && s.outer >= 1024) job.per_block = 32; /* tall: more blocks to share */
    i64 cost = 2 * s.outer * job.per_block * s.inner;
    parallel_ranges(ceil_div(s.channels, job.per_block), cost, task, &job);
    return DONE;
}

KERNEL(batch_norm) {
    Forward arrays;
    memcpy(&arrays, operands, sizeof arrays);
    return run(forward_blocks, params, &arrays);
}

KERNEL(batch_norm_grad) {
    Backward arrays;
    memcpy(&arrays, operands, sizeof arrays);
    return run(backward_blocks, params, &arrays);
}
