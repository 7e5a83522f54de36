/* Convolution as GEMM, on blocks of X = im2col(x) (see im2col.h):
 *
 *     y = w @ X        dw = dy @ X.T        dx = col2im(w.T @ dy)
 *
 * None of them multiplies by the gaps that a stride leaves. A worker's scratch holds the
 * product's own, then a block of X, then a block of y or dy. */
#include "im2col.h"

typedef struct { const Conv *conv; float *x, *w, *y, *scratch; const Epilogue *epilogue; } Job;
typedef struct { float *gemm, *patches, *outputs; i64 row; } Scratch;

static Scratch scratch_of(const Job *job, int worker) {
    const Conv *c = job->conv;
    float *start = worker_scratch(job->scratch, worker, c->worker_scratch);
    i64 row = c->block_columns + 16; /* not a power of two, which would crowd the cache's sets */
    float *patches = start + GEMM_SCRATCH;
    return (Scratch){start, patches, patches + (c->block_rows + 1) * row, row};
}

static i64 weight_rows(const Conv *c) { return c->channels * volume(c->kernel); }
static i64 all_columns(const Conv *c) { return c->batch * volume(c->out); }

/* The address in y of one filter's result for one column. */
static float *output_at(const Job *job, i64 filter, i64 column) {
    const Conv *c = job->conv;
    i64 pixels = volume(c->out);
    return job->y + (column / pixels * c->groups * c->filters + filter) * pixels + column % pixels;
}

/* Only then is a block of y a matrix as it lies. */
static int in_one_image(const Conv *c, Span columns) {
    return columns.start % volume(c->out) + columns.count <= volume(c->out);
}

/* Copy a block between y and the scratch, an image at a time. */
static void copy_outputs(const Job *job, Span filters, Span columns, Scratch s, int into_y) {
    i64 pixels = volume(job->conv->out);
    for (i64 done = 0, run; done < columns.count; done += run) {
        run = MIN(columns.count - done, pixels - (columns.start + done) % pixels);
        float *y = output_at(job, filters.start, columns.start + done), *block = s.outputs + done;
        for (i64 f = 0; f < filters.count; f++, y += pixels, block += s.row)
            memcpy(into_y ? y : block, into_y ? block : y, run * sizeof(float));
        if (into_y) finish(job->epilogue, y - filters.count * pixels, filters.count, pixels, run);
    }
}

static Matrix read_outputs(const Job *job, Span filters, Span columns, Scratch s) {
    if (in_one_image(job->conv, columns))
        return (Matrix){output_at(job, filters.start, columns.start), volume(job->conv->out), 1};
    copy_outputs(job, filters, columns, s, 0);
    return (Matrix){s.outputs, s.row, 1};
}

/* A task makes one block of y. */
static void forward_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Conv *c = job->conv;
    Scratch s = scratch_of(job, worker);
    Span filters = next_span(&index, c->filters, c->block_filters);
    Span columns = next_span(&index, all_columns(c), c->block_columns);
    i64 group = index, depth = weight_rows(c);
    filters.start += group * c->filters;

    Product y = {s.outputs, s.row, filters.count, columns.count, 0};
    if (in_one_image(c, columns))
        y.at = output_at(job, filters.start, columns.start), y.row = volume(c->out);
    Windows windows;
    find_windows(c, columns, &windows);
    for (i64 k = 0; k < depth; k += c->block_rows, y.add = 1) {
        Span rows = {k, MIN(c->block_rows, depth - k)};
        Panels block = {s.patches, TILE_COLUMNS, (rows.count + 1) * TILE_COLUMNS};
        move_windows(IM2COL, c, job->x, group, &windows, rows, block);
        Matrix w = {job->w + filters.start * depth + k, depth, 1};
        multiply_panels(&y, &w, &block, rows.count);
    }
    if (y.at == s.outputs) copy_outputs(job, filters, columns, s, 1);
    else finish(job->epilogue, y.at, y.m, y.row, y.n);
}

int im2col_conv(char *const *operands, const i64 *params, const Epilogue *epilogue) {
    const Conv *c = (const Conv *)params;
    float *const *at = (float *const *)operands;
    i64 blocks = ceil_div(all_columns(c), c->block_columns);
    blocks *= ceil_div(c->filters, c->block_filters);
    i64 cycles = (c->block_filters + 8) * c->block_columns * weight_rows(c) / TILE_COLUMNS;
    Job job = {c, at[0], at[1], at[2], at[3], epilogue};
    parallel_items(c->groups * blocks, cycles, forward_task, &job);
    return DONE;
}

