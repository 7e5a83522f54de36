/* RMS normalisation of each row. operands: x, gamma, y. params: Settings. */
#include "lines.h"

typedef struct { i64 rows, length, eps; } Settings;
typedef struct { Settings settings; const float *x, *gamma; float *y; } Job;

static void normalize_rows(const void *shared, i64 begin, i64 end) {
    const Job job = *(const Job *)shared;
    const i64 length = job.settings.length;
    const double eps = real(job.settings.eps);
    for (i64 row = begin; row < end; row++) {
        const float *x = job.x + row * length;
        float *y = job.y + row * length;
        Sum squares = {0};
        EACH_VECTOR(length, add_to(&squares, load_some(x + i, n, 0) * load_some(x + i, n, 0)));
        double square = horizontal_sum(squares.earlier + squares.recent) / length + eps;
        if (square > 1e-30 && square < 1e30) {
            float scale = 1 / sqrt(square);
            EACH_VECTOR(length, store_some(y + i, n, load_some(x + i, n, 0) * scale *
                                                         load_some(job.gamma + i, n, 0)));
            continue;
        }
        double total = 0; /* the squares do not fit a float */
        for (i64 i = 0; i < length; i++) total += (double)x[i] * x[i];
        for (i64 i = 0; i < length; i++) y[i] = x[i] / sqrt(total / length + eps) * job.gamma[i];
    }
}

KERNEL(rms_norm) {
    float *const *arrays = (float *const *)operands;
    Job job = {*(const Settings *)params, arrays[0], arrays[1], arrays[2]};
    parallel_ranges(job.settings.rows, 2 * job.settings.length, normalize_rows, &job);
    return DONE;
}
