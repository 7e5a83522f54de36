// Batch and layer normalisation. Blocks cannot wait for each other, so each pass is a few kernels:
// sums over parts of lines, then their totals, then the elementwise result.
#include "lines.cuh"

// From an element's position to that of its mean and variance, and to that of its gamma and beta.
struct Places { Layout statistic, channel; };

struct Sums {
    double first, second;
    __device__ Sums operator+(Sums other) const {
        return {first + other.first, second + other.second};
    }
};

__device__ inline Sums total_of(const Sums *sums, int line, int parts) {
    Sums total = {0, 0};
    for (int part = 0; part < parts; part++) total = total + sums[line * parts + part];
    return total;
}

// Measuring from the line's first element saves the variance from cancelling when the mean is
// large.
extern "C" __global__ void moment_sums(const T *x, Sums *sums, Lines lines) {
    Member me(lines);
    Sums own = {0, 0};
    double origin = x[me.start];
    for (int i = me.first; i < me.length; i += me.step) {
        double distance = x[me.at(i)] - origin;
        own = own + Sums{distance, distance * distance};
    }
    own = me.combine(own, Add());
    if (me.leads()) sums[me.part()] = own;
}

extern "C" __global__ void moments(const T *x, const Sums *sums, T *mean, T *var, Lines lines,
                                   int parts) {
    int line = thread_number();
    if (line >= lines.count) return;
    Sums total = total_of(sums, line, parts);
    double shift = total.first / lines.length;
    mean[line] = x[lines.starts(line)] + shift;
    var[line] = Larger()(total.second / lines.length - shift * shift, 0.0);
}

extern "C" __global__ void normalize(const T *x, const T *gamma, const T *beta, const T *mean,
                                     const T *var, T *y, Places places, T eps, int count) {
    int i = thread_number();
    if (i >= count) return;
    int s = places.statistic(i), c = places.channel(i);
    y[i] = gamma[c] * ((x[i] - mean[s]) / sqrt(var[s] + eps)) + beta[c];
}

// The sums of g and of g times the normalised x, where g is dy, or if `scaled` dy times gamma.
extern "C" __global__ void gradient_sums(const T *dy, const T *x, const T *gamma, const T *mean,
                                         const T *var, Sums *sums, Lines lines, Places places,
                                         T eps, int scaled) {
    Member me(lines);
    Sums own = {0, 0};
    for (int i = me.first; i < me.length; i += me.step) {
        int at = me.at(i), s = places.statistic(at);
        T g = scaled ? dy[at] * gamma[places.channel(at)] : dy[at];
        own = own + Sums{g, g * ((x[at] - mean[s]) / sqrt(var[s] + eps))};
    }
    own = me.combine(own, Add());
    if (me.leads()) sums[me.part()] = own;
}

extern "C" __global__ void gradient_totals(const Sums *sums, T *first, T *second, int parts,
                                           int count) {
    int line = thread_number();
    if (line >= count) return;
    Sums total = total_of(sums, line, parts);
    first[line] = total.first;
    second[line] = total.second;
}

extern "C" __global__ void normalize_grad(const T *dy, const T *x, const T *gamma, const T *mean,
                                          const T *var, const T *first, const T *second, T *dx,
                                          Places places, T eps, int scaled, int length, int count) {
    int i = thread_number();
    if (i >= count) return;
    int s = places.statistic(i);
    T scale = gamma[places.channel(i)], deviation = sqrt(var[s] + eps);
    T drift = (first[s] + (x[i] - mean[s]) / deviation * second[s]) / length;
    dx[i] = (dy[i] * scale - (scaled ? drift : drift * scale)) / deviation;
}