/* Windows overlap, so a task owns whole planes of dx: some channels of some images. */
static void data_grad_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Conv *c = job->conv;
    Scratch s = scratch_of(job, worker);
    i64 depth = weight_rows(c), taps = volume(c->kernel), size = volume(c->size);
    Span owned = next_span(&index, depth, c->task_rows);
    Span images = next_span(&index, c->batch, c->task_images);
    i64 group = index, end = (images.start + images.count) * volume(c->out);
    Span filters = {group * c->filters, c->filters};

    for (i64 image = images.start; image < images.start + images.count; image++)
        memset(job->x + ((image * c->groups + group) * c->channels + owned.start / taps) * size, 0,
               owned.count / taps * size * sizeof(float));
    for (i64 column = images.start * volume(c->out); column < end; column += c->block_columns) {
        Span columns = {column, MIN(c->block_columns, end - column)};
        Matrix dy = read_outputs(job, filters, columns, s);
        Windows windows;
        find_windows(c, columns, &windows);
        for (i64 k = 0; k < owned.count; k += c->block_rows) {
            Span rows = {owned.start + k, MIN(c->block_rows, owned.count - k)};
            Matrix w = {job->w + filters.start * depth + rows.start, 1, depth};
            Panels block = {s.patches, s.row, TILE_COLUMNS};
            gemm(&(Product){block.at, s.row, rows.count, columns.count, 0}, &w, &dy, c->filters,
                 s.gemm);
            move_windows(COL2IM, c, job->x, group, &windows, rows, block);
        }
    }
}

int im2col_data_grad(char *const *operands, const i64 *params) {
    const Conv *c = (const Conv *)params;
    float *const *at = (float *const *)operands;
    i64 blocks = ceil_div(weight_rows(c), c->task_rows) * ceil_div(c->batch, c->task_images);
    i64 cycles = (c->filters + 8) * c->task_images * volume(c->out) * c->task_rows / TILE_COLUMNS;
    Job job = {c, .x = at[2], .w = at[1], .y = at[0], at[3]};
    parallel_items(c->groups * blocks, cycles, data_grad_task, &job);
    return DONE;
}

/* A task sums a block of dw over one part of the columns. */
static void weight_grad_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    const Conv *c = job->conv;
    Scratch s = scratch_of(job, worker);
    i64 depth = weight_rows(c);
    Span rows = next_span(&index, depth, c->block_rows);
    Span filters = next_span(&index, c->filters, c->block_filters);
    i64 group = next_digit(&index, c->groups), part = index;
    Span all = next_span(&index, all_columns(c), c->task_columns);
    filters.start += group * c->filters;

    float *corner = job->w + (part * c->groups * c->filters + filters.start) * depth + rows.start;
    Product dw = {corner, depth, filters.count, rows.count, 0};
    for (i64 done = 0; done < all.count; done += c->block_columns, dw.add = 1) {
        Span columns = {all.start + done, MIN(c->block_columns, all.count - done)};
        Matrix dy = read_outputs(job, filters, columns, s);
        Windows windows;
        find_windows(c, columns, &windows);
        Panels block = {s.patches, s.row, TILE_COLUMNS};
        move_windows(IM2COL, c, job->x, group, &windows, rows, block);
        gemm(&dw, &dy, &(Matrix){s.patches, 1, s.row}, columns.count, s.gemm);
    }
}

/* If there are several parts, their sums come first in the scratch. */
int im2col_weight_grad(char *const *operands, const i64 *params) {
    const Conv *c = (const Conv *)params;
    float *const *at = (float *const *)operands;
    i64 parts = ceil_div(all_columns(c), c->task_columns), size = weight_count(c);
    i64 blocks = ceil_div(weight_rows(c), c->block_rows) * ceil_div(c->filters, c->block_filters);
    i64 cycles = (c->block_filters + 8) * c->task_columns * c->block_rows / TILE_COLUMNS;
    Job job = {c, at[0], at[2], at[1], at[3]};
    if (parts > 1) job.w = at[3], job.scratch += round_up(parts * size, 16);
    parallel_items(parts * c->groups * blocks, cycles, weight_grad_task, &job);
    if (parts > 1) add_parts(job.w, parts, size, at[2]);
    return DONE;
}

KERNEL_WITH_EPILOGUE(conv) { return im2col_conv(operands, params, epilogue); }
KERNEL(conv_data_grad) { return im2col_data_grad(operands, params); }
KERNEL(conv_weight_grad) { return im2col_weight_grad(operands, params); }
