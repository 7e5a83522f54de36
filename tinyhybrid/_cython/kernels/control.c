/* Loops and branches whose bodies are compiled programs, and so kernels themselves. */
#include <stdatomic.h>

#include "kernel.h"

typedef struct { i64 kernel, params; } Body;

static int run(Body body, char *const *operands) {
    return ((Kernel)(intptr_t)body.kernel)(operands, (const i64 *)(intptr_t)body.params);
}

/* operands: a boolean, then those of either body. params: the bodies for false and for true. */
KERNEL(branch) { return run(((const Body *)params)[*operands[0] != 0], operands + 1); }

typedef struct {
    Body body, last;     /* the last share may have fewer rows, and so a body of its own */
    i64 length, sequences, states, reverse, stops;
    i64 inputs, outputs; /* of the body, and as many of the loop */
    i64 state_bytes;     /* of one whole set of states */
    i64 shares, scratch; /* parts of the batch that run side by side, and the bytes for each */
    i64 batch, rows;     /* in all, and in a share. A loop that is not shared counts as one row */
    i64 bytes[];         /* of one row of each input and output of the body */
} Loop;
typedef struct { const Loop *loop; char *const *operands; atomic_int *status; } Job;

/* Each step reads one set of states and writes the other. */
static void run_share(const void *untyped, i64 share, int worker) {
    const Job *job = untyped;
    const Loop *loop = job->loop;
    char *const *operands = job->operands;
    const i64 *bytes = loop->bytes;
    i64 count = loop->inputs + loop->outputs, first_final = count - loop->states, done = 0;
    const i64 first = share * loop->rows, rows = MIN(loop->rows, loop->batch - first);
    char *step[MAX_OPERANDS], *scratch = operands[count] + share * loop->scratch;
    char **states = step + loop->sequences, **next_states = step + first_final;
    memcpy(step, operands, loop->inputs * sizeof *step);
    for (i64 i = 0; i < loop->states; i++) states[i] += first * bytes[first_final + i];
    step[count] = scratch + 2 * loop->state_bytes;

    for (; done < loop->length && (!loop->stops || *states[0]); done++) {
        i64 row = (loop->reverse ? loop->length - 1 - done : done) * loop->batch + first;
        for (i64 i = 0; i < loop->sequences; i++) step[i] = operands[i] + row * bytes[i];
        for (i64 i = loop->inputs; i < first_final; i++) step[i] = operands[i] + row * bytes[i];
        char *free_space = scratch + done % 2 * loop->state_bytes;
        for (i64 i = first_final; i < count; i++) {
            step[i] = free_space;
            free_space += ceil_div(rows * bytes[i], 64) * 64;
        }
        int status = run(rows == loop->rows ? loop->body : loop->last, step);
        if (status != DONE) *job->status = status;
        if (*job->status != DONE) return;
        memcpy(states, next_states, loop->states * sizeof *step);
    }

    /* A loop that stops never runs in reverse, and is never shared. */
    for (i64 i = loop->inputs; i < first_final && loop->stops; i++)
        memset(operands[i] + done * bytes[i], 0, (loop->length - done) * bytes[i]);
    for (i64 i = first_final; i < count; i++)
        memcpy(operands[i] + first * bytes[i], states[i - first_final], rows * bytes[i]);
}

KERNEL(loop) {
    atomic_int status = DONE;
    Job job = {(const Loop *)params, operands, &status};
    parallel_for(job.loop->shares, run_share, &job);
    return status;
}
