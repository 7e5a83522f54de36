/* Sliding windows with a different plane in every lane. A patch of several planes is transposed
 * into the scratch with its padding written out. There each pixel is a whole vector, so any
 * stride, dilation and number of axes comes down to two tables of offsets. */
#pragma once
#include "epilogue.h"
#include "tasks.h"
#include "transpose.h"

/* How the planes on one side of the window, before or after it, are cut into patches. */
typedef struct {
    i64 size[3];           /* of a plane */
    i64 box[3];            /* of a patch, which may overlap its neighbours and the plane's edge */
    i64 start[3], step[3]; /* patch i begins at start + i * step */
    i64 skip[3];           /* it owns, and so stores, `step` places after skipping these */
    i64 plane, pixels;     /* the volumes of size and box */
} Side;

/* Made by `_cpu/patches.py`. Window p meets pixel `corners[p] + taps[t]` of the input patch. */
typedef struct {
    Side in, out;
    i64 grid[3], count, tap_count;
    ADDRESS const i64 *corners, *taps;
} Patches;

/* `lanes` planes that lie `stride` apart. What is stored into them goes through any `epilogue`. */
typedef struct { float *at; i64 stride, lanes; const Epilogue *epilogue; } Planes;

/* The part of a patch that is in its plane, and where that starts in each of the two. */
typedef struct { i64 count[3], in_plane, in_box; } Overlap;

/* For `loading` it is all such pixels, and for storing those that the patch owns. */
INLINE Overlap overlap_of(int loading, const Patches *p, const Side *side, i64 patch) {
    Overlap o = {0};
    i64 origin[3];
    for (int axis = 2; axis >= 0; axis--)
        origin[axis] = side->start[axis] + next_digit(&patch, p->grid[axis]) * side->step[axis];
    for (int axis = 0; axis < 3; axis++) {
        i64 first = origin[axis] + (loading ? 0 : side->skip[axis]);
        i64 end = MIN(first + (loading ? side->box : side->step)[axis], side->size[axis]);
        first = MAX(first, 0), o.count[axis] = MAX(end - first, 0);
        o.in_plane = o.in_plane * side->size[axis] + first;
        o.in_box = o.in_box * side->box[axis] + first - origin[axis];
    }
    return o;
}

/* Copy a patch into `to`, `width` floats for each pixel, with `padding` outside the planes. */
#define load_patch PER_LEVEL(load_patch)
void load_patch(const Patches *p, const Side *side, i64 patch, Planes planes, float padding,
                float *to, i64 width);

#define store_patch PER_LEVEL(store_patch)
void store_patch(const Patches *p, const Side *side, i64 patch, Planes planes, const float *from,
                 i64 width);

INLINE i64 patch_cycles(const Patches *p) {
    return 4 * p->in.pixels + p->out.pixels * p->tap_count;
}
