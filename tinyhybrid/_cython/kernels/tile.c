/* Transposes into and out of the lanes of vectors, and two helpers for sharing out work. */
#include "tile.h"

/* Processors shuffle fastest within each four lanes, so a transpose moves quads of four floats
 * between memory and the vectors, and only turns 4 x 4 squares in the registers. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
enum { QUADS = LANES / 4 };

#if LEVEL == 0
INLINE vec join_quads(const quad *q) { return q[0]; }
INLINE void split_quads(vec v, quad *q) { q[0] = v; }
#else
#include <immintrin.h>
#if LEVEL == 1
INLINE vec join_quads(const quad *q) { return _mm256_set_m128(q[1], q[0]); }
INLINE void split_quads(vec v, quad *q) {
    q[0] = _mm256_castps256_ps128(v), q[1] = _mm256_extractf128_ps(v, 1);
}
#else
INLINE vec join_quads(const quad *q) {
    __m512 low = _mm512_castps256_ps512(_mm256_set_m128(q[1], q[0]));
    return _mm512_insertf32x8(low, _mm256_set_m128(q[3], q[2]), 1);
}
INLINE void split_quads(vec v, quad *q) {
    q[0] = _mm512_castps512_ps128(v), q[1] = _mm512_extractf32x4_ps(v, 1);
    q[2] = _mm512_extractf32x4_ps(v, 2), q[3] = _mm512_extractf32x4_ps(v, 3);
}
#endif
#endif

/* Within each quad, these take the even and the odd lanes of a, and then those of b. */
#define EVENS(i) (i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * LANES)
#define ODDS(i) (EVENS(i) + 1)

INLINE void turn_squares(vec v[4]) {
    UNROLL for (int round = 0; round < 2; round++) {
        vec a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = PICK(a, b, EVENS), v[1] = PICK(c, d, EVENS);
        v[2] = PICK(a, b, ODDS), v[3] = PICK(c, d, ODDS);
    }
}

INLINE void gather_rows(const float *from, i64 stride, int lanes, i64 count, float *to, i64 step) {
    const float *row[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++)
        row[lane] = from + MIN(lane, lanes - 1) * stride;
    ivec used = lane_index() < lanes;
    for (i64 next = 0; count >= 4 && next < count; next += 4) {
        i64 i = MIN(next, count - 4); /* the last four may overlap those before */
        vec v[4];
        UNROLL for (int r = 0; r < 4; r++) {
            quad q[QUADS];
            UNROLL for (int j = 0; j < QUADS; j++) q[j] = *(const quad *)(row[4 * j + r] + i);
            v[r] = join_quads(q);
        }
        turn_squares(v);
        UNROLL for (int r = 0; r < 4; r++)
            AT(to + (i + r) * step) = lanes == LANES ? v[r] : only(used, v[r]);
    }
    for (i64 i = 0; count < 4 && i < count; i++) {
        vec v;
        UNROLL for (int lane = 0; lane < LANES; lane++) v[lane] = row[lane][i];
        AT(to + i * step) = only(used, v);
    }
}

void to_lanes(const float *from, i64 stride, i64 lanes, i64 count, float *to, i64 step) {
    if (lanes >= LANES) gather_rows(from, stride, LANES, count, to, step);
    else if (lanes > 0) gather_rows(from, stride, lanes, count, to, step);
    else for (i64 i = 0; i < count; i++) AT(to + i * step) = (vec){0};
}

INLINE void scatter_rows(const float *from, i64 step, i64 count, float *to, i64 stride, int lanes) {
    for (i64 next = 0; count >= 4 && next < count; next += 4) {
        i64 i = MIN(next, count - 4);
        vec v[4];
        UNROLL for (int r = 0; r < 4; r++) v[r] = AT(from + (i + r) * step);
        turn_squares(v);
        UNROLL for (int r = 0; r < 4; r++) {
            quad q[QUADS];
            split_quads(v[r], q);
            UNROLL for (int j = 0; j < QUADS; j++)
                if (4 * j + r < lanes) *(quad *)(to + (4 * j + r) * stride + i) = q[j];
        }
    }
    for (i64 i = 0; count < 4 && i < count; i++)
        for (int lane = 0; lane < lanes; lane++) to[lane * stride + i] = from[i * step + lane];
}

void from_lanes(const float *from, i64 step, i64 count, float *to, i64 stride, i64 lanes) {
    if (lanes >= LANES) scatter_rows(from, step, count, to, stride, LANES);
    else if (lanes > 0) scatter_rows(from, step, count, to, stride, lanes);
}

enum { CYCLES_PER_TASK = 20000 }; /* less is not worth handing to another thread */
typedef struct { Task task; const void *job; i64 count, per_task; } Items;

static void run_items(const void *job, i64 index, int worker) {
    const Items *items = job;
    Span span = next_span(&index, items->count, items->per_task);
    for (i64 i = 0; i < span.count; i++) items->task(items->job, span.start + i, worker);
}

void parallel_items(i64 count, i64 cycles, Task task, const void *job) {
    Items items = {task, job, count, ceil_div(CYCLES_PER_TASK, MAX(cycles, 1))};
    parallel_for(ceil_div(count, items.per_task), run_items, &items);
}

enum { SUMS_AT_ONCE = 1024 };
typedef struct { const float *from; i64 parts, size; float *to; } Parts;

static void add_some_parts(const void *job, i64 index, int worker) {
    const Parts *p = job;
    Span span = next_span(&index, p->size, SUMS_AT_ONCE);
    double sum[SUMS_AT_ONCE];
    for (i64 i = 0; i < span.count; i++) sum[i] = 0;
    for (i64 part = 0; part < p->parts; part++)
        for (i64 i = 0; i < span.count; i++) sum[i] += p->from[part * p->size + span.start + i];
    for (i64 i = 0; i < span.count; i++) p->to[span.start + i] = sum[i];
}

void add_parts(const float *from, i64 parts, i64 size, float *to) {
    parallel_items(ceil_div(size, SUMS_AT_ONCE), parts * SUMS_AT_ONCE / 2, add_some_parts,
                   &(Parts){from, parts, size, to});
}
