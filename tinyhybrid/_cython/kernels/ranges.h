/* Sharing many small units of work among threads. */
#pragma once
#include "kernel.h"

/* About 20 microseconds of simple work, in floats. Less is not worth waking a thread for. */
enum { TASK_FLOATS = 1 << 16 };

typedef void (*RangeTask)(const void *job, i64 begin, i64 end);
typedef struct { RangeTask task; const void *job; i64 count, per_task; } Ranges;

static inline void run_range(const void *job, i64 index, int worker) {
    const Ranges *ranges = job;
    i64 begin = index * ranges->per_task;
    ranges->task(ranges->job, begin, MIN(ranges->count, begin + ranges->per_task));
}

/* Run `task` on all of `count` units, each of which costs as much as touching `cost` floats. */
static inline void parallel_ranges(i64 count, i64 cost, RangeTask task, const void *job) {
    if (count * cost <= TASK_FLOATS) {
        task(job, 0, count);
        return;
    }
    Ranges ranges = {task, job, count, ceil_div(TASK_FLOATS, cost)};
    parallel_for(ceil_div(count, ranges.per_task), run_range, &ranges);
}

/* For a short run, calling `memcpy` costs more than the copy. The two pieces may overlap. */
INLINE void copy_bytes(void *target, const void *source, i64 bytes) {
    char *to = target;
    const char *from = source;
#define BOTH_ENDS(n) memcpy(to, from, n), memcpy(to + bytes - n, from + bytes - n, n)
    if (bytes > 128) memcpy(to, from, bytes);
    else if (bytes >= 64) BOTH_ENDS(64);
    else if (bytes >= 32) BOTH_ENDS(32);
    else if (bytes >= 16) BOTH_ENDS(16);
    else if (bytes >= 8) BOTH_ENDS(8);
    else if (bytes >= 4) BOTH_ENDS(4);
    else if (bytes >= 2) BOTH_ENDS(2);
    else *to = *from;
}

static inline void clear_range(const void *memory, i64 begin, i64 end) {
    memset((char *)memory + begin, 0, end - begin);
}

static inline void clear(char *memory, i64 bytes) {
    Ranges ranges = {clear_range, memory, bytes, 4 * TASK_FLOATS};
    parallel_for(ceil_div(bytes, ranges.per_task), run_range, &ranges);
}
