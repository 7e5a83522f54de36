/* GEMM. A block of b is packed into panels that stay in the cache. Six rows of a then pass along
 * the panels, and for each the microkernel fills one tile of sums in the registers. */
#include "gemm.h"

#include "dots.h"

enum { AHEAD = 12 };     /* rows between a prefetch and its use */
enum { FINISHED_ROWS = 24 }; /* that go through an epilogue together */
enum { MOST_TILES = 8 }; /* of a transposed a, that are copied together */

/* Store or add the first `count` lanes. */
INLINE void put_lanes(float *to, vec value, i64 count, int add) {
    if (count >= LANES) {
        if (add) value += AT(to);
        AT(to) = value;
        return;
    }
    float lanes[LANES], *from = lanes;
    AT(lanes) = value;
    UNROLL for (int piece = LANES / 2; piece; piece /= 2) {
        if (!(count & piece)) continue;
        UNROLL for (int i = 0; i < piece; i++) to[i] = add ? to[i] + from[i] : from[i];
        to += piece, from += piece;
    }
}

/* The tile of c whose corner is (i, j). */
INLINE void multiply_tile(int rows, int vectors, const Product *c, i64 i, i64 j, const Matrix *a,
                          const Panels *b, i64 depth) {
    const float *left[TILE_ROWS], *right = b->at + j / TILE_COLUMNS * b->panel;
    UNROLL for (int r = 0; r < rows; r++) left[r] = a->at + (i + r) * a->row;
    Tile sum;
    clear_tile(sum);
    for (i64 k = 0, at = 0; k < depth; k++, at += a->column, right += b->row)
        add_to_tile(sum, rows, vectors, left, at, right);

    i64 row = c->row, last = c->n - j - (vectors - 1) * LANES;
    float *to = c->at + i * row + j;
    int add = c->add;
    UNROLL for (int r = 0; r < rows; r++, to += row) {
        if (vectors > 1) put_lanes(to, sum[r][0], LANES, add);
        put_lanes(to + (vectors - 1) * LANES, sum[r][vectors - 1], last, add);
    }
}

INLINE void multiply_rows(int rows, const Product *c, i64 i, const Matrix *a, const Panels *b,
                          i64 depth) {
    i64 j = 0;
    for (; j + LANES < c->n; j += TILE_COLUMNS) multiply_tile(rows, 2, c, i, j, a, b, depth);
    if (j < c->n) multiply_tile(rows, 1, c, i, j, a, b, depth);
}

/* Nearly all the time goes here: whole tiles, with no tests for the edges. */
INLINE void whole_tiles(int rows, Product c, Matrix a, Panels b, i64 depth) {
    for (i64 i = 0; i < c.m; i += rows, a.at += rows * a.row, c.at += rows * c.row) {
        const float *left[TILE_ROWS], *panel = b.at;
        UNROLL for (int r = 0; r < rows; r++) left[r] = a.at + r * a.row;
        for (i64 j = 0; j < c.n; j += TILE_COLUMNS, panel += b.panel) {
            Tile sum;
            clear_tile(sum);
            float *to = c.at + j;
            UNROLL for (int r = 0; r < rows; r++) __builtin_prefetch(to + r * c.row, 1);
            const float *right = panel;
            i64 at = 0;
            do add_to_tile(sum, rows, 2, left, at, right), right += b.row;
            while ((at += a.column) != depth * a.column);
            UNROLL for (int r = 0; r < rows; r++, to += c.row) {
                if (c.add) sum[r][0] += AT(to), sum[r][1] += AT(to + LANES);
                AT(to) = sum[r][0], AT(to + LANES) = sum[r][1];
            }
        }
    }
}

/* A function for each way that `a` can lie, so that each loop has all the registers to itself. */
#define WHOLE_TILES(name, rows, row, column)                                                   \
    __attribute__((noinline)) static void name(const Product *c, const Matrix *a,              \
                                               const Panels *b, i64 depth) {                   \
        whole_tiles(rows, *c, (Matrix){a->at, row, column}, *b, depth);                        \
    }
WHOLE_TILES(six_rows, LOOP_ROWS, a->row, 1)
WHOLE_TILES(four_rows, 4, a->row, 1)
WHOLE_TILES(six_columns, LOOP_ROWS, 1, a->column)
WHOLE_TILES(four_columns, 4, 1, a->column)

__attribute__((noinline)) static void edge_tiles(const Product *c, i64 i, const Matrix *a,
                                                 const Panels *b, i64 depth) {
    i64 m = c->m;
    for (; m - i >= 6 && m - i != 8; i += 6) multiply_rows(6, c, i, a, b, depth);
    for (; m - i >= 4; i += 4) multiply_rows(4, c, i, a, b, depth);
    for (; m - i >= 2; i += 2) multiply_rows(2, c, i, a, b, depth);
    if (i < m) multiply_rows(1, c, i, a, b, depth);
}

