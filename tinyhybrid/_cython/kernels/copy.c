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
    parallel_for(ceil_div(params[0], CHUNK), copy_chunk,
                 &(Copy){operands[0], operands[1], params[0]});
    return DONE;
}

/* params: bytes, and the address of the constant's data. */
KERNEL(constant) {
    memcpy(operands[0], (const char *)(intptr_t)params[1], params[0]);
    return DONE;
}

typedef struct { char *to; i64 bytes, pattern; } Fill;

static void fill_chunk(const void *job, i64 index, int worker) {
    const Fill fill = *(const Fill *)job;
    char *to = fill.to + index * CHUNK;
    i64 bytes = MIN(CHUNK, fill.bytes - index * CHUNK), i = 0;
    for (; i + 8 <= bytes; i += 8) memcpy(to + i, &fill.pattern, 8);
    memcpy(to + i, &fill.pattern, bytes - i);
}

/* params: bytes, and eight bytes to repeat. */
KERNEL(full) {
    parallel_for(ceil_div(params[0], CHUNK), fill_chunk,
                 &(Fill){operands[0], params[0], params[1]});
    return DONE;
}

/* params: the number of elements. */
#define IOTA(name, Type)                                                               \
    KERNEL(iota_##name) {                                                              \
        for (i64 i = 0, size = params[0]; i < size; i++) ((Type *)operands[0])[i] = i; \
        return DONE;                                                                   \
    }
IOTA(int32, int32_t)
IOTA(int64, int64_t)
IOTA(float32, float)
IOTA(float64, double)
