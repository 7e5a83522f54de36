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
    i64 floats = 2 * LANES * (p->in.pixels + p->out.pixels);
    vec *in = (vec *)worker_scratch(job->scratch, worker, floats);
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

enum Kind { MAX_POOL, SUM_POOL, UNPOOL, SUM_UNPOOL };

/* Visit every window of a patch. Unpooling reads in[1] and out[1], and adds to in[0]. */
INLINE void slide(enum Kind kind, const Work *w, i64 tap_count) {
    const i64 *restrict corners = w->p->corners, *restrict taps = w->p->taps;
    for (i64 pixel = 0, pixels = w->p->out.pixels; pixel < pixels; pixel++) {
        vec *window = w->in[0] + corners[pixel];
        if (kind == MAX_POOL || kind == SUM_POOL) {
            vec result = window[0];
            for (i64 t = 1; t < tap_count; t++)
                if (kind == MAX_POOL) result = larger(result, window[taps[t]]);
                else result += window[taps[t]];
            w->out[0][pixel] = result;
        } else if (kind == SUM_UNPOOL) {
            vec value = w->out[0][pixel];
            for (i64 t = 0; t < tap_count; t++) window[taps[t]] += value;
        } else {
            vec *before = w->in[1] + corners[pixel], best = w->out[1][pixel];
            vec unsent = w->out[0][pixel];
            for (i64 t = 0; t < tap_count; t++) {
                ivec won = before[taps[t]] == best;
                window[taps[t]] += keep(won, unsent);
                unsent = keep(~won, unsent); /* so a tie goes to the first */
            }
        }
    }
}

/* The usual windows get loops of their own, which the compiler unrolls. */
INLINE void slide_any(enum Kind kind, const Work *w) {
    if (w->p->tap_count == 4) slide(kind, w, 4);
    else if (w->p->tap_count == 9) slide(kind, w, 9);
    else slide(kind, w, w->p->tap_count);
}

static void max_pool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    load(&w, 0, &w.p->in, -__builtin_inff(), w.in[0]);
    slide_any(MAX_POOL, &w);
    store(&w, 1, &w.p->out, w.out[0]);
}

static void sum_pool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    load(&w, 0, &w.p->in, 0, w.in[0]);
    slide_any(SUM_POOL, &w);
    store(&w, 1, &w.p->out, w.out[0]);
}

/* Operands: values, before, after, result. Padding is NaN, which equals nothing. */
static void unpool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    load(&w, 0, &w.p->out, 0, w.out[0]);
    load(&w, 1, &w.p->in, __builtin_nanf(""), w.in[1]);
    load(&w, 2, &w.p->out, __builtin_nanf(""), w.out[1]);
    memset(w.in[0], 0, w.p->in.pixels * sizeof(vec));
    slide_any(UNPOOL, &w);
    store(&w, 3, &w.p->in, w.in[0]);
}

static void sum_unpool_patch(const void *job, i64 index, int worker) {
    Work w = work_of(job, index, worker);
    load(&w, 0, &w.p->out, 0, w.out[0]);
    memset(w.in[0], 0, w.p->in.pixels * sizeof(vec));
    slide_any(SUM_UNPOOL, &w);
    store(&w, 1, &w.p->in, w.in[0]);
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
