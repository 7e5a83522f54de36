/* Attention, a strip of queries at a time. A strip's scores stay in the cache from the product that
 * makes them to the one that uses them, and keys that none of its queries sees are never read. */
#include "functions.h"
#include "gemm.h"

/* A group is one head of keys and values. Its rows are the queries of the heads that share it. */
typedef struct {
    i64 batch, groups, rows, queries, keys, size, value_size;
    i64 causal, scale, masked;
    struct { i64 batch, head, query, key; } mask; /* strides, which are 0 where it is broadcast */
    i64 strip, worker_scratch;
} Attention;
typedef struct {
    const Attention *a;
    const float *q, *k, *v, *dy;
    const char *mask;
    float *y, *dq, *dk, *dv, *scratch;
} Job;

/* What one query sees: the keys before `end`, unless `mask` hides them. */
typedef struct { const char *mask; i64 end; } Sight;

INLINE Sight sight_of(const Job *job, i64 group, i64 row) {
    const Attention *a = job->a;
    i64 query = row % a->queries, head = (group % a->groups * a->rows + row) / a->queries;
    i64 end = a->causal ? MAX(query + 1 + a->keys - a->queries, 0) : a->keys;
    if (!a->masked) return (Sight){0, end};
    const char *mask = job->mask + group / a->groups * a->mask.batch;
    mask += head * a->mask.head + query * a->mask.query;
    if (!a->mask.key) return (Sight){0, *mask ? end : 0};
    while (end >= 8 && !memcmp(mask + end - 8, (char[8]){0}, 8)) end -= 8;
    while (end && !mask[end - 1]) end--;
    return (Sight){memchr(mask, 0, end) ? mask : 0, end};
}

/* From a row of scores to weights. The row has room for whole vectors, up to `width`. */
INLINE void softmax_row(float *x, Sight sight, i64 width, float scale) {
    const float faintest = -87; /* exp of less is denormal, which would slow the next product */
    i64 end = round_up(sight.end, LANES);
    for (i64 i = 0; i < end; i += LANES)
        AT(x + i) = blend(first_lanes(sight.end - i), AT(x + i) * scale, splat(-INFINITY));
    if (sight.mask)
        for (i64 i = 0; i < sight.end; i++) x[i] = sight.mask[i] ? x[i] : -INFINITY;
    vec top = splat(-INFINITY), total = {0};
    for (i64 i = 0; i < end; i += LANES) top = at_least(top, AT(x + i));
    REDUCE_LANES(top, at_least);
    for (i64 i = 0; i < end; i += LANES) {
        vec gap = AT(x + i) - top;
        total += AT(x + i) = keep(~(gap < faintest), modest_exp(at_least(splat(faintest), gap)));
    }
    REDUCE_LANES(total, vec_add);
    vec share = 1 / total;
    for (i64 i = 0; i < end; i += LANES) AT(x + i) *= share;
    for (i64 i = end; i < width; i += LANES) AT(x + i) = (vec){0};
}

/* The weights of some rows, for as many keys as any of them sees. Scratch for GEMM comes first. */
static Product weigh_strip(const Job *job, i64 group, Span rows, float *scratch) {
    const Attention *a = job->a;
    Sight sights[rows.count];
    i64 seen = 0;
    for (i64 r = 0; r < rows.count; r++) {
        sights[r] = sight_of(job, group, rows.start + r);
        seen = MAX(seen, sights[r].end);
    }
    Product weights = {scratch + GEMM_SCRATCH, round_up(seen, LANES), rows.count, seen, 0};
    if (!seen) return weights;
    Matrix q = {job->q + (group * a->rows + rows.start) * a->size, a->size, 1};
    gemm(&weights, &q, &(Matrix){job->k + group * a->keys * a->size, 1, a->size}, a->size, scratch);
    for (i64 r = 0; r < rows.count; r++)
        softmax_row(weights.at + r * weights.row, sights[r], weights.row, real(a->scale));
    return weights;
}

