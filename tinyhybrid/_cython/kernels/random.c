/* The very bits of `uniform_from` in `_core/ops/random.py`. params: the number of elements. */
#include "ranges.h"

typedef struct { uint64_t start; void *out; } Job;

INLINE uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

INLINE uint64_t bits_at(Job job, uint64_t i) {
    return mix(job.start + (i + 1) * 0x9E3779B97F4A7C15);
}

static void draw_floats(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    for (i64 i = begin; i < end; i++)
        ((float *)job.out)[i] = (int32_t)(bits_at(job, i) >> 40) * 0x1p-24f;
}

static void draw_doubles(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    for (i64 i = begin; i < end; i++)
        ((double *)job.out)[i] = (i64)(bits_at(job, i) >> 11) * 0x1p-53;
}

static int draw(RangeTask task, char *const *operands, const i64 *params) {
    parallel_ranges(params[0], 4, task, &(Job){mix(*(const uint64_t *)operands[0]), operands[1]});
    return DONE;
}

KERNEL(uniform_float32) { return draw(draw_floats, operands, params); }
KERNEL(uniform_float64) { return draw(draw_doubles, operands, params); }
