/* Reductions, as a series of passes that each shorten one axis. Python plans the passes.
 * A long axis takes several, which shares out the work and keeps rounding errors from piling up. */
#include "lines.h"

enum Kind { SUM, PRODUCT, LARGEST, SMALLEST };
enum { COLUMNS = 512 };

/* Combine each `chunk` neighbours along the axis into one. All but the last pass write to scratch
 * memory, at `offset`. params: the number of passes, then the passes. */
typedef struct { Lines lines; i64 chunk, offset; } Pass;
typedef struct { enum Kind kind; Pass pass; const void *from; void *to; } Job;

INLINE vec combine(enum Kind kind, vec a, vec b) {
    if (kind == SUM) return a + b;
    if (kind == PRODUCT) return a * b;
    if (kind == LARGEST) return vec_max(a, b);
    return vec_min(a, b);
}

INLINE float neutral(enum Kind kind) {
    return kind == SUM ? 0 : kind == PRODUCT ? 1 : kind == LARGEST ? -INFINITY : INFINITY;
}

INLINE float reduce_row(enum Kind kind, const float *x, i64 length) {
#define COMBINE(a, b) combine(kind, a, b)
    vec result = splat(neutral(kind));
    for (; length >= 4 * LANES; x += 4 * LANES, length -= 4 * LANES) {
        const vec *four = (const vec *)x;
        result = COMBINE(result, COMBINE(COMBINE(four[0], four[1]), COMBINE(four[2], four[3])));
    }
    EACH_VECTOR(length, result = COMBINE(result, load_some(x + i, n, neutral(kind))));
    REDUCE_LANES(result, COMBINE);
    return result[0];
}

INLINE void reduce_columns(enum Kind kind, const float *x, i64 rows, i64 stride, i64 width,
                           float *y) {
#define ROW(r) load_some(x + (r) * stride + i, n, 0)
    vec so_far[COLUMNS / LANES];
    EACH_VECTOR(width, so_far[i / LANES] = ROW(0));
    i64 r = 1;
    for (; r + 4 <= rows; r += 4)
        EACH_VECTOR(width, {
            vec four = COMBINE(COMBINE(ROW(r), ROW(r + 1)), COMBINE(ROW(r + 2), ROW(r + 3)));
            so_far[i / LANES] = COMBINE(so_far[i / LANES], four);
        });
    for (; r < rows; r++)
        EACH_VECTOR(width, so_far[i / LANES] = COMBINE(so_far[i / LANES], ROW(r)));
    EACH_VECTOR(width, store_some(y + i, n, so_far[i / LANES]));
}

/* Rows shorter than a vector would leave lanes empty, so first take LANES of them as one row. */
INLINE void reduce_narrow(enum Kind kind, const float *x, i64 rows, i64 width, float *y) {
    float fewer[2 * LANES * LANES];
    i64 wide = LANES * width, left_over = rows % LANES;
    reduce_columns(kind, x, rows / LANES, wide, wide, fewer);
    memcpy(fewer + wide, x + (rows - left_over) * width, left_over * width * sizeof(float));
    reduce_columns(kind, fewer, LANES + left_over, width, width, y);
}

/* A unit of work is one chunk of one block of columns. */
INLINE void reduce_units(enum Kind kind, const Job *job, i64 begin, i64 end) {
    const i64 length = job->pass.lines.length, inner = job->pass.lines.inner,
              chunk = job->pass.chunk;
    if (inner == 1 && chunk == length) { /* short rows cannot afford the bookkeeping below */
        const float *x = job->from;
        for (i64 r = begin; r < end; r++)
            ((float *)job->to)[r] = reduce_row(kind, x + r * length, length);
        return;
    }
    const i64 chunks = ceil_div(length, chunk), blocks = ceil_div(inner, COLUMNS);
    i64 column = begin % blocks * COLUMNS, result = begin / blocks;
    i64 outer = result / chunks, row = result % chunks * chunk;
    for (i64 unit = begin; unit < end; unit++) {
        const float *x = (const float *)job->from + (outer * length + row) * inner + column;
        float *y = (float *)job->to + result * inner + column;
        i64 rows = MIN(chunk, length - row);
        if (inner == 1) *y = reduce_row(kind, x, rows);
        else if (inner < LANES && rows >= 4 * LANES) reduce_narrow(kind, x, rows, inner, y);
        else reduce_columns(kind, x, rows, inner, MIN(COLUMNS, inner - column), y);
        if ((column += COLUMNS) < inner) continue;
        column = 0, result++;
        if ((row += chunk) >= length) row = 0, outer++;
    }
}

