/* What every kernel may use, whatever instruction set it is compiled for. */
#pragma once
#include <stdint.h>

typedef int64_t i64;

/* A kernel gets the addresses of its inputs, then its outputs, then its scratch memory, and the
 * numbers that Python worked out when it bound the kernel. It checks no sizes: shape rules did. */
enum Status { DONE, BAD_INDEX, INTERRUPTED };
typedef int (*Kernel)(char *const *operands, const i64 *params);
enum { MAX_OPERANDS = 256 };

/* Each kernel is compiled once per level. Level 0 runs anywhere: SSE2, NEON or WebAssembly SIMD. */
enum Level { BASELINE, AVX2, AVX512 };
int best_level(void);
void register_kernel(const char *name, int level, Kernel kernel);
Kernel find_kernel(const char *name, int level);

/* Run task(job, index, worker) for every index below count, and return when all are done.
 * `worker` is below thread_count(), and no two tasks that run at once share it. Split work by
 * its shape and never by the thread count, so that sums round alike on every machine. */
typedef void (*Task)(const void *job, i64 index, int worker);
void parallel_for(i64 count, Task task, const void *job);

/* Room for `floats` that stays with this thread from kernel to kernel, and so in its core's cache.
 * Failing that, the worker's part of the kernel's own scratch, which starts at `parts`. */
float *worker_scratch(float *parts, int worker, i64 floats);

int thread_count(void);
void set_thread_count(int count);

double seconds_now(void);
