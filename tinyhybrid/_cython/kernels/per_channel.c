/* What follows most convolutions, in one pass with nothing in between:
 *
 *     y = relu((x - mean[c]) * scale[c] + shift[c] + residual)
 *
 * The tile machine of fused.c would spell out each channel's numbers, and make five passes. */
#include "ranges.h"
#include "simd.h"

/* Each part is the number of its operand, or -1 if it is left out. */
typedef struct { i64 planes, channels, pixels, x, mean, scale, shift, residual, relu, y; } Plan;
typedef struct { Plan plan; float *const *operands; } Job;

/* Keeps a product out of a fused multiply-add, so that it rounds as in eager code. */
INLINE vec rounded(vec x) { return at_least(splat(-INFINITY), x); }

static void run_planes(const void *shared, i64 begin, i64 end) {
    const Plan p = ((const Job *)shared)->plan;
    float *const *at = ((const Job *)shared)->operands;
    const vec floor = splat(p.relu ? 0 : -INFINITY);
    for (i64 plane = begin, c = begin % p.channels; plane < end; plane++) {
        const float *x = at[p.x] + plane * p.pixels;
        const float *residual = p.residual < 0 ? 0 : at[p.residual] + plane * p.pixels;
        float *y = at[p.y] + plane * p.pixels;
        const float mean = p.mean < 0 ? 0 : at[p.mean][c], scale = p.scale < 0 ? 1 : at[p.scale][c];
        const float shift = p.shift < 0 ? -0.f : at[p.shift][c]; /* adding -0 changes nothing */
        EACH_VECTOR(p.pixels, {
            vec value = rounded((load_some(x + i, n, 0) - mean) * scale) + shift;
            if (residual) value += load_some(residual + i, n, 0);
            store_some(y + i, n, at_least(floor, value));
        });
        if (++c == p.channels) c = 0;
    }
}

KERNEL(per_channel) {
    Job job = {*(const Plan *)params, (float *const *)operands};
    parallel_ranges(job.plan.planes, 2 * job.plan.pixels, run_planes, &job);
    return DONE;
}
