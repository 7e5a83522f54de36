/* See epilogue.h. The tile machine of fused.c would spell out each channel's numbers, and make a
 * pass for each step. */
#include "epilogue.h"

#include "ranges.h"
#include "simd.h"

/* Keeps a product out of a fused multiply-add. */
INLINE vec rounded(vec x) { return at_least(splat(-INFINITY), x); }

INLINE const float *operand(const Epilogue *e, i64 number, i64 offset) {
    return number < 0 ? 0 : e->operands[number] + offset;
}

/* `count` results from `start`: pixels of channel c or, if `dense`, the channels from c on. */
INLINE void finish_line(int dense, const Epilogue *e, const float *x, i64 start, i64 count, i64 c) {
    const EpilogueParams *s = &e->steps;
    const float *mean = operand(e, s->mean, c), *scale = operand(e, s->scale, c);
    const float *shift = operand(e, s->shift, c), *residual = operand(e, s->residual, start);
    const vec floor = splat(s->relu > 0 ? 0 : -INFINITY);
    const vec same_mean = splat(mean ? *mean : 0), same_scale = splat(scale ? *scale : 1);
    const vec same_shift = splat(shift ? *shift : -0.f); /* adding -0 changes nothing */
    float *y = e->operands[s->inputs] + start;
#define NUMBER(name) (dense && name ? load_some(name + i, n, 0) : same_##name)
    EACH_VECTOR(count, {
        vec value = load_some(x + start + i, n, 0);
        value = rounded((value - NUMBER(mean)) * NUMBER(scale)) + NUMBER(shift);
        if (residual) value += load_some(residual + i, n, 0);
        store_some(y + i, n, at_least(floor, value));
    });
}

/* A run may go on into the next channel, or the next row of a dense layer. */
static void finish_runs(const Epilogue *e, const float *x, i64 first, i64 runs, i64 stride,
                        i64 count) {
    const i64 channels = e->steps.channels, dense = e->steps.pixels == 1;
    const i64 line = dense ? channels : e->steps.pixels;
    if (count == stride) count *= runs, runs = 1;
    for (i64 run = 0; run < runs; run++, first += stride) {
        i64 at = first % line, channel = dense ? 0 : first / line % channels;
        for (i64 done = 0, some; done < count; done += some, at = 0) {
            some = MIN(count - done, line - at);
            if (dense) finish_line(1, e, x, first + done, some, at);
            else finish_line(0, e, x, first + done, some, channel);
            if (++channel == channels) channel = 0;
        }
    }
}

void finish(const Epilogue *e, float *results, i64 runs, i64 stride, i64 count) {
    const float *y = e ? e->operands[e->steps.inputs] : 0;
    if (e) finish_runs(e, y, results - y, runs, stride, count);
}

typedef struct { const Epilogue *epilogue; const float *x; } Job;

static void finish_range(const void *untyped, i64 begin, i64 end) {
    const Job *job = untyped;
    finish_runs(job->epilogue, job->x, begin, 1, end - begin, end - begin);
}

void finish_all(const Epilogue *e) {
    if (e) parallel_ranges(e->steps.size, 2, finish_range, &(Job){e, e->operands[e->steps.inputs]});
}

/* The same steps on their own. After their parameters comes the number of the operand for y. */
KERNEL(epilogue) {
    const Epilogue e = {*(const EpilogueParams *)params, (float *const *)operands};
    const float *x = e.operands[params[sizeof e.steps / sizeof *params]];
    parallel_ranges(e.steps.size, 2, finish_range, &(Job){&e, x});
    return DONE;
}
