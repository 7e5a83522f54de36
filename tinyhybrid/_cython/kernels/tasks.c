/* Handing out small items in batches, and adding up partial sums. */
#include "tasks.h"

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
