/* Elementwise fusion with no compiler at run time. A list of steps runs over one small tile of the
 * arrays after another, so only inputs and outputs touch main memory. Each value has a register
 * that holds one tile. `_cpu/elementwise.py` writes the programs. */
#include "chain.h"
#include "ranges.h"
#include "step.h"

enum { MAX_AXES = 64, SHORT_RUN = 16, LARGE = 1 << 12, AHEAD = 512 };

/* A program is this header, then its arrays of Number, Input, Output and Step, then Axis. */
typedef struct {
    i64 size, task_size, tile; /* in elements */
    i64 registers, widest_item, numbers, inputs, outputs, steps;
} Program;
/* The same in every element: `bits`, or the only element of an operand if that is not -1. */
typedef struct { i64 reg, item, operand, bits; } Number;
/* With no axes it has the shape of the result. Otherwise its axes say how it is broadcast. */
typedef struct { i64 reg, item, operand, first_axis, axes; } Input;
/* An output may be an input's memory, so it is `direct` only if no later step reads an input. */
typedef struct { i64 reg, item, operand, direct; } Output;
typedef struct { i64 size, stride; } Axis; /* innermost first; the first stride is 0 or 1 */

typedef struct { const float *at[MAX_OPERANDS]; i64 count; } Streams;
typedef struct { const Program *program; char *const *operands; } Job;

/* It writes whole vectors: registers have room to spare after the tile. */
INLINE void repeat_item(char *to, const char *from, i64 count, i64 item) {
    if (item == 4) {
        int32_t bits;
        memcpy(&bits, from, 4);
        ivec same = bits + (ivec){0};
        for (i64 i = 0; i < count; i += LANES) *(ivec *)(to + 4 * i) = same;
    } else if (item == 8) {
        for (i64 i = 0; i < count; i++) memcpy(to + 8 * i, from, 8);
    } else {
        memset(to, *from, count);
    }
}

/* Find elements `start` to `start + count` of a broadcast input. They are spelled out in `tile`,
 * run by run, unless they already lie side by side. */
INLINE char *broadcast_tile(char *tile, char *data, const Input *input, const Axis *axes, i64 start,
                            i64 count, i64 item) {
    i64 position[MAX_AXES], offset = 0;
    for (i64 axis = 0; axis < input->axes; axis++) {
        position[axis] = start % axes[axis].size, start /= axes[axis].size;
        offset += position[axis] * axes[axis].stride;
    }
    const Axis run = axes[0], row = axes[1]; /* there are always at least two */
    i64 skipped = position[0], in_row = position[1];
    if (run.stride && skipped + count <= run.size && count % LANES == 0)
        return data + offset * item;

    for (char *to = tile;;) {
        if (item == 4 && run.size <= SHORT_RUN && !skipped) { /* whole runs, in a tight loop */
            for (; count > run.size && in_row + 1 < row.size; count -= run.size, in_row++) {
                if (run.stride) copy_bytes(to, data + 4 * offset, 4 * run.size);
                else repeat_item(to, data + 4 * offset, SHORT_RUN, 4);
                to += 4 * run.size, offset += row.stride;
            }
        }
        i64 length = MIN(count, run.size - skipped);
        if (run.stride) copy_bytes(to, data + offset * item, length * item);
        else repeat_item(to, data + offset * item, length, item);
        if (!(count -= length)) return tile;
        to += length * item, offset += row.stride - skipped * run.stride, skipped = 0;
        if (++in_row < row.size) continue;
        offset -= row.size * row.stride, in_row = 0;
        for (i64 axis = 2;; axis++) { /* carry, like an odometer */
            offset += axes[axis].stride;
            if (++position[axis] < axes[axis].size) break;
            offset -= axes[axis].size * axes[axis].stride, position[axis] = 0;
        }
    }
}

static char *input_tile(char *tile, char *data, const Input *input, const Axis *axes, i64 start,
                        i64 count) {
    i64 item = input->item;
    if (!input->axes && count % LANES == 0) return data + start * item;
    if (!input->axes) memcpy(tile, data + start * item, count * item);
    else if (item == 4) tile = broadcast_tile(tile, data, input, axes, start, count, 4);
    else tile = broadcast_tile(tile, data, input, axes, start, count, item);
    if (count % LANES) memset(tile + count * item, 0, (LANES - count % LANES) * item);
    return tile;
}

