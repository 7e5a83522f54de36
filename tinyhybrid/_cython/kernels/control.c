/* Loops and branches whose bodies are compiled programs, and so kernels themselves. */
#include "kernel.h"

typedef struct { i64 kernel, params; } Body;

static int run(Body body, char *const *operands) {
    return ((Kernel)(intptr_t)body.kernel)(operands, (const i64 *)(intptr_t)body.params);
}

/* operands: a boolean, then those of either body. params: the bodies for false and for true. */
KERNEL(branch) { return run(((const Body *)params)[*operands[0] != 0], operands + 1); }

typedef struct {
    Body body;
    i64 length, sequences, states, reverse, stops;
    i64 inputs, outputs; /* of the body, and as many of the loop */
    i64 state_bytes;     /* of one whole set of states */
    i64 bytes[];         /* of each input and output of the body */
} Loop;

/* Each step reads one set of states and writes the other. */
KERNEL(loop) {
    const Loop *loop = (const Loop *)params;
    i64 count = loop->inputs + loop->outputs, first_final = count - loop->states, done = 0;
    char *step[MAX_OPERANDS], *scratch = operands[count];
    char **states = step + loop->sequences, **next_states = step + first_final;
    memcpy(step, operands, loop->inputs * sizeof *step);
    step[count] = scratch + 2 * loop->state_bytes;

    for (; done < loop->length && (!loop->stops || *states[0]); done++) {
        i64 t = loop->reverse ? loop->length - 1 - done : done;
        for (i64 i = 0; i < loop->sequences; i++) step[i] = operands[i] + t * loop->bytes[i];
        for (i64 i = loop->inputs; i < first_final; i++) step[i] = operands[i] + t * loop->bytes[i];
        char *free_space = scratch + done % 2 * loop->state_bytes;
        for (i64 i = first_final; i < count; i++) {
            step[i] = free_space;
            free_space += ceil_div(loop->bytes[i], 64) * 64;
        }
        int status = run(loop->body, step);
        if (status != DONE) return status;
        memcpy(states, next_states, loop->states * sizeof *step);
    }

    for (i64 i = loop->inputs; i < first_final; i++) /* a loop that stops never runs in reverse */
        memset(operands[i] + done * loop->bytes[i], 0, (loop->length - done) * loop->bytes[i]);
    for (i64 i = 0; i < loop->states; i++)
        memcpy(operands[first_final + i], states[i], loop->bytes[first_final + i]);
    return DONE;
}
