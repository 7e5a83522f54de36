/* The matrix product when b is stored as bfloat16 or int8. The arithmetic is all in float32. */
#include "dots.h"

typedef struct { i64 kind, m, n, depth, transposed, block_m, block_n; } Sizes;
typedef struct { const Sizes *sizes; const float *a; const char *b; float *c, *scratch; } Job;

enum { PIECE = BLOCK_DEPTH * BLOCK_COLUMNS }; /* of b, widened. `_cpu/codes.py` allows for it */

INLINE void widen_run(enum Storage kind, const char *from, i64 count, float *to) {
    i64 i = 0;
    for (; i + LANES <= count; i += LANES) AT(to + i) = stored_vector(kind, from + i * kind);
    for (; i < count; i++) to[i] = stored_number(kind, from + i * kind);
}

/* Some rows of b become a panel. Transposing their 32-bit words moves several codes at once. */
INLINE void pack_panel(enum Storage kind, const char *b, i64 stride, i64 rows, i64 depth,
                       float *to) {
    enum { WORDS = BLOCK_DEPTH / 2 };
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    const int codes = 4 / kind;
    bits words[WORDS];
    for (i64 row = 0; row < MIN(rows, TILE_COLUMNS); row += LANES) {
        to_lanes((const float *)(b + row * stride), stride / 4, rows - row, depth / codes,
                 (float *)words, LANES);
        for (i64 w = 0; w < depth / codes; w++)
            UNROLL for (int i = 0; i < codes; i++) {
                ivec top = (ivec)(words[w] << 8 * kind * (codes - 1 - i));
                AT(to + (w * codes + i) * TILE_COLUMNS + row) =
                    kind == INT8 ? __builtin_convertvector(top >> 24, vec) : (vec)(top & ~0xffff);
            }
    }
}

/* a @ b.T, a panel at a time. While the rows of a pass along one, the next is fetched. */
INLINE void multiply_by_rows(enum Storage kind, Product c, Matrix a, const char *b, i64 depth,
                             i64 block, float *panel) {
    enum { ROWS = 4 * TILE_ROWS };
    const i64 stride = depth * kind, share = ceil_div(TILE_COLUMNS, ceil_div(c.m, ROWS));
    for (i64 j = 0; j < c.n; j += TILE_COLUMNS, b += TILE_COLUMNS * stride)
        for (i64 k = 0; k < depth; k += block) {
            const i64 count = MIN(block, depth - k), columns = MIN(TILE_COLUMNS, c.n - j);
            const char *next = b + (k + count < depth ? (k + count) * kind : TILE_COLUMNS * stride);
            pack_panel(kind, b + k * kind, stride, columns, count, panel);
            for (i64 i = 0; i < c.m; i += ROWS) {
                for (i64 row = 0; row < share; row++, next += stride)
                    prefetch((const float *)next, block * kind / 4);
                Product part = {c.at + i * c.row + j, c.row, MIN(ROWS, c.m - i), columns, k > 0};
                multiply_panels(&part, &(Matrix){a.at + i * a.row + k, a.row, 1},
                                &(Panels){panel, TILE_COLUMNS}, count);
            }
        }
}

INLINE void multiply_block(enum Storage kind, const Job *job, i64 index, int worker) {
    const Sizes s = *job->sizes;
    Span j = next_span(&index, s.n, s.block_n), i = next_span(&index, s.m, s.block_m);
    Product c = {job->c + i.start * s.n + j.start, s.n, i.count, j.count, 0};
    Matrix a = {job->a + i.start * s.depth, s.depth, 1};
    if (s.transposed && s.m <= TILE_ROWS) {
        dot_products(kind, &c, &a, job->b + j.start * s.depth * kind, s.depth, s.depth);
        return;
    }
    float *piece = worker_scratch(job->scratch, worker, PIECE + GEMM_SCRATCH);
    i64 block = round_up(ceil_div(s.depth, ceil_div(s.depth, BLOCK_DEPTH)), 16);
    const char *first_row = job->b + j.start * s.depth * kind;
    if (s.transposed && s.depth * kind % 4 == 0 && (uintptr_t)first_row % 4 == 0) {
        multiply_by_rows(kind, c, a, first_row, s.depth, block, piece);
        return;
    }
    for (i64 k = 0; k < s.depth; k += block, a.at += block, c.add = 1) {
        Span depth = {k, MIN(block, s.depth - k)};
        Span rows = s.transposed ? j : depth, columns = s.transposed ? depth : j;
        i64 stride = (s.transposed ? s.depth : s.n) * kind;
        const char *from = job->b + rows.start * stride + columns.start * kind;
        for (i64 row = 0; row < rows.count; row++, from += stride) {
            prefetch((const float *)(from + 8 * stride), columns.count * kind / 4);
            widen_run(kind, from, columns.count, piece + row * columns.count);
        }
        Matrix b = s.transposed ? (Matrix){piece, 1, columns.count} : (Matrix){piece, j.count, 1};
        gemm(&c, &a, &b, depth.count, piece + PIECE);
    }
}

static void block_task(const void *untyped, i64 index, int worker) {
    const Job *job = untyped;
    if (job->sizes->kind == INT8) multiply_block(INT8, job, index, worker);
    else multiply_block(BFLOAT16, job, index, worker);
}

KERNEL(matmul_narrow) {
    const Sizes *s = (const Sizes *)params;
    Job job = {s, (float *)operands[0], operands[1], (float *)operands[2], (float *)operands[3]};
    i64 blocks = ceil_div(s->m, s->block_m) * ceil_div(s->n, s->block_n);
    i64 cycles = (s->block_m + 8) * s->block_n * s->depth / TILE_COLUMNS;
    parallel_items(blocks, cycles, block_task, &job);
    return DONE;
}

/* params: the bytes of a code, and their number. */
KERNEL(widen) {
    if (params[0] == INT8) widen_run(INT8, operands[0], params[1], (float *)operands[1]);
    else widen_run(BFLOAT16, operands[0], params[1], (float *)operands[1]);
    return DONE;
}
