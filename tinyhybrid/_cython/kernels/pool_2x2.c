/* The commonest pooling of all, the maximum of 2 x 2 with stride 2, needs no patches. Each lane
 * has a window. A vector may run past the end of a row, since the next rows are stored later. */
#include "simd.h"
#include "tasks.h"

typedef struct { i64 planes, height, width; } Sizes; /* before pooling */
typedef struct { Sizes sizes; float *const *operands; } Job;

#define EVEN(i) (2 * i)
#define ODD(i) (2 * i + 1)
#define ZIP_LOW(i) (i / 2 + i % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + LANES / 2)

/* The left and the right place of each window, from one row. `room` floats are left. */
INLINE void load_pairs(const float *at, i64 room, vec *places) {
    vec low = load_some(at, room, 0), high = low;
    if (room > LANES) high = load_some(at + LANES, room - LANES, 0);
    places[0] = SHUFFLE(low, high, EVEN), places[1] = SHUFFLE(low, high, ODD);
}

INLINE void store_pairs(float *at, i64 room, i64 windows, const vec *places) {
    store_some(at, room, SHUFFLE(places[0], places[1], ZIP_LOW));
    if (2 * windows > LANES)
        store_some(at + LANES, room - LANES, SHUFFLE(places[0], places[1], ZIP_HIGH));
}

static void pool_plane(const void *untyped, i64 plane, int worker) {
    const Job *job = untyped;
    const i64 width = job->sizes.width, size = job->sizes.height * width;
    const i64 down = job->sizes.height / 2, across = width / 2;
    const float *before = job->operands[0] + plane * size;
    float *after = job->operands[1] + plane * down * across;
    for (i64 y = 0; y < down; y++)
        for (i64 x = 0; x < across; x += LANES) {
            const i64 large = 2 * (y * width + x), small = y * across + x;
            vec places[4];
            load_pairs(before + large, size - large, places);
            load_pairs(before + large + width, size - large - width, places + 2);
            vec best = places[0];
            UNROLL for (int i = 1; i < 4; i++) /* NaN wins */
                best = blend((places[i] > best) | (places[i] != places[i]), places[i], best);
            store_some(after + small, down * across - small, best);
        }
}

static void unpool_plane(const void *untyped, i64 plane, int worker) {
    const Job *job = untyped;
    const i64 width = job->sizes.width, size = job->sizes.height * width;
    const i64 down = job->sizes.height / 2, across = width / 2, windows = down * across;
    const float *values = job->operands[0] + plane * windows;
    const float *before = job->operands[1] + plane * size;
    const float *after = job->operands[2] + plane * windows;
    float *result = job->operands[3] + plane * size;
    for (i64 y = 0; y < down; y++)
        for (i64 x = (across - 1) / LANES * LANES; x >= 0; x -= LANES) { /* the ragged end first */
            const i64 large = 2 * (y * width + x), small = y * across + x;
            vec places[4], unsent = load_some(values + small, windows - small, 0);
            const vec best = load_some(after + small, windows - small, 0);
            load_pairs(before + large, size - large, places);
            load_pairs(before + large + width, size - large - width, places + 2);
            UNROLL for (int i = 0; i < 4; i++) {
                ivec won = places[i] == best;
                places[i] = keep(won, unsent);
                unsent = keep(~won, unsent); /* so a tie goes to the first */
            }
            store_pairs(result + large, size - large, across - x, places);
            store_pairs(result + large + width, size - large - width, across - x, places + 2);
        }
    /* No window reaches an odd last row or column. */
    for (i64 y = 0; width % 2 && y < 2 * down; y++) result[y * width + width - 1] = 0;
    if (job->sizes.height % 2) memset(result + size - width, 0, width * sizeof(float));
}

static int run(Task task, char *const *operands, const i64 *params) {
    Job job = {*(const Sizes *)params, (float *const *)operands};
    parallel_items(job.sizes.planes, job.sizes.height * job.sizes.width / 2, task, &job);
    return DONE;
}

KERNEL(max_pool_2x2) { return run(pool_plane, operands, params); }
KERNEL(unpool_2x2) { return run(unpool_plane, operands, params); }
