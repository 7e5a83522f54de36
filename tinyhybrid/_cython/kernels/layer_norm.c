/* Normalisation with statistics taken along the axis of gamma. params: Settings. */
#include "lines.h"
#include "normalize_wide.h"

/* The gradients of gamma and beta are first summed within each of `groups` groups of bundles. */
typedef struct { Lines lines; i64 eps, groups; } Settings;
typedef struct { const Settings *settings; const void *arrays; float *partial; } Job;

/* The part of gamma or beta that goes with the vector at `i` in a line. */
INLINE vec weights(const float *all, Bundle bundle, i64 i, i64 n) {
    return bundle.along ? load_some(all + i, n, 0) : splat(all[i]);
}

INLINE void add_to_weights(float *all, Bundle bundle, i64 i, i64 n, vec x) {
    if (bundle.along) store_some(all + i, n, load_some(all + i, n, 0) + x);
    else all[i] += horizontal_sum(only_first(n, x));
}

INLINE vec statistics(const float *all, Bundle bundle) {
    return bundle.along ? splat(all[bundle.first]) : load_some(all + bundle.first, bundle.lanes, 1);
}

INLINE Population population_at(Bundle bundle, i64 lane) {
    return (Population){bundle.first + lane, bundle.offset + lane, bundle.length, bundle.stride,
                        .width = 1, .channel_step = 1};
}

/* The variance comes from distances to a rough mean: mean(x^2) - mean(x)^2 would cancel. */
INLINE void forward(Forward a, Bundle bundle, double eps) {
    const float share = 1.f / bundle.length;
    Sum values = {0}, distances = {0}, squares = {0};
    EACH_IN(bundle, add_to(&values, load_some(a.x + at, n, 0)));
    vec rough = line_total(values, bundle) * share;
    EACH_IN(bundle, {
        vec distance = only_first(n, load_some(a.x + at, n, 0) - rough);
        add_to(&distances, distance), add_to(&squares, distance * distance);
    });
    vec error = line_total(distances, bundle) * share;
    vec var = at_least(splat(0), line_total(squares, bundle) * share - error * error);
    vec scale = 1 / vec_sqrt(var + (float)eps);
    EACH_IN(bundle, {
        vec unit = (load_some(a.x + at, n, 0) - rough - error) * scale;
        store_some(a.y + at, n,
                   unit * weights(a.gamma, bundle, i, n) + weights(a.beta, bundle, i, n));
    });
    store_some(a.mean + bundle.first, bundle.lanes, rough + error);
    store_some(a.var + bundle.first, bundle.lanes, var);
    ivec unsuited = ~SUITS_FLOATS(rough, var + (float)eps) & first_lanes(bundle.lanes);
    for (i64 lane = 0; any_lane(unsuited) && lane < bundle.lanes; lane++)
        if (unsuited[lane]) wide_forward(&a, population_at(bundle, lane), eps);
}

INLINE void backward(Backward a, Bundle bundle, double eps) {
    const float share = 1.f / bundle.length;
    vec mean = statistics(a.mean, bundle), spread = statistics(a.var, bundle) + (float)eps;
    if (any_lane(~SUITS_FLOATS(mean, spread))) {
        for (i64 lane = 0; lane < bundle.lanes; lane++)
            wide_backward(&a, population_at(bundle, lane), eps);
        return;
    }
    vec scale = 1 / vec_sqrt(spread);
    Sum plain = {0}, weighted = {0};
    EACH_IN(bundle, {
        vec dy = load_some(a.dy + at, n, 0), g = dy * weights(a.gamma, bundle, i, n);
        vec unit = only_first(n, (load_some(a.x + at, n, 0) - mean) * scale);
        add_to(&plain, g), add_to(&weighted, g * unit);
        add_to_weights(a.dgamma, bundle, i, n, dy * unit);
        add_to_weights(a.dbeta, bundle, i, n, dy);
    });
    vec drift = line_total(plain, bundle) * share, slope = line_total(weighted, bundle) * share;
    EACH_IN(bundle, {
        vec g = load_some(a.dy + at, n, 0) * weights(a.gamma, bundle, i, n);
        vec unit = (load_some(a.x + at, n, 0) - mean) * scale;
        store_some(a.dx + at, n, (g - drift - unit * slope) * scale);
    });
}

static void forward_bundles(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    const Forward arrays = *(const Forward *)job->arrays;
    const Lines lines = job->settings->lines;
    const double eps = real(job->settings->eps);
    for (i64 index = begin; index < end; index++)
        if (lines.inner == 1) forward(arrays, bundle_at(lines, index, 1), eps);
        else forward(arrays, bundle_at(lines, index, 0), eps);
}

static void backward_groups(const void *shared, i64 begin, i64 end) {
    const Job *job = shared;
    Backward arrays = *(const Backward *)job->arrays;
    const Lines lines = job->settings->lines;
    const double eps = real(job->settings->eps);
    const i64 bundles = count_bundles(lines), per_group = ceil_div(bundles, job->settings->groups);
    for (i64 group = begin; group < end; group++) {
        arrays.dgamma = job->partial + 2 * group * lines.length;
        arrays.dbeta = arrays.dgamma + lines.length;
        memset(arrays.dgamma, 0, 2 * lines.length * sizeof(float));
        for (i64 index = group * per_group; index < MIN(bundles, (group + 1) * per_group); index++)
            if (lines.inner == 1) backward(arrays, bundle_at(lines, index, 1), eps);
            else backward(arrays, bundle_at(lines, index, 0), eps);
    }
}

static void add_groups(float *total, const float *partial, i64 groups, i64 length) {
    EACH_VECTOR(length, {
        Sum sum = {0};
        for (i64 g = 0; g < groups; g++)
            add_to(&sum, load_some(partial + 2 * g * length + i, n, 0));
        store_some(total + i, n, sum.earlier + sum.recent);
    });
}

KERNEL(layer_norm) {
    Forward arrays;
    memcpy(&arrays, operands, sizeof arrays);
    Job job = {(const Settings *)params, &arrays};
    Lines lines = job.settings->lines;
    parallel_ranges(count_bundles(lines), 2 * bundle_size(lines), forward_bundles, &job);
    return DONE;
}

KERNEL(layer_norm_grad) {
    Backward arrays;
    memcpy(&arrays, operands, sizeof arrays);
    Job job = {(const Settings *)params, &arrays, (float *)operands[8]};
    Lines lines = job.settings->lines;
    i64 groups = job.settings->groups, size = lines.outer * lines.length * lines.inner;
    parallel_ranges(groups, 2 * size / groups, backward_groups, &job);
    add_groups(arrays.dgamma, job.partial, groups, lines.length);
    add_groups(arrays.dbeta, job.partial + lines.length, groups, lines.length);
    return DONE;
}
