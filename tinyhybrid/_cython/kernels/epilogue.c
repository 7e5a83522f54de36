/* See epilogue.h. The tile machine of fused.c would spell out each channel's numbers, and make a
 * pass for each step. */
#include "epilogue.h"

#include "ranges.h"
#include "transpose.h"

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
    const vec floor = splat(s->relu ? 0 : -INFINITY);
    const vec same_mean = splat(mean ? *mean : 0), same_scale = splat(scale ? *scale : 1);
    const vec same_shift = splat(shift ? *shift : -0.f); /* adding -0 changes nothing */
    float *y = e->operands[s->inputs] + start;
#define NUMBER(name) (dense && name ? load_some(name + i, n, 0) : same_##name)
    EACH_VECTOR(count, {
        vec value = load_some(x + i, n, 0);
        if (!dense || mean || scale) value = rounded((value - NUMBER(mean)) * NUMBER(scale));
        value += NUMBER(shift);
        if (residual) value += load_some(residual + i, n, 0);
        store_some(y + i, n, at_least(floor, value));
    });
}

/* Runs of x, which lie `x_stride` apart, become the results from `first` on. A run may go on into
 * the next channel, or the next row of a dense layer. */
static void finish_runs(const Epilogue *given, const float *x, i64 x_stride, i64 first, i64 runs,
                        i64 stride, i64 count) {
    const Epilogue e = *given; /* a copy, which no store can change */
    const i64 channels = e.steps.channels, dense = e.steps.pixels == 1;
    const i64 line = dense ? channels : e.steps.pixels;
    for (i64 run = 0; run < runs; run++, first += stride, x += x_stride) {
        i64 at = first % line, channel = dense ? 0 : first / line % channels;
        for (i64 done = 0, some; done < count; done += some, at = 0) {
            some = MIN(count - done, line - at);
            if (dense) finish_line(1, &e, x + done, first + done, some, at);
            else finish_line(0, &e, x + done, first + done, some, channel);
            if (++channel == channels) channel = 0;
        }
    }
}

INLINE float *result_of(const Epilogue *e) { return e->operands[e->steps.inputs]; }

void finish(const Epilogue *e, float *results, i64 runs, i64 stride, i64 count) {
    if (e) finish_runs(e, results, stride, results - result_of(e), runs, stride, count);
}

void finish_from_lanes(const Epilogue *e, const float *from, i64 step, i64 count, float *to,
                       i64 stride, i64 lanes) {
    enum { PIECE = 256, ROW = PIECE + 16 };
    _Alignas(64) float rows[LANES * ROW];
    if (!e) from_lanes(from, step, count, to, stride, lanes);
    for (i64 done = 0; e && done < count; done += PIECE) {
        i64 some = MIN(PIECE, count - done);
        from_lanes(from + done * step, step, some, rows, ROW, lanes);
        finish_runs(e, rows, ROW, to + done - result_of(e), MIN(lanes, LANES), stride, some);
    }
}

typedef struct { const Epilogue *epilogue; const float *x; } Job;

static void finish_range(const void *untyped, i64 begin, i64 end) {
    const Job *job = untyped;
    finish_runs(job->epilogue, job->x + begin, 0, begin, 1, 0, end - begin);
}

void finish_all(const Epilogue *e) {
    if (e) parallel_ranges(e->steps.size, 2, finish_range, &(Job){e, result_of(e)});
}

/* The same steps on their own. After their parameters comes the number of the operand for y. */
KERNEL(epilogue) {
    const Epilogue e = {*(const EpilogueParams *)params, (float *const *)operands};
    const float *x = e.operands[params[sizeof e.steps / sizeof *params]];
    parallel_ranges(e.steps.size, 2, finish_range, &(Job){&e, x});
    return DONE;
}
