/* Winograd's products for LANES filters, straight from their taps: G w Gt is never stored. */
#pragma once
#include "gemm.h"

enum { FLY_CHANNELS = 32 };              /* `_cpu/winograd.py` repeats it */
enum { FLY_TILES = LEVEL == 2 ? 4 : 2 }; /* six times as many sums fill the registers */

typedef struct {
    const vec *taps;     /* [channel][3][3], with a filter in each lane */
    const float *inputs; /* [point][tile][FLY_CHANNELS] */
    float *sums;         /* [point][tile][TILE_COLUMNS] */
    i64 input_plane, sum_plane, tiles, channels, add;
    const float *next; /* the weights that come after these, in rows that lie `stride` apart */
    i64 stride;
} Fly;

/* Each row of G is whole numbers times a factor, and the factors can wait until the end. */
static const float G_FACTORS[6] = {1 / 4.f, -1 / 6.f, -1 / 6.f, 1 / 24.f, 1 / 24.f, 1};

INLINE vec times_row_of_g(int row, vec a, vec b, vec c) {
    if (row == 0 || row == 5) return row ? c : a;
    if (row <= 2) return row == 1 ? a + c + b : a + c - b;
    return row == 3 ? a + 4 * c + (b + b) : a + 4 * c - (b + b);
}

INLINE void first_half(int row, const Fly *f, vec (*to)[3]) {
    for (i64 c = 0; c < f->channels; c++)
        UNROLL for (int j = 0; j < 3; j++) {
            const vec *column = f->taps + 9 * c + j;
            to[c][j] = times_row_of_g(row, column[0], column[3], column[6]);
        }
}

/* One row of six points, for FLY_TILES tiles. */
static void multiply_row_of_points(const Fly *f, int row, i64 tile, const vec (*half)[3]) {
    const float *next = f->next + row * 9 * FLY_CHANNELS / 6;
    const float *x[6];
    vec sum[6][FLY_TILES] = {0};
    UNROLL for (int j = 0; j < 6; j++)
        x[j] = f->inputs + (6 * row + j) * f->input_plane + tile * FLY_CHANNELS;
    for (i64 c = 0; c < f->channels; c++) {
        prefetch(next + c / 2 % LANES * f->stride + c % 2 * 32, 32); /* a little at a time */
        UNROLL for (int j = 0; j < 6; j++) {
            vec weight = times_row_of_g(j, half[c][0], half[c][1], half[c][2]);
            UNROLL for (int t = 0; t < FLY_TILES; t++)
                sum[j][t] += x[j][t * FLY_CHANNELS + c] * weight;
        }
    }
    UNROLL for (int j = 0; j < 6; j++) {
        float *to = f->sums + (6 * row + j) * f->sum_plane + tile * TILE_COLUMNS;
        float factor = G_FACTORS[row] * G_FACTORS[j];
        UNROLL for (int t = 0; t < FLY_TILES; t++, to += TILE_COLUMNS)
            AT(to) = f->add ? AT(to) + sum[j][t] * factor : sum[j][t] * factor;
    }
}

static void multiply_on_the_fly(const Fly *f) {
    _Alignas(64) vec half[FLY_CHANNELS][3];
    UNROLL for (int row = 0; row < 6; row++) {
        first_half(row, f, half);
        for (i64 tile = 0; tile < f->tiles; tile += FLY_TILES)
            multiply_row_of_points(f, row, tile, half);
    }
}