static void forward_strip(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Attention *a = job->a;
    const Span rows = next_span(&index, a->rows, a->strip);
    const i64 group = index, size = a->value_size;
    float *scratch = worker_scratch(job->scratch, worker, a->worker_scratch);
    float *y = job->y + (group * a->rows + rows.start) * size;
    const float *v = job->v + group * a->keys * size;
    Product w = weigh_strip(job, group, rows, scratch);
    if (w.n) {
        gemm(&(Product){y, size, rows.count, size, 0}, &(Matrix){w.at, w.row, 1},
             &(Matrix){v, size, 1}, w.n, scratch);
        if (all_finite(y, rows.count * size)) return;
    }
    /* 0 times NaN is NaN, so go over the visible values alone, in the rows that were spoiled. */
    for (i64 r = 0; r < rows.count; r++, y += size) {
        if (w.n && all_finite(y, size)) continue;
        Sight sight = sight_of(job, group, rows.start + r);
        memset(y, 0, size * sizeof(float));
        for (i64 key = 0; key < sight.end; key++)
            if (!sight.mask || sight.mask[key])
                for (i64 i = 0; i < size; i++) y[i] += w.at[r * w.row + key] * v[key * size + i];
    }
}

/* One task takes a whole group, since all its rows add to the same dk and dv. */
static void backward_group(const void *untyped, i64 group, int worker) {
    const Job *job = untyped;
    const Attention *a = job->a;
    const i64 size = a->size, values = a->value_size, keys = group * a->keys;
    float *scratch = worker_scratch(job->scratch, worker, a->worker_scratch);
    float *dk = job->dk + keys * size, *dv = job->dv + keys * values;
    memset(dk, 0, a->keys * size * sizeof(float)), memset(dv, 0, a->keys * values * sizeof(float));
    for (i64 start = 0; start < a->rows; start += a->strip) {
        const Span rows = {start, MIN(a->strip, a->rows - start)};
        const i64 first = group * a->rows + start;
        Product w = weigh_strip(job, group, rows, scratch), ds = w;
        Product dq = {job->dq + first * size, size, rows.count, size, 0};
        if (!w.n) {
            memset(dq.at, 0, rows.count * size * sizeof(float));
            continue;
        }
        Matrix dy = {job->dy + first * values, values, 1}, q = {job->q + first * size, size, 1};
        gemm(&(Product){dv, values, w.n, values, 1}, &(Matrix){w.at, 1, w.row}, &dy, w.m, scratch);
        ds.at += w.m * w.row;
        gemm(&ds, &dy, &(Matrix){job->v + keys * values, 1, values}, values, scratch);
        for (i64 r = 0; r < w.m; r++) { /* back through the softmax */
            float *g = ds.at + r * w.row, *p = w.at + r * w.row;
            vec total = {0};
            EACH_VECTOR(w.n, total += only_first(n, AT(g + i) * AT(p + i)));
            REDUCE_LANES(total, vec_add);
            for (i64 i = 0; i < w.n; i += LANES)
                AT(g + i) = AT(p + i) * (AT(g + i) - total) * (float)real(a->scale);
        }
        Matrix k = {job->k + keys * size, size, 1};
        gemm(&dq, &(Matrix){ds.at, w.row, 1}, &k, w.n, scratch);
        gemm(&(Product){dk, size, w.n, size, 1}, &(Matrix){ds.at, 1, w.row}, &q, w.m, scratch);
    }
}

INLINE i64 cycles_per_row(const Attention *a) {
    return a->keys * (a->size + a->value_size + 32) / TILE_COLUMNS;
}

/* operands: q, k, v, perhaps a mask, y. */
KERNEL(attention) {
    const Attention *a = (const Attention *)params;
    float *const *in = (float *const *)operands, *const *out = in + 3 + a->masked;
    Job job = {a, in[0], in[1], in[2], .mask = operands[3], .y = out[0], .scratch = out[1]};
    i64 strips = a->batch * a->groups * ceil_div(a->rows, a->strip);
    parallel_items(strips, (a->strip + 16) * cycles_per_row(a), forward_strip, &job);
    return DONE;
}

/* operands: dy, q, k, v, perhaps a mask, dq, dk, dv. */
KERNEL(attention_grad) {
    const Attention *a = (const Attention *)params;
    float *const *in = (float *const *)operands, *const *out = in + 4 + a->masked;
    Job job = {a, in[1], in[2], in[3], in[0], operands[4], 0, out[0], out[1], out[2], out[3]};
    parallel_items(a->batch * a->groups, 3 * a->rows * cycles_per_row(a), backward_group, &job);
    return DONE;
}