/* Is this tile of an input the same as the one before? A dense layer's bias is, if a whole number
 * of rows fill a tile. A convolution's is, as long as both lie in one channel. */
INLINE int same_as_before(const Input *input, const Axis *axes, i64 start, i64 tile) {
    if (!input->axes) return 0;
    if (axes[0].stride) return input->axes == 2 && tile % axes[0].size == 0;
    return (start - tile) / axes[0].size == (start + tile - 1) / axes[0].size;
}

/* Large arrays come from far away, so ask for them while the processor has other work. */
static void chain_tile(const Step *first, const Step *end, char *const *registers, i64 count,
                       const Streams *streams, i64 start) {
    i64 at = 0;
    for (; at + CHAIN_FLOATS <= count; at += CHAIN_FLOATS) {
        for (i64 i = 0; streams && i < streams->count; i++)
            prefetch(streams->at[i] + start + at + AHEAD, CHAIN_FLOATS);
        run_chain(CHAIN_VECTORS, first, end, registers, at);
    }
    for (; at < count; at += LANES) run_chain(1, first, end, registers, at);
}

static void run_tiles(const void *shared, i64 task, int worker) {
    const Job *job = shared;
    const Program *program = job->program;
    const Number *numbers = (const Number *)(program + 1);
    const Input *inputs = (const Input *)(numbers + program->numbers);
    const Output *outputs = (const Output *)(inputs + program->inputs);
    const Step *steps = (const Step *)(outputs + program->outputs);
    const Axis *axes = (const Axis *)(steps + program->steps);
    const i64 tile = program->tile;
    i64 begin = task * program->task_size, end = MIN(program->size, begin + program->task_size);

    /* A register is its own storage, except while it points straight into an operand. */
    char storage[program->registers][tile * program->widest_item + 64] __attribute__((aligned(64)));
    char *registers[program->registers];
    for (i64 r = 0; r < program->registers; r++) registers[r] = storage[r];
    for (const Number *each = numbers; each < numbers + program->numbers; each++) {
        const char *value = each->operand < 0 ? (char *)&each->bits : job->operands[each->operand];
        i64 count = ceil_div(MIN(tile, end - begin), LANES) * LANES;
        repeat_item(storage[each->reg], value, count, each->item);
    }

    Streams streams;
    streams.count = 0;
    if (program->size >= LARGE) {
        for (const Input *in = inputs; in < inputs + program->inputs; in++)
            if (!in->axes && in->item == 4)
                streams.at[streams.count++] = (float *)job->operands[in->operand];
        for (const Output *out = outputs; out < outputs + program->outputs; out++)
            if (out->item == 4) streams.at[streams.count++] = (float *)job->operands[out->operand];
    }

    for (i64 start = begin; start < end; start += tile) {
        i64 count = MIN(tile, end - start), padded = ceil_div(count, LANES) * LANES;
        for (const Input *in = inputs; in < inputs + program->inputs; in++)
            if (start == begin || !same_as_before(in, axes + in->first_axis, start, tile))
                registers[in->reg] = input_tile(storage[in->reg], job->operands[in->operand], in,
                                                axes + in->first_axis, start, count);
        for (const Output *out = outputs; out < outputs + program->outputs; out++) {
            char *home = job->operands[out->operand] + start * out->item;
            registers[out->reg] = out->direct && count == padded ? home : storage[out->reg];
        }
        const Streams *wanted = &streams;
        for (const Step *step = steps, *next; step < steps + program->steps; step = next) {
            next = step + 1;
            if (step->code == CALL) {
                ((StepFunction)(intptr_t)step->function)(registers[step->out], registers[step->a],
                                                         registers[step->b], registers[step->c],
                                                         padded);
                continue;
            }
            while (next < steps + program->steps && next->code != CALL) next++;
            chain_tile(step, next, registers, padded, wanted, start);
            wanted = 0;
        }
        for (const Output *out = outputs; out < outputs + program->outputs; out++) {
            char *home = job->operands[out->operand] + start * out->item;
            if (registers[out->reg] != home) memcpy(home, registers[out->reg], count * out->item);
        }
    }
}

KERNEL(fused) {
    Job job = {(const Program *)params, operands};
    if (job.program->size <= job.program->task_size) run_tiles(&job, 0, 0);
    else parallel_for(ceil_div(job.program->size, job.program->task_size), run_tiles, &job);
    return DONE;
}