static void reduce_range(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    switch (job->kind) { /* each case is compiled with its own arithmetic */
    case SUM: reduce_units(SUM, job, begin, end); break;
    case PRODUCT: reduce_units(PRODUCT, job, begin, end); break;
    case LARGEST: reduce_units(LARGEST, job, begin, end); break;
    case SMALLEST: reduce_units(SMALLEST, job, begin, end); break;
    }
}

static int reduce(enum Kind kind, char *const *operands, const i64 *params) {
    const Pass *passes = (const Pass *)(params + 1);
    const char *from = operands[0];
    for (i64 number = 0; number < params[0]; number++) {
        Pass pass = passes[number];
        Lines lines = pass.lines;
        char *to = number == params[0] - 1 ? operands[1] : operands[2] + pass.offset;
        i64 units =
            lines.outer * ceil_div(lines.length, pass.chunk) * ceil_div(lines.inner, COLUMNS);
        i64 cost = pass.chunk * MIN(lines.inner, COLUMNS) / 2 + LANES;
        parallel_ranges(units, cost, reduce_range, &(Job){kind, pass, from, to});
        from = to;
    }
    return DONE;
}

KERNEL(sum) { return reduce(SUM, operands, params); }
KERNEL(prod) { return reduce(PRODUCT, operands, params); }
KERNEL(max) { return reduce(LARGEST, operands, params); }
KERNEL(min) { return reduce(SMALLEST, operands, params); }

typedef struct { i64 size, is_reduced; } Axis;

/* In double, the sum for result `index` of `results`, from `span` numbers with these axes. */
static double wide_sum(const float *x, i64 span, const Axis *axis, i64 index, i64 results) {
    if (span == 1) return *x;
    span /= axis->size;
    if (!axis->is_reduced) {
        results /= axis->size;
        return wide_sum(x + index / results * span, span, axis + 1, index % results, results);
    }
    double total = 0;
    for (i64 i = 0; i < axis->size; i++)
        total += wide_sum(x + i * span, span, axis + 1, index, results);
    return total;
}

/* A sum that overflowed is taken again. params: the number of axes, the axes, then as for a sum. */
KERNEL(mean) {
    const Axis *axes = (const Axis *)(params + 1);
    const float *x = (const float *)operands[0];
    float *y = (float *)operands[1];
    i64 count = 1, results = 1;
    for (i64 i = 0; i < params[0]; i++) *(axes[i].is_reduced ? &count : &results) *= axes[i].size;
    reduce(SUM, operands, params + 1 + 2 * params[0]);
    int overflowed = 0;
    for (i64 i = 0; i < results; i++) {
        y[i] /= (float)count;
        overflowed |= !(fabsf(y[i]) < INFINITY);
    }
    for (i64 i = 0; overflowed && i < results; i++)
        if (!isfinite(y[i])) y[i] = wide_sum(x, count * results, axes, i, results) / count;
    return DONE;
}

/* The position of the first extreme, or of the first NaN. params: Lines. */
static void find_extremes(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    const i64 length = job->pass.lines.length, inner = job->pass.lines.inner;
    const float sign = job->kind == LARGEST ? 1 : -1;
    for (i64 line = begin; line < end; line++) {
        const float *x = (const float *)job->from + line / inner * length * inner + line % inner;
        i64 found = 0;
        if (inner == 1) { /* two quick passes: what is it, and then where */
            float best =
                sign > 0 ? reduce_row(LARGEST, x, length) : reduce_row(SMALLEST, x, length);
            for (; found + LANES < length; found += LANES)
                if (any_lane((AT(x + found) == best) | (AT(x + found) != AT(x + found)))) break;
            while (found < length - 1 && x[found] != best && !isnan(x[found])) found++;
        } else {
            float best = sign * x[0];
            for (i64 i = 1; i < length && !isnan(best); i++)
                if (!(sign * x[i * inner] <= best)) best = sign * x[i * inner], found = i;
        }
        ((i64 *)job->to)[line] = found;
    }
}

static int find(enum Kind kind, char *const *operands, const i64 *params) {
    Lines lines = *(const Lines *)params;
    Job job = {kind, {lines}, operands[0], operands[1]};
    parallel_ranges(lines.outer * lines.inner, 2 * lines.length, find_extremes, &job);
    return DONE;
}

KERNEL(argmax) { return find(LARGEST, operands, params); }
KERNEL(argmin) { return find(SMALLEST, operands, params); }