void multiply_panels(const Product *c, const Matrix *a, const Panels *b, i64 depth) {
    /* Two rows alone have too few sums to keep the processor busy, so 8 is 4 + 4, not 6 + 2. */
    i64 sixes = c->m / 6 * 6, n = c->n / TILE_COLUMNS * TILE_COLUMNS;
    if (sixes && (c->m - sixes) / 2 == 1) sixes -= 6;
    i64 fours = (c->m - sixes) / 4 * 4;
    Product part = {c->at, c->row, sixes, n, c->add};
    if (n && sixes) (a->column == 1 ? six_rows : six_columns)(&part, a, b, depth);
    part.at += sixes * c->row, part.m = fours;
    Matrix rest = {a->at + sixes * a->row, a->row, a->column};
    if (n && fours) (a->column == 1 ? four_rows : four_columns)(&part, &rest, b, depth);
    part = (Product){c->at, c->row, c->m, n, c->add};
    if (n && sixes + fours < c->m) edge_tiles(&part, sixes + fours, a, b, depth);
    part.at += n, part.n = c->n - n;
    Panels last = {b->at + n / TILE_COLUMNS * b->panel, b->row, b->panel};
    if (part.n) edge_tiles(&part, 0, a, &last, depth);
}

static Panels pack_panels(Matrix b, i64 depth, i64 n, float *to) {
    Panels panels = {to, TILE_COLUMNS, depth * TILE_COLUMNS + 16}; /* + 16: other cache sets */
#define PLACE(j) (to + (j) / TILE_COLUMNS * panels.panel + (j) % TILE_COLUMNS)
    if (b.column != 1) {
        for (i64 j = 0; j < n; j += LANES)
            to_lanes(b.at + j * b.column, b.column, n - j, depth, PLACE(j), TILE_COLUMNS);
        return panels;
    }
    for (i64 k = 0; k < depth; k++, b.at += b.row, to += TILE_COLUMNS) {
        uint64_t j = 0;
        prefetch(b.at + AHEAD * b.row, n);
        for (; j + LANES <= (uint64_t)n; j += LANES) AT(PLACE(j)) = AT(b.at + j);
        if (j == (uint64_t)n) continue;
        if ((depth - 1 - k) * b.row >= LANES) { /* a whole vector can be read without harm */
            AT(PLACE(j)) = keep(lane_index() < (int)(n - j), AT(b.at + j));
            continue;
        }
        AT(PLACE(j)) = (vec){0};
        UNROLL for (int lane = 0; lane < LANES - 1; lane++)
            if (j + lane < (uint64_t)n) PLACE(j)[lane] = b.at[j + lane];
    }
    return panels;
}

/* The elements of a row of a transposed `a` lie far apart, where they would push each other out
 * of the cache. So copy some rows at a time, six side by side. */
static void multiply_transposed(Product c, Matrix a, const Panels *b, i64 depth, float *scratch) {
    i64 left = c.m, spacing = depth * TILE_ROWS + 16;
    while (left >= TILE_ROWS) {
        i64 tiles = MIN(MOST_TILES, left / TILE_ROWS);
        for (i64 k = 0; k < depth; k++) {
            const float *from = a.at + k * a.column;
            prefetch(from + AHEAD * a.column, (MOST_TILES + 2) * TILE_ROWS);
            float *to = scratch + k * TILE_ROWS;
            for (i64 t = 1; t < tiles; t++, to += spacing, from += TILE_ROWS)
                memcpy(to, from, sizeof(float[8])); /* one move; the next k covers the extra two */
            memcpy(to, from, sizeof(float[TILE_ROWS]));
        }
        c.m = TILE_ROWS;
        for (i64 t = 0; t < tiles; t++, c.at += TILE_ROWS * c.row)
            multiply_panels(&c, &(Matrix){scratch + t * spacing, 1, TILE_ROWS}, b, depth);
        a.at += tiles * TILE_ROWS, left -= tiles * TILE_ROWS;
    }
    c.m = left;
    multiply_panels(&c, &a, b, depth);
}

/* With `few_rows`, packing b would take longer than the product. Nothing else that is decided
 * here changes how an element rounds, so c can be cut into blocks in any way. */
