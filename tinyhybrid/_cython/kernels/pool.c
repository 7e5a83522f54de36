/* Pooling and its gradients, on patches with one plane in each lane (see patches.h). */
#include "patches.h"

typedef struct { i64 planes; Patches patches; } Pool;
typedef struct { const Pool *pool; float *const *operands; float *scratch; } Job;

/* One patch of LANES planes. A worker's scratch has room for two inputs and two outputs. */
typedef struct {
    const Patches *p;
    float *const *operands;
    i64 patch, first_plane, lanes;
    vec *in[2], *out[2];
} Work;

INLINE Work work_of(const Job *job, i64 index, int worker) {
    const Patches *p = &job->pool->patches;
    i64 patch = next_digit(&index, p->count), first = index * LANES;
    vec *in = (vec *)job->scratch + worker * 2 * (p->in.pixels + p->out.pixels);
    vec *out = in + 2 * p->in.pixels;
    return (Work){p, job->operands, patch, first, job->pool->planes - first,
                  {in, in + p->in.pixels}, {out, out + p->out.pixels}};
}

INLINE Planes planes_of(const Work *w, int operand, const Side *side) {
    return (Planes){w->operands[operand] + w->first_plane * side->plane, side->plane, w->lanes};
}

INLINE void load(const Work *w, int operand, const Side *side, float padding, vec *to) {
    load_patch(w->p, side, w->patch, planes_of(w, operand, side), padding, (float *)to, LANES);
}

INLINE void store(const Work *w, int operand, const Side *side, const vec *from) {
    store_patch(w->p, side, w->patch, planes_of(w, operand, side), (const float *)from, LANES);
}

INLINE vec larger(vec best, vec value) {
    ivec wins = (value > best) | (value != value); /* NaN wins, and then nothing is above it */
    return (vec)((wins & (ivec)value) | (~wins & (ivec)best));
}

INLINE void pool_patch(const Job *job, i64 index, int worker, int take_max) {
    Work w = work_of(job, index, worker);
    const Patches p = *w.p;
    load(&w, 0, &p.in, take_max ? -__builtin_inff() : 0, w.in[0]);
    for (i64 pixel = 0; pixel < p.out.pixels; pixel++) {
        const vec *window = w.in[0] + p.corners[pixel];
        vec result = window[0];
        for (i64 t = 1; t < p.tap_count; t++)
            if (take_max) result = larger(result, window[p.taps[t]]);
            else result += window[p.taps[t]];
        w.out[0][pixel] = result;
    }
    store(&w, 1, &p.out, w.out[0]);
}

static void max_pool_patch(const void *job, i64 index, int worker) { pool_patch(job, index, worker, 1); }
static void sum_pool_patch(const void *job, i64 index, int worker) { pool_patch(job, index, worker, 0); }

/* Operands: values, before, after, result. Padding is NaN, which equals nothing. */
static void unpool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    const Patches p = *w.p;
    vec *values = w.out[0], *before = w.in[0], *after = w.out[1], *result = w.in[1];
    load(&w, 0, &p.out, 0, values);
    load(&w, 1, &p.in, __builtin_nanf(""), before);
    load(&w, 2, &p.out, __builtin_nanf(""), after);
    memset(result, 0, p.in.pixels * sizeof(vec));
    for (i64 pixel = 0; pixel < p.out.pixels; pixel++) {
        vec unsent = values[pixel], best = after[pixel];
        for (i64 t = 0, corner = p.corners[pixel]; t < p.tap_count; t++) {
            i64 at = corner + p.taps[t];
            ivec won = before[at] == best;
            result[at] += only(won, unsent);
            unsent = only(~won, unsent); /* so a tie goes to the first */
        }
    }
    store(&w, 3, &p.in, result);
}

static void sum_unpool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    const Patches p = *w.p;
    load(&w, 0, &p.out, 0, w.out[0]);
    memset(w.in[0], 0, p.in.pixels * sizeof(vec));
    for (i64 pixel = 0; pixel < p.out.pixels; pixel++) {
        vec *window = w.in[0] + p.corners[pixel], value = w.out[0][pixel];
        for (i64 t = 0; t < p.tap_count; t++) window[p.taps[t]] += value;
    }
    store(&w, 1, &p.in, w.in[0]);
}

static int run(Task task, char *const *operands, int scratch, const i64 *params) {
    const Pool *pool = (const Pool *)params;
    Job job = {pool, (float *const *)operands, (float *)operands[scratch]};
    i64 count = ceil_div(pool->planes, LANES) * pool->patches.count;
    parallel_items(count, patch_cycles(&pool->patches), task, &job);
    return DONE;
}

KERNEL(max_pool) { return run(max_pool_patch, operands, 2, params); }
KERNEL(sum_pool) { return run(sum_pool_patch, operands, 2, params); }
KERNEL(unpool) { return run(unpool_patch, operands, 4, params); }
KERNEL(sum_unpool) { return run(sum_unpool_patch, operands, 2, params); }
