/* Kernels that only move bytes. */
#include "kernel.h"

enum { CHUNK = 1 << 17 };
typedef struct { const char *from; char *to; i64 bytes; } Copy;

static void copy_chunk(const void *job, i64 index, int worker) {
    const Copy *copy = job;
    i64 start = index * CHUNK;
    memcpy(copy->to + start, copy->from + start, MIN(CHUNK, copy->bytes - start));
}

/* params: bytes. The two operands do not overlap. */
KERNEL(copy) {
    parallel_for(ceil_div(params[0], CHUNK), copy_chunk, &(Copy){operands[0], operands[1], params[0]});
    return DONE;
}

/* params: bytes, and the address of the constant's data. */
KERNEL(constant) {
    memcpy(operands[0], (const char *)(intptr_t)params[1], params[0]);
    return DONE;
}
