/* The commonest pooling of all, the maximum of 2 x 2 with stride 2, needs no patches. Four windows
 * of a row go side by side, and the last four may overlap those before. */
#include "simd.h"
#include "tasks.h"

typedef struct { i64 planes, height, width; } Sizes; /* before pooling; `width` is at least 8 */
typedef struct { Sizes sizes; float *const *operands; } Job;

/* The four places of each of four windows, in reading order. */
INLINE void load_windows(const float *at, i64 width, quad places[4]) {
    UNROLL for (int row = 0; row < 2; row++, at += width) {
        places[2 * row] = SHUFFLE_QUADS(QUAD(at), QUAD(at + 4), 0, 2, 4, 6);
        places[2 * row + 1] = SHUFFLE_QUADS(QUAD(at), QUAD(at + 4), 1, 3, 5, 7);
    }
}

INLINE void store_windows(float *at, i64 width, const quad places[4]) {
    UNROLL for (int row = 0; row < 2; row++, at += width) {
        QUAD(at) = SHUFFLE_QUADS(places[2 * row], places[2 * row + 1], 0, 4, 1, 5);
        QUAD(at + 4) = SHUFFLE_QUADS(places[2 * row], places[2 * row + 1], 2, 6, 3, 7);
    }
}

/* Run the statements for each four windows: at `large` before pooling, and at `small` after. */
#define EACH_FOUR(s, plane, ...)                                                        \
    for (i64 y = 0, down = s.height / 2, across = s.width / 2; y < down; y++)           \
        for (i64 next = 0; next < across; next += 4) {                                  \
            i64 x = MIN(next, across - 4), small = (plane * down + y) * across + x;     \
            i64 large = (plane * s.height + 2 * y) * s.width + 2 * x;                   \
            __VA_ARGS__;                                                                \
        }

static void pool_plane(const void *untyped, i64 plane, int worker) {
    const Job *job = untyped;
    const Sizes s = job->sizes;
    float *before = job->operands[0], *after = job->operands[1];
    EACH_FOUR(s, plane, {
        quad places[4];
        load_windows(before + large, s.width, places);
        quad best = places[0];
        UNROLL for (int i = 1; i < 4; i++) {
            iquad wins = (places[i] > best) | (places[i] != places[i]); /* NaN wins */
            best = (quad)((wins & (iquad)places[i]) | (~wins & (iquad)best));
        }
        QUAD(after + small) = best;
    })
}

static void unpool_plane(const void *untyped, i64 plane, int worker) {
    const Job *job = untyped;
    const Sizes s = job->sizes;
    float *values = job->operands[0], *before = job->operands[1], *after = job->operands[2];
    float *result = job->operands[3];
    if (s.height % 2 || s.width % 2) /* no window reaches the last row or column */
        memset(result + plane * s.height * s.width, 0, s.height * s.width * sizeof(float));
    EACH_FOUR(s, plane, {
        quad places[4];
        load_windows(before + large, s.width, places);
        iquad unsent = (iquad)QUAD(values + small);
        UNROLL for (int i = 0; i < 4; i++) {
            iquad won = places[i] == QUAD(after + small);
            places[i] = (quad)(won & unsent);
            unsent &= ~won; /* so a tie goes to the first */
        }
        store_windows(result + large, s.width, places);
    })
}

static int run(Task task, char *const *operands, const i64 *params) {
    Job job = {*(const Sizes *)params, (float *const *)operands};
    parallel_items(job.sizes.planes, job.sizes.height * job.sizes.width / 2, task, &job);
    return DONE;
}

KERNEL(max_pool_2x2) { return run(pool_plane, operands, params); }
KERNEL(unpool_2x2) { return run(unpool_plane, operands, params); }
