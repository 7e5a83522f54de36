/* Softmax, its logarithm, and their gradients. params: Lines. */
#include "functions.h"
#include "lines.h"

enum Kind { SOFTMAX, LOG_SOFTMAX, SOFTMAX_GRAD, LOG_SOFTMAX_GRAD };
enum { STRIP = 64, LONGEST_STRIP = 256 };
enum { SHORT = 12 }; /* lines up to this long would leave too many lanes empty */
typedef struct { enum Kind kind; Lines lines; const float *first, *second; float *out; } Job;

INLINE void forward(enum Kind kind, Bundle bundle, const float *x, float *y) {
    vec top = splat(-INFINITY); /* it may miss a NaN, but the sum will not */
    EACH_IN(bundle, top = at_least(top, load_some(x + at, n, -INFINITY)));
    if (bundle.along) REDUCE_LANES(top, at_least);
    Sum sum = {0};
    EACH_IN(bundle, {
        vec e = only_first(n, vec_exp(only_first(n, load_some(x + at, n, 0) - top)));
        add_to(&sum, e);
        if (kind == SOFTMAX) store_some(y + at, n, e);
    });
    if (kind == SOFTMAX) {
        vec scale = 1 / line_total(sum, bundle);
        EACH_IN(bundle, store_some(y + at, n, load_some(y + at, n, 0) * scale));
    } else {
        vec log_total = vec_log(line_total(sum, bundle));
        EACH_IN(bundle, store_some(y + at, n, load_some(x + at, n, 0) - top - log_total));
    }
}

INLINE void backward(enum Kind kind, Bundle bundle, const float *dy, const float *y, float *dx) {
    Sum sum = {0};
    EACH_IN(bundle, {
        vec g = load_some(dy + at, n, 0);
        if (kind == SOFTMAX_GRAD) g *= load_some(y + at, n, 0);
        add_to(&sum, g);
    });
    vec total = line_total(sum, bundle);
    EACH_IN(bundle, {
        vec g = load_some(dy + at, n, 0), v = load_some(y + at, n, 0);
        if (kind == SOFTMAX_GRAD) store_some(dx + at, n, v * (g - total));
        else store_some(dx + at, n, g - vec_exp(v) * total);
    });
}

INLINE void run_bundle(Job job, Bundle bundle) {
    if (job.kind <= LOG_SOFTMAX) forward(job.kind, bundle, job.first, job.out);
    else backward(job.kind, bundle, job.first, job.second, job.out);
}

static void contiguous_lines(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    for (i64 index = begin; index < end; index++) run_bundle(job, bundle_at(job.lines, index, 1));
}

static void strided_lines(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    for (i64 index = begin; index < end; index++) run_bundle(job, bundle_at(job.lines, index, 0));
}

/* Transpose LANES short rows, so that each has a lane. */
static void short_lines(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    float first[SHORT][LANES] = {0}, second[SHORT][LANES] = {0}, out[SHORT][LANES];
    const i64 length = job.lines.length;
    const Job transposed = {job.kind, {1, length, LANES}, *first, *second, *out};
    for (i64 row = begin; row < end; row += LANES) {
        i64 rows = MIN(LANES, end - row);
        for (i64 i = 0; i < length; i++)
            for (i64 lane = 0; lane < rows; lane++) {
                first[i][lane] = job.first[(row + lane) * length + i];
                if (job.second) second[i][lane] = job.second[(row + lane) * length + i];
            }
        strided_lines(&transposed, 0, 1);
        for (i64 i = 0; i < length; i++)
            for (i64 lane = 0; lane < rows; lane++)
                job.out[(row + lane) * length + i] = out[i][lane];
    }
}

/* Lines with a long stride all fall into a few slots of the cache, so work on a compact copy. */
static void far_strided_lines(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    const i64 length = job.lines.length, inner = job.lines.inner, strips = ceil_div(inner, STRIP);
    float first[length][STRIP], second[length][STRIP], out[length][STRIP];
    const Job compact = {job.kind, {1, length, STRIP}, *first, *second, *out};
    memset(first, 0, sizeof first), memset(second, 0, sizeof second);
    for (i64 strip = begin; strip < end; strip++) {
        i64 column = strip % strips * STRIP, start = strip / strips * length * inner + column;
        i64 bytes = MIN(STRIP, inner - column) * sizeof(float);
        for (i64 i = 0; i < length; i++) {
            copy_bytes(first[i], job.first + start + i * inner, bytes);
            if (job.second) copy_bytes(second[i], job.second + start + i * inner, bytes);
        }
        strided_lines(&compact, 0, STRIP / LANES);
        for (i64 i = 0; i < length; i++) copy_bytes(job.out + start + i * inner, out[i], bytes);
    }
}

static int run(enum Kind kind, const i64 *params, char *first, char *second, char *out) {
    Lines lines = *(const Lines *)params;
    Job job = {kind, lines, (float *)first, (float *)second, (float *)out};
    if (lines.inner >= 4 * STRIP && lines.length <= LONGEST_STRIP) {
        i64 strips = lines.outer * ceil_div(lines.inner, STRIP);
        parallel_ranges(strips, 3 * lines.length * STRIP, far_strided_lines, &job);
        return DONE;
    }
    RangeTask rows = lines.length > SHORT ? contiguous_lines : short_lines;
    RangeTask task = lines.inner > 1 ? strided_lines : rows;
    parallel_ranges(count_bundles(lines), 3 * bundle_size(lines), task, &job);
    return DONE;
}

KERNEL(softmax) { return run(SOFTMAX, params, operands[0], 0, operands[1]); }
KERNEL(log_softmax) { return run(LOG_SOFTMAX, params, operands[0], 0, operands[1]); }
KERNEL(softmax_grad) { return run(SOFTMAX_GRAD, params, operands[0], operands[1], operands[2]); }
KERNEL(log_softmax_grad) {
    return run(LOG_SOFTMAX_GRAD, params, operands[0], operands[1], operands[2]);
}
