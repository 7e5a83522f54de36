/* im2col: the input as a matrix with a row for each channel and tap, and a column for each output
 * pixel of each image. It is many times larger than the input, so only a block exists at a time. */
#pragma once
#include "conv.h"

enum { MOST_VECTORS = BLOCK_COLUMNS / LANES };

/* Where the windows of a block of columns lie. Offsets count from the block's first image. */
typedef struct {
    i64 vectors, first_image;
    ivec corner[3][MOST_VECTORS], offset[MOST_VECTORS];
    int step[MOST_VECTORS];     /* 1 or 2 if a vector's offsets rise evenly by that, or else 0 */
    int in_plane[MOST_VECTORS]; /* its first offset, counted from its own image */
} Windows;

/* A vector is filled a row of the output at a time, and most vectors lie in one row. */
static void find_windows(const Conv *c, Span columns, Windows *w) {
    i64 image = columns.start, place[3], image_size = c->groups * c->channels * volume(c->size);
    for (int axis = 2; axis >= 0; axis--) place[axis] = next_digit(&image, c->out[axis]);
    w->vectors = ceil_div(columns.count, LANES), w->first_image = image;
    const ivec lane = lane_index(), none = {0};
    for (i64 v = 0; v < w->vectors; v++) {
        /* A spare lane sees only padding. */
        ivec corner[3] = {none + (int)c->size[0], none, none}, offsets = none;
        int used = MIN(LANES, columns.count - v * LANES);
        int step = c->stride[2] <= 2 ? c->stride[2] : 0;
        for (int first = 0, count; first < used; first += count) {
            count = MIN(used - first, c->out[2] - place[2]);
            ivec in_row = (lane >= first) & (lane < first + count);
            ivec along = (in_row & (lane - first)) * (int)c->stride[2];
            int offset = 0;
            UNROLL for (int axis = 0; axis < 3; axis++) {
                int start = place[axis] * c->stride[axis] - c->before[axis];
                corner[axis] = (corner[axis] & ~in_row) | (in_row & start);
                offset = offset * c->size[axis] + start;
            }
            if (first == 0) w->in_plane[v] = offset;
            else if (offset != w->in_plane[v] + first * step || !(place[0] | place[1])) step = 0;
            corner[2] += along;
            offsets |= in_row & (along + (int)(offset + (image - w->first_image) * image_size));

            place[2] += count;
            for (int axis = 2; axis >= 0 && place[axis] == c->out[axis]; axis--) {
                place[axis] = 0;
                if (axis) place[axis - 1]++;
                else image++;
            }
        }
        UNROLL for (int axis = 0; axis < 3; axis++) w->corner[axis][v] = corner[axis];
        w->offset[v] = offsets, w->step[v] = step;
    }
}

/* Where one tap of a vector of windows reads. Lanes that fall on padding are not `inside`. */
typedef struct { _Alignas(32) ivec inside, offset; int step; } Gather;

INLINE void plan_gathers(const Conv *c, const Windows *w, i64 tap, Gather *gathers) {
    int shift[3], size[3], plane = volume(c->size);
    for (int axis = 2; axis >= 0; axis--) {
        shift[axis] = next_digit(&tap, c->kernel[axis]) * c->dilation[axis];
        size[axis] = c->size[axis];
    }
    int offset = (shift[0] * size[1] + shift[1]) * size[2] + shift[2];
    for (i64 v = 0; v < w->vectors; v++) {
        ivec inside = ~(ivec){0};
        UNROLL for (int axis = 0; axis < 3; axis++) {
            ivec place = w->corner[axis][v] + shift[axis];
            inside &= (place >= 0) & (place < size[axis]);
        }
        /* Whole vectors must stay in the plane: beyond it is another task's, or nobody's. */
        int first = w->in_plane[v] + offset, step = w->step[v];
        if (first < 0 || first + step * LANES > plane) step = 0;
        ivec offsets = w->offset[v] + offset;
        if (!step) offsets &= inside; /* offset 0 is always safe to read */
        gathers[v] = (Gather){inside, offsets, step};
    }
}

#define EVERY_OTHER(i) (2 * i)
#define FIRST_HALF_SPREAD(i) (i / 2 + i % 2 * LANES)
#define SECOND_HALF_SPREAD(i) (LANES / 2 + i / 2 + i % 2 * LANES)

INLINE vec gather(const float *plane, const Gather *g) {
    const float *first = plane + g->offset[0];
    vec value;
    if (g->step == 1) value = AT(first);
    else if (g->step == 2) value = SHUFFLE(AT(first), AT(first + LANES), EVERY_OTHER);
    else UNROLL for (int lane = 0; lane < LANES; lane++) value[lane] = plane[g->offset[lane]];
    return keep(g->inside, value);
}

INLINE void scatter_add(float *plane, const Gather *g, const float *from) {
    float *first = plane + g->offset[0];
    vec value = keep(g->inside, AT(from)), zero = {0};
    if (g->step == 1) AT(first) += value;
    else if (g->step == 2) {
        AT(first) += SHUFFLE(value, zero, FIRST_HALF_SPREAD);
        AT(first + LANES) += SHUFFLE(value, zero, SECOND_HALF_SPREAD);
    } else UNROLL for (int lane = 0; lane < LANES; lane++)
        if (g->inside[lane]) plane[g->offset[lane]] += from[lane];
}

/* IM2COL fills `block` with some rows of the matrix. COL2IM adds them back into the images. */
enum Way { IM2COL, COL2IM };
INLINE void move_windows(enum Way way, const Conv *c, float *images, i64 group, const Windows *w,
                         Span rows, Panels block) {
    i64 taps = volume(c->kernel), size = volume(c->size);
    uint64_t vectors = w->vectors;
    images += (w->first_image * c->groups + group) * c->channels * size;
    Gather gathers[MOST_VECTORS];
    for (i64 first = 0; first < MIN(taps, rows.count); first++) {
        plan_gathers(c, w, (rows.start + first) % taps, gathers);
        float *plane = images + (rows.start + first) / taps * size;
        for (i64 row = first; row < rows.count; row += taps, plane += size)
            for (uint64_t v = 0; v < vectors; v++) {
                float *at = block.at + row * block.row + v / 2 * block.panel + v % 2 * LANES;
                if (way == IM2COL) AT(at) = gather(plane, gathers + v);
                else scatter_add(plane, gathers + v, at);
            }
    }
}
