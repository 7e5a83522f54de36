/* Moving patches between planes and lanes. */
#include "patches.h"

/* Copy the pixels of a patch that are in the plane: all of them in, or those it owns out. */
INLINE void move_patch(int loading, const Patches *p, const Side *side, i64 patch, Planes planes,
                       float padding, float *pixels, i64 width) {
    Overlap o = overlap_of(loading, p, side, patch);
    i64 *count = o.count;
    i64 inside = count[0] * count[1] * count[2];
    if (loading && inside < side->pixels)
        for (i64 i = 0; i < side->pixels * width; i += LANES) AT(pixels + i) = splat(padding);
    if (!inside) return;
    if (count[2] == side->size[2] && count[2] == side->box[2]) /* the rows join up */
        count[2] *= count[1], count[1] = 1;

    for (i64 lane = 0; lane < width; lane += LANES)
        for (i64 z = 0; z < count[0]; z++)
            for (i64 y = 0; y < count[1]; y++) {
                float *row = planes.at + lane * planes.stride + o.in_plane;
                row += (z * side->size[1] + y) * side->size[2];
                float *box = pixels + lane;
                box += (o.in_box + (z * side->box[1] + y) * side->box[2]) * width;
                i64 lanes = planes.lanes - lane;
                if (loading) to_lanes(row, planes.stride, lanes, count[2], box, width);
                else finish_from_lanes(planes.epilogue, box, width, count[2], row, planes.stride,
                                       lanes);
            }
}

void load_patch(const Patches *p, const Side *side, i64 patch, Planes planes, float padding,
                float *to, i64 width) {
    move_patch(1, p, side, patch, planes, padding, to, width);
}

void store_patch(const Patches *p, const Side *side, i64 patch, Planes planes, const float *from,
                 i64 width) {
    move_patch(0, p, side, patch, planes, 0, (float *)from, width);
}
