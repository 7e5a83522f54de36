/* Between planes of pixels and transformed tiles, a strip and a vector of channels at a time. */
#include "winograd.h"

/* Its rows and columns are those of the results. */
typedef struct { i64 image; Span rows, columns; } Strip;

INLINE Strip strip_at(const Job *job, i64 index) {
    Span columns = next_span(&index, job->out.width, 4 * job->plan->strip_across);
    Span rows = next_span(&index, job->out.height, 4 * job->plan->strip_down);
    return (Strip){index, rows, columns};
}

/* The pixels along one axis that the tiles of these results read, less any padding. */
INLINE Span reach(Span results, i64 side, i64 padding, i64 size) {
    i64 start = results.start - padding, end = start + round_up(results.count, 4) + side - 4;
    return (Span){MAX(start, 0), MAX(MIN(end, size) - MAX(start, 0), 0)};
}

INLINE i64 transform_strips(enum Transform kind, const Job *job, Span strips, Span channels,
                            Points to) {
    static const vec zeros[6];
    const Images from = kind == OF_INPUT ? job->in : job->out;
    const i64 side = kind == OF_INPUT ? 6 : 4, plane = from.height * from.width;
    _Alignas(64) vec pixels[STRIP_PIXELS];
    i64 tiles = 0;
    for (i64 index = strips.start; index < strips.start + strips.count; index++) {
        const Strip s = strip_at(job, index);
        const Span rows = reach(s.rows, side, from.top, from.height);
        const Span columns = reach(s.columns, side, from.left, from.width);
        const i64 joined = columns.count == from.width ? rows.count : 1;
        for (i64 c = 0; c < channels.count; c += LANES) {
            const float *corner = from.at + (s.image * from.channels + channels.start + c) * plane;
            corner += rows.start * from.width + columns.start;
            for (i64 row = 0; row < rows.count; row += joined)
                to_lanes(corner + row * from.width, plane, channels.count - c,
                         joined * columns.count, (float *)(pixels + row * columns.count), LANES);

            float *points = channel_of(to, c) + tiles * to.width;
            for (i64 down = 0; down < s.rows.count; down += 4)
                for (i64 across = 0; across < s.columns.count; across += 4, points += to.width) {
                    const i64 y = s.rows.start + down - from.top - rows.start;
                    const i64 x = s.columns.start + across - from.left - columns.start;
                    const vec *row[6];
                    UNROLL for (int i = 0; i < side; i++)
                        row[i] = is_below(y + i, rows.count) ? pixels + (y + i) * columns.count + x
                                                             : zeros;
                    vec half[6][6], line[6], result[6];
                    UNROLL for (int j = 0; j < side; j++) {
                        UNROLL for (int i = 0; i < side; i++)
                            line[i] = is_below(x + j, columns.count) ? row[i][j] : (vec){0};
                        transform_line(kind, line, result);
                        UNROLL for (int i = 0; i < 6; i++) half[i][j] = result[i];
                    }
                    transform_rows(kind, half, points_at(points, to.plane));
                }
        }
        tiles += ceil_div(s.rows.count, 4) * ceil_div(s.columns.count, 4);
    }
    return tiles;
}

i64 transform_block(enum Transform kind, const Job *job, Span strips, Span channels, Points to) {
    if (kind == OF_INPUT) return transform_strips(OF_INPUT, job, strips, channels, to);
    return transform_strips(OF_GRADIENT, job, strips, channels, to);
}

void store_block(const Job *job, Span strips, i64 panel, Points from) {
    const Images to = job->out;
    const i64 plane = to.height * to.width;
    _Alignas(64) vec pixels[STRIP_PIXELS], zeros = {0};
    for (i64 index = strips.start; index < strips.start + strips.count; index++) {
        const Strip s = strip_at(job, index);
        const i64 width = s.columns.count, joined = width == to.width ? s.rows.count : 1;
        for (i64 o = panel; o < MIN(panel + TILE_COLUMNS, to.channels); o += LANES) {
            float *points = from.at + o - panel;
            for (i64 y = 0; y < s.rows.count; y += 4)
                for (i64 x = 0; x < width; x += 4, points += from.width) {
                    vec tile[4][4];
                    transform(TO_OUTPUT, points_at(points, from.plane),
                              (Square){(float *)tile, 4 * LANES, LANES});
                    /* Every one of the 36 points has a share in a corner of the tile. */
                    zeros += 0 * (tile[0][0] + tile[0][3] + tile[3][0] + tile[3][3]);
                    UNROLL for (int j = 0; j < 4; j++)
                        if (x + j < width)
                            UNROLL for (int i = 0; i < 4; i++)
                                pixels[(y + i) * width + x + j] = tile[i][j];
                }
            float *corner = to.at + (s.image * to.channels + o) * plane;
            corner += s.rows.start * to.width + s.columns.start;
            for (i64 row = 0; row < s.rows.count; row += joined)
                finish_from_lanes(job->epilogue, (float *)(pixels + row * width), LANES,
                                  joined * width, corner + row * to.width, plane, to.channels - o);
        }
        from.at += ceil_div(s.rows.count, 4) * ceil_div(width, 4) * from.width;
    }
    note_non_finite(zeros, job->unfit);
}

void note_uneven(const Job *job, Images images, Span strips, float *scratch) {
    for (i64 index = strips.start; index < strips.start + strips.count && !*job->uneven; index++) {
        const Strip s = strip_at(job, index);
        if (s.columns.start == 0 && !looks_even(images, job->out, s.image, s.rows, scratch))
            *job->uneven = 1;
    }
}
