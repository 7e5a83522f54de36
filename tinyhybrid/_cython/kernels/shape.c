/* One strided copy, for every primitive that only moves elements. `_cpu/shape.py` plans it. */
#include "ranges.h"
#include "simd.h"

enum { MAX_AXES = 66 };

/* Strides and offsets are in bytes. The first two axes, columns and rows, are copied a tile at a
 * time; on the others `tile` is 1. */
typedef struct { i64 size, tile, from, to; } Axis;
typedef struct { i64 from, to, item, rank; Axis axes[]; } Move;
/* params: this header, then one move for each input. First `cleared` bytes become zero. */
typedef struct { i64 cleared, moves; } Plan;
typedef struct { const Move *move; const char *from; char *to; } Job;

INLINE void copy_items(char *to, const char *from, Axis columns, Axis rows, i64 item) {
    for (i64 r = 0; r < rows.size; r++, to += rows.to, from += rows.from) {
        if (columns.from == 0 && columns.to == item) {
            char value[8];
            memcpy(value, from, item);
            for (i64 c = 0; c < columns.size; c++) memcpy(to + c * item, value, item);
        } else {
            _Pragma("GCC unroll 4") for (i64 c = 0; c < columns.size; c++)
                memcpy(to + c * columns.to, from + c * columns.from, item);
        }
    }
}

INLINE void transpose_4_by_4(char *to, i64 to_stride, const char *from, i64 from_stride) {
    iquad a = *(iquad *)from, b = *(iquad *)(from + from_stride);
    iquad c = *(iquad *)(from + 2 * from_stride), d = *(iquad *)(from + 3 * from_stride);
    iquad ab_low = SHUFFLE_QUADS(a, b, 0, 4, 1, 5), ab_high = SHUFFLE_QUADS(a, b, 2, 6, 3, 7);
    iquad cd_low = SHUFFLE_QUADS(c, d, 0, 4, 1, 5), cd_high = SHUFFLE_QUADS(c, d, 2, 6, 3, 7);
    *(iquad *)to = SHUFFLE_QUADS(ab_low, cd_low, 0, 1, 4, 5);
    *(iquad *)(to + to_stride) = SHUFFLE_QUADS(ab_low, cd_low, 2, 3, 6, 7);
    *(iquad *)(to + 2 * to_stride) = SHUFFLE_QUADS(ab_high, cd_high, 0, 1, 4, 5);
    *(iquad *)(to + 3 * to_stride) = SHUFFLE_QUADS(ab_high, cd_high, 2, 3, 6, 7);
}

/* At a ragged edge the last square steps back and overlaps its neighbour. */
static void transpose_tile(char *to, const char *from, Axis columns, Axis rows) {
    for (i64 row = 0; row < rows.size; row += 4)
        for (i64 column = 0; column < columns.size; column += 4) {
            i64 r = MIN(row, rows.size - 4), c = MIN(column, columns.size - 4);
            transpose_4_by_4(to + r * rows.to + 4 * c, rows.to, from + c * columns.from + 4 * r,
                             columns.from);
        }
}

INLINE void copy_tile(char *to, const char *from, Axis columns, Axis rows, i64 item) {
    if (columns.from == item && columns.to == item) {
        for (i64 r = 0; r < rows.size; r++)
            copy_bytes(to + r * rows.to, from + r * rows.from, columns.size * item);
    } else if (item == 4 && rows.from == 4 && columns.to == 4 &&
               MIN(rows.size, columns.size) >= 4) {
        transpose_tile(to, from, columns, rows);
    } else if (item == 4) copy_items(to, from, columns, rows, 4);
    else if (item == 8) copy_items(to, from, columns, rows, 8);
    else if (item == 2) copy_items(to, from, columns, rows, 2);
    else copy_items(to, from, columns, rows, 1);
}

static void copy_tiles(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    const Axis *axes = job->move->axes;
    const i64 rank = job->move->rank;
    i64 position[MAX_AXES], from = 0, to = 0;
    for (i64 a = 0, rest = begin; a < rank; a++) {
        i64 tiles = ceil_div(axes[a].size, axes[a].tile);
        position[a] = rest % tiles * axes[a].tile, rest /= tiles;
        from += position[a] * axes[a].from, to += position[a] * axes[a].to;
    }
    for (i64 tile = begin; tile < end; tile++) {
        Axis columns = axes[0], rows = axes[1];
        columns.size = MIN(columns.tile, columns.size - position[0]);
        rows.size = MIN(rows.tile, rows.size - position[1]);
        copy_tile(job->to + to, job->from + from, columns, rows, job->move->item);
        for (i64 a = 0; a < rank; a++) { /* on to the next, like an odometer */
            i64 step = position[a] + axes[a].tile < axes[a].size ? axes[a].tile : -position[a];
            position[a] += step, from += step * axes[a].from, to += step * axes[a].to;
            if (step > 0) break;
        }
    }
}

KERNEL(strided_copy) {
    const Plan *plan = (const Plan *)params;
    char *output = operands[plan->moves];
    if (plan->cleared) clear(output, plan->cleared);
    const Move *move = (const Move *)(plan + 1);
    for (i64 done = 0; done < plan->moves; done++, move = (const Move *)(move->axes + move->rank)) {
        i64 tiles = 1;
        for (i64 a = 0; a < move->rank; a++)
            tiles *= ceil_div(move->axes[a].size, move->axes[a].tile);
        Job job = {move, operands[done] + move->from, output + move->to};
        parallel_ranges(tiles, move->axes[0].tile * move->axes[1].tile + LANES, copy_tiles, &job);
    }
    return DONE;
}

/* Concatenation of short runs. A copy for each input would visit every cache line many times. */
typedef struct { i64 rows, row_bytes, parts, bytes[]; } Join;
typedef struct { const Join *join; char *const *operands; } JoinJob;

static void join_some_rows(const void *shared, i64 begin, i64 end) {
    const JoinJob *job = shared;
    const Join *join = job->join;
    char *to = job->operands[join->parts] + begin * join->row_bytes;
    for (i64 row = begin; row < end; row++)
        for (i64 part = 0; part < join->parts; part++) {
            i64 bytes = join->bytes[part];
            copy_bytes(to, job->operands[part] + row * bytes, bytes);
            to += bytes;
        }
}

KERNEL(join_rows) {
    const Join *join = (const Join *)params;
    parallel_ranges(join->rows, join->row_bytes / 4, join_some_rows, &(JoinJob){join, operands});
    return DONE;
}
