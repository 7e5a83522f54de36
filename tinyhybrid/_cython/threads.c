/* The thread pool. The caller works too, and waits for tasks rather than for threads, so a
 * worker that the system has put aside delays nobody. Idle workers spin briefly, then sleep. */
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime.h"
#include "system.h"

static const double SPIN_SECONDS = 1e-3; /* longer than the Python between two eager products */

/* Each thread has an equal share of the tasks, so a core tends to meet again the data that it has
 * in its cache. It takes them from the front, and then helps the others from the back. */
typedef struct {
    _Alignas(64) _Atomic uint64_t unclaimed; /* first << 32 | end */
    Task task;                               /* only read by a thread that has claimed a task */
    const void *job;
} Share;
enum { MOST_THREADS = 1024 }; /* `_cpu/machine.py` repeats it */
static Share shares[MOST_THREADS];
static _Alignas(64) _Atomic i64 unfinished;

static _Alignas(64) atomic_flag in_use = ATOMIC_FLAG_INIT;
static _Alignas(64) _Atomic int wanted = 1, sleepers;
static int started;

/* The scratch in a program's arena lies where other values lay before. Writing there would first
 * fetch those from the caches of other cores, so a thread keeps a block while it is in the pool. */
enum { OWN_FLOATS = 1 << 21 };
static _Thread_local float *own_block;
static float *callers_block; /* for whichever thread holds `in_use` */

static float *new_block(void) {
    char *block = malloc(OWN_FLOATS * sizeof(float) + 64);
    return block ? (float *)(block + (-(uintptr_t)block & 63)) : 0;
}

float *worker_scratch(float *parts, int worker, i64 floats) {
    return own_block && floats <= OWN_FLOATS ? own_block : parts + worker * floats;
}

double seconds_now(void) { return read_clock(); }

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int is_empty(uint64_t range) { return range >> 32 == (uint32_t)range; }

static void run_tasks(int worker) {
    for (int turn = 0, threads = wanted; turn < threads; turn++) {
        Share *share = shares + (worker + turn) % threads;
        uint64_t range = share->unclaimed;
        i64 done = 0;
        while (!is_empty(range)) {
            uint64_t rest = turn ? range - 1 : range + (1ull << 32);
            if (!atomic_compare_exchange_weak(&share->unclaimed, &range, rest)) continue;
            share->task(share->job, turn ? (uint32_t)rest : range >> 32, worker);
            done++, range = share->unclaimed;
        }
        if (done) unfinished -= done;
    }
}

static ThreadResult work(void *number) {
    const int worker = (int)(intptr_t)number;
    _Atomic uint64_t *unclaimed = &shares[worker].unclaimed;
    own_block = new_block();
    for (;;) {
        run_tasks(worker);
        double bedtime = seconds_now() + SPIN_SECONDS;
        while (is_empty(*unclaimed) && seconds_now() < bedtime) relax();
        if (!is_empty(*unclaimed)) continue;
        lock_bed();
        sleepers++;
        if (is_empty(*unclaimed)) sleep_in_bed();
        sleepers--;
        unlock_bed();
    }
    return 0;
}

/* If the system refuses a thread, the others do its share. */
static void start_workers(void) {
    while (started + 1 < wanted && start_thread(work, (void *)(intptr_t)(started + 1))) started++;
}

/* A forked child has none of the threads. It starts its own when it first needs them. */
static void forget_workers(void) {
    started = 0;
    sleepers = 0;
    for (int i = 0; i < wanted; i++) shares[i].unclaimed = 0;
    unfinished = 0;
    atomic_flag_clear(&in_use);
}

__attribute__((constructor)) static void survive_fork(void) { after_fork(forget_workers); }

int thread_count(void) { return wanted; }
void set_thread_count(int count) { wanted = count; }

void parallel_for(i64 count, Task task, const void *job) {
    /* Also alone: a second Python thread, and a task that has parallel work of its own. */
    if (count < 2 || count > UINT32_MAX || wanted < 2 || atomic_flag_test_and_set(&in_use)) {
        for (i64 index = 0; index < count; index++) task(job, index, 0);
        return;
    }
    if (started + 1 < wanted) start_workers();
    unfinished = count;
    for (uint64_t threads = wanted, i = threads; i-- > 0;) {
        uint64_t first = (i * count + threads - 1) / threads;
        uint64_t end = ((i + 1) * count + threads - 1) / threads;
        shares[i].task = task, shares[i].job = job;
        shares[i].unclaimed = first << 32 | end;
    }
    if (sleepers) {
        lock_bed();
        wake_all();
        unlock_bed();
    }
    own_block = callers_block = callers_block ? callers_block : new_block();
    run_tasks(0);
    own_block = 0;
    for (int spins = 0; unfinished && spins < 4096; spins++) relax();
    while (unfinished) give_way();
    atomic_flag_clear(&in_use);
}
