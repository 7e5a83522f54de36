/* Normalising in doubles, which hold the square of any float. It is slow, so the kernels use it
 * only for the values that floats cannot cope with. */
#pragma once
#include <math.h>

#include "kernel.h"

/* The operands of the two passes, in their order. */
typedef struct { const float *x, *gamma, *beta; float *y, *mean, *var; } Forward;
typedef struct { const float *dy, *x, *gamma, *mean, *var; float *dx, *dgamma, *dbeta; } Backward;

/* Values that share their statistics: `rows` runs of `width`, which lie `stride` apart. Row r has
 * the gamma and the beta at `channel + r * channel_step`. */
typedef struct { i64 statistic, offset, rows, stride, width, channel, channel_step; } Population;

/* Floats will do if no square overflows or vanishes, and the mean's rounding is small beside the
 * spread. This suits numbers and vectors, and is false for NaN. */
#define SUITS_FLOATS(mean, var_and_eps) \
    (((var_and_eps) > 1e-16f) & ((var_and_eps) < 1e16f) & ((mean) * (mean) < 65536 * (var_and_eps)))

/* Run the statement for each value: `at` in the array, with its gamma at `c`. */
#define EACH_MEMBER(p, ...)                                              \
    for (i64 r = 0, c = p.channel; r < p.rows; r++, c += p.channel_step) \
        for (i64 at = p.offset + r * p.stride, end = at + p.width; at < end; at++) __VA_ARGS__

typedef struct { double mean, var; } Moments;

static inline Moments wide_moments(const float *x, Population p) {
    double sum = 0, squares = 0, count = p.rows * p.width;
    EACH_MEMBER(p, sum += x[at]);
    const double mean = sum / count;
    EACH_MEMBER(p, squares += (x[at] - mean) * (x[at] - mean));
    return (Moments){mean, squares / count};
}

__attribute__((cold)) static void wide_forward(const Forward *a, Population p, double eps) {
    const Moments m = wide_moments(a->x, p);
    const double scale = 1 / sqrt(m.var + eps);
    EACH_MEMBER(p, a->y[at] = (a->x[at] - m.mean) * scale * a->gamma[c] + a->beta[c]);
    a->mean[p.statistic] = m.mean, a->var[p.statistic] = m.var;
}

/* It adds to `dgamma` and `dbeta`. The stored statistics may have overflowed, so it has its own. */
__attribute__((cold)) static void wide_backward(const Backward *a, Population p, double eps) {
    const Moments m = wide_moments(a->x, p);
    const double scale = 1 / sqrt(m.var + eps), count = p.rows * p.width;
    double drift = 0, slope = 0, dgamma = 0, dbeta = 0;
    EACH_MEMBER(p, {
        double dy = a->dy[at], unit = (a->x[at] - m.mean) * scale;
        drift += dy * a->gamma[c], slope += dy * a->gamma[c] * unit;
        if (p.channel_step) a->dgamma[c] += dy * unit, a->dbeta[c] += dy;
        else dgamma += dy * unit, dbeta += dy;
    });
    a->dgamma[p.channel] += dgamma, a->dbeta[p.channel] += dbeta;
    drift /= count, slope /= count;
    EACH_MEMBER(p, {
        double unit = (a->x[at] - m.mean) * scale;
        a->dx[at] = ((double)a->dy[at] * a->gamma[c] - drift - unit * slope) * scale;
    });
}