static void multiply(int few_rows, const Product *c, const Matrix *a, const Matrix *b, i64 depth,
                     float *scratch, const Epilogue *epilogue) {
    if (few_rows && a->column == 1 && b->row == 1 && depth >= 4 * LANES) {
        dot_products(FLOAT32, c, a, (const char *)b->at, b->column, depth);
        finish(epilogue, c->at, c->m, c->row, c->n);
        return;
    }
    int small = depth * b->row <= 4096; /* b fits the first-level cache as it is */
    /* Unpacked rows are read side by side, and the processor can follow only some at once. */
    int streams = few_rows && b->column == 1 && !small && b->row > 64;
    i64 block = streams ? 8 : BLOCK_DEPTH;
    if (depth > block) block = round_up(ceil_div(depth, ceil_div(depth, block)), 4); /* even */
    float *rows_scratch = scratch + GEMM_SCRATCH - MOST_TILES * (TILE_ROWS * BLOCK_DEPTH + 16);

    i64 width = round_up(ceil_div(c->n, ceil_div(c->n, BLOCK_COLUMNS)), TILE_COLUMNS);
    if (streams) width = c->n;
    for (i64 j = 0, n; j < c->n; j += n) {
        n = MIN(width, c->n - j);
        if (few_rows && b->column == 1 && n > LANES) n -= n % LANES; /* pack only the ragged end */
        for (i64 k = 0; k < depth; k += block) {
            i64 count = MIN(block, depth - k);
            Product part = {c->at + j, c->row, c->m, n, c->add || k};
            Matrix left = {a->at + k * a->column, a->row, a->column};
            Matrix right = {b->at + k * b->row + j * b->column, b->row, b->column};
            Panels panels = {(float *)right.at, right.row, TILE_COLUMNS};
            if (b->column != 1 || n % LANES || !(few_rows || small))
                panels = pack_panels(right, count, n, scratch);
            const Epilogue *now = k + count == depth ? epilogue : 0;
            for (i64 i = 0; i < c->m; i += part.m, part.at += part.m * c->row) {
                part.m = now && c->m - i > FINISHED_ROWS + 8 ? FINISHED_ROWS : c->m - i;
                if (a->column > 1 && count * a->column > 4096)
                    multiply_transposed(part, left, &panels, count, rows_scratch);
                else multiply_panels(&part, &left, &panels, count);
                finish(now, part.at, part.m, c->row, n);
                left.at += part.m * a->row;
            }
        }
    }
}

void gemm(const Product *c, const Matrix *a, const Matrix *b, i64 depth, float *scratch) {
    multiply(c->m <= TILE_ROWS, c, a, b, depth, scratch, 0);
}

typedef struct { i64 batch, row, column, part; } Strides;
typedef struct {
    i64 batch, m, n, depth;
    Strides a, b;
    i64 block_m, block_n, block_depth; /* what one task takes */
    i64 swapped;                       /* whether a is the second operand */
    i64 a_count;                       /* a starts again after so many matrices */
} Matmul;
typedef struct {
    const Matmul *plan;
    const float *a, *b;
    float *c, *scratch;
    const Epilogue *epilogue;
} MatmulJob;

INLINE Matrix corner_of(const float *at, Strides s, i64 item, i64 part, i64 row, i64 column) {
    at += item * s.batch + part * s.part + row * s.row + column * s.column;
    return (Matrix){at, s.row, s.column};
}

static void matmul_block(const void *job, i64 index, int worker) {
    const MatmulJob *o = job;
    const Matmul *p = o->plan;
    Span j = next_span(&index, p->n, p->block_n), i = next_span(&index, p->m, p->block_m);
    i64 item = next_digit(&index, p->batch), part = index, k = part * p->block_depth;
    Matrix a = corner_of(o->a, p->a, item % p->a_count, part, i.start, 0);
    Matrix b = corner_of(o->b, p->b, item, part, 0, j.start);
    float *c = o->c + ((part * p->batch + item) * p->m + i.start) * p->n + j.start;
    /* A few long columns would leave a tile's lanes empty, so they are dot products too. */
    int few_columns = p->n <= 4 && a.column == 1 && b.row == 1 && p->depth >= 256;
    multiply(p->m <= TILE_ROWS || few_columns, &(Product){c, p->n, i.count, j.count, 0}, &a, &b,
             MIN(p->block_depth, p->depth - k), worker_scratch(o->scratch, worker, GEMM_SCRATCH),
             o->epilogue);
}

/* Scratch: the partial products of a split-K product, then GEMM_SCRATCH for each worker. */
KERNEL_WITH_EPILOGUE(matmul) {
    const Matmul *p = (const Matmul *)params;
    i64 parts = ceil_div(p->depth, p->block_depth), size = p->batch * p->m * p->n;
    float *c = (float *)operands[2], *scratch = (float *)operands[3];
    MatmulJob job = {p, (float *)operands[p->swapped], (float *)operands[!p->swapped], c, scratch};
    if (parts > 1) job.c = scratch, job.scratch += round_up(parts * size, 16);
    else job.epilogue = epilogue;
    i64 blocks = parts * p->batch * ceil_div(p->m, p->block_m) * ceil_div(p->n, p->block_n);
    i64 cycles = (p->block_m + 8) * (p->block_n + 8) * (p->block_depth + 8) / TILE_COLUMNS;
    parallel_items(blocks, cycles, matmul_block, &job);
    if (parts > 1) add_parts(scratch, parts, size, c), finish_all(epilogue);
    return DONE;
}
