/* Kernels whose positions come from data. params: Layout. */
#include "ranges.h"
#include "simd.h"

/* The indexed array is (outer, size, inner), and the picked one (outer, count, inner). */
typedef struct { i64 outer, size, count, inner, item; } Layout;
typedef struct { Layout layout; const char *from; const i64 *indices; char *to; } Job;
enum { COLUMNS = 256 };

static int all_in_range(const i64 *indices, i64 count, i64 size) {
    i64 wrong = 0;
    for (i64 i = 0; i < count; i++) wrong |= (indices[i] < -size) | (indices[i] >= size);
    return !wrong;
}

/* It stays inside the array even if another thread has changed the index since the check. */
INLINE i64 from_front(i64 index, i64 size) {
    uint64_t position = index < 0 ? index + size : index;
    return position < (uint64_t)size ? position : 0;
}

static Job job_of(char *const *operands, const i64 *params) {
    return (Job){*(const Layout *)params, operands[0], (const i64 *)operands[1], operands[2]};
}

KERNEL(wrap_index) {
    const Layout l = *(const Layout *)params;
    const i64 *indices = (const i64 *)operands[0];
    if (!all_in_range(indices, l.count, l.size)) return BAD_INDEX;
    for (i64 i = 0; i < l.count; i++) ((i64 *)operands[1])[i] = from_front(indices[i], l.size);
    return DONE;
}

/* The indices are float32 or int64, as `item` tells. NaN fails both comparisons. */
KERNEL(check_index) {
    const i64 size = params[0], count = params[1], item = params[2], whole = params[3];
    for (i64 i = 0; i < count; i++) {
        double index = item == 4 ? (double)((const float *)operands[0])[i]
                                 : (double)((const i64 *)operands[0])[i];
        if (!(index > -1 && index < size) || (whole && index != (i64)index)) return BAD_INDEX;
        ((i64 *)operands[1])[i] = (i64)index;
    }
    return DONE;
}

static void take_slices(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    const Layout l = job.layout;
    const i64 bytes = l.inner * l.item;
    for (i64 slice = begin, outer = begin / l.count, i = begin % l.count; slice < end; slice++) {
        i64 source = outer * l.size + from_front(job.indices[i], l.size);
        copy_bytes(job.to + slice * bytes, job.from + source * bytes, bytes);
        if (++i == l.count) i = 0, outer++;
    }
}

KERNEL(take) {
    const Job job = job_of(operands, params);
    const Layout l = job.layout;
    if (!all_in_range(job.indices, l.count, l.size)) return BAD_INDEX;
    parallel_ranges(l.outer * l.count, l.inner + LANES, take_slices, &job);
    return DONE;
}

/* Threads take different columns, so repeated indices are always added in the same order. */
static void add_slices(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    const Layout l = job.layout;
    const i64 blocks = ceil_div(l.inner, COLUMNS);
    for (i64 unit = begin; unit < end; unit++) {
        i64 outer = unit / blocks, column = unit % blocks * COLUMNS;
        i64 width = MIN(COLUMNS, l.inner - column);
        for (i64 k = 0; k < l.count; k++) {
            i64 target = outer * l.size + from_front(job.indices[k], l.size);
            const float *values =
                (const float *)job.from + (outer * l.count + k) * l.inner + column;
            float *sums = (float *)job.to + target * l.inner + column;
            i64 i = 0;
            for (; i + LANES <= width; i += LANES) AT(sums + i) += AT(values + i);
            for (; i < width; i++) sums[i] += values[i];
        }
    }
}

KERNEL(scatter_add) {
    const Job job = job_of(operands, params);
    const Layout l = job.layout;
    if (!all_in_range(job.indices, l.count, l.size)) return BAD_INDEX;
    clear(job.to, l.outer * l.size * l.inner * l.item);
    i64 units = l.outer * ceil_div(l.inner, COLUMNS);
    parallel_ranges(units, l.count * MIN(l.inner, COLUMNS), add_slices, &job);
    return DONE;
}

/* Run the statement for each picked element: it is at `picked`, and comes from `indexed`. */
#define EACH_PICK(statement)                                                               \
    const Job job = *(const Job *)shared;                                                  \
    const Layout l = job.layout;                                                           \
    for (i64 outer = begin, picked = begin * l.count * l.inner; outer < end; outer++)      \
        for (i64 k = 0; k < l.count; k++)                                                  \
            for (i64 inner = 0; inner < l.inner; inner++, picked++) {                      \
                i64 position = from_front(job.indices[picked], l.size);                    \
                i64 indexed = (outer * l.size + position) * l.inner + inner;               \
                statement;                                                                 \
            }

static void take_elements(const void *shared, i64 begin, i64 end) {
    EACH_PICK(copy_bytes(job.to + picked * l.item, job.from + indexed * l.item, l.item))
}

static void add_elements(const void *shared, i64 begin, i64 end) {
    EACH_PICK(((float *)job.to)[indexed] += ((const float *)job.from)[picked])
}

static int run_along(RangeTask task, Job job) {
    const Layout l = job.layout;
    if (!all_in_range(job.indices, l.outer * l.count * l.inner, l.size)) return BAD_INDEX;
    if (task == add_elements) clear(job.to, l.outer * l.size * l.inner * l.item);
    parallel_ranges(l.outer, 4 * l.count * l.inner, task, &job);
    return DONE;
}

KERNEL(take_along) { return run_along(take_elements, job_of(operands, params)); }
KERNEL(scatter_along) { return run_along(add_elements, job_of(operands, params)); }

/* operands: x, indices, values, result. */
KERNEL(put) {
    const Layout l = *(const Layout *)params;
    const i64 *indices = (const i64 *)operands[1], bytes = l.inner * l.item;
    if (!all_in_range(indices, l.count, l.size)) return BAD_INDEX;
    if (operands[3] != operands[0]) memcpy(operands[3], operands[0], l.outer * l.size * bytes);
    const char *from = operands[2];
    for (i64 outer = 0; outer < l.outer; outer++)
        for (i64 i = 0; i < l.count; i++, from += bytes)
            copy_bytes(operands[3] + (outer * l.size + from_front(indices[i], l.size)) * bytes,
                       from, bytes);
    return DONE;
}
