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

// A line's values become `(x * shrink - mean - residue) * scale`. The variance itself may overflow,
// and the mean may need more digits than a T has, so those that the operator returns will not do.
struct Standard {
    T shrink, mean, residue, scale;
    __device__ T operator()(T x) const { return (x * shrink - mean - residue) * scale; }
    __device__ T over_std(T g) const { return g * (scale * shrink); }
};

// Doubles hold the square of any float. For doubles, a power of two brings the line near 1.
__device__ inline double shrink_of(const T *lowest, const T *highest, int line, double eps) {
    if (sizeof(T) < 8) return 1;
    double largest = Larger()(Larger()(-double(lowest[line]), double(highest[line])), sqrt(eps));
    return largest > 0x1p400 ? 0x1p-600 : largest < 0x1p-400 ? 0x1p600 : 1;
}

// Measuring from the line's first element saves the variance from cancelling when the mean is
// large.
extern "C" __global__ void moment_sums(const T *x, const T *lowest, const T *highest, Sums *sums,
                                       Lines lines, double eps) {
    Member me(lines);
    Sums own = {0, 0};
    double shrink = me.length ? shrink_of(lowest, highest, me.line, eps) : 1;
    double origin = x[me.start] * shrink;
    for (int i = me.first; i < me.length; i += me.step) {
        double distance = (sizeof(T) < 8 ? x[me.at(i)] : x[me.at(i)] * shrink) - origin;
        own = own + Sums{distance, distance * distance};
    }
    own = me.combine(own, Add());
    if (me.leads()) sums[me.part()] = own;
}

extern "C" __global__ void moments(const T *x, const T *lowest, const T *highest, const Sums *sums,
                                   T *mean, T *var, Standard *standards, Lines lines, double eps,
                                   int parts) {
    int line = thread_number();
    if (line >= lines.count) return;
    Sums total = total_of(sums, line, parts);
    double shrink = shrink_of(lowest, highest, line, eps), origin = x[lines.starts(line)] * shrink;
    double shift = total.first / lines.length;
    double spread = Larger()(total.second / lines.length - shift * shift, 0.0);
    mean[line] = (origin + shift) / shrink;
    var[line] = spread / shrink / shrink;
    // Floats shrink only now, so that neither a distance nor the scale leaves their range.
    double std = spread == 0 ? sqrt(eps) * shrink : sqrt(spread + eps * shrink * shrink), more = 1;
    if (sizeof(T) < 8 && spread > 0) more = std > 0x1p60 ? 0x1p-60 : std < 0x1p-60 ? 0x1p60 : 1;
    T rounded = (origin + shift) * more;
    standards[line] = {T(shrink * more), rounded, T(origin * more - rounded + shift * more),
                       T(1 / (std * more))};
}

extern "C" __global__ void normalize(const T *x, const T *gamma, const T *beta,
                                     const Standard *standards, T *y, Places places, int count) {
    int i = thread_number();
    if (i >= count) return;
    int c = places.channel(i);
    y[i] = gamma[c] * standards[places.statistic(i)](x[i]) + beta[c];
}

// The sums of g and of g times the normalised x, where g is dy, or if `scaled` dy times gamma.
extern "C" __global__ void gradient_sums(const T *dy, const T *x, const T *gamma,
                                         const Standard *standards, Sums *sums, Lines lines,
                                         Places places, int scaled) {
    Member me(lines);
    Sums own = {0, 0};
    for (int i = me.first; i < me.length; i += me.step) {
        int at = me.at(i);
        T g = scaled ? dy[at] * gamma[places.channel(at)] : dy[at];
        own = own + Sums{g, g * standards[places.statistic(at)](x[at])};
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

extern "C" __global__ void normalize_grad(const T *dy, const T *x, const T *gamma,
                                          const Standard *standards, const T *first,
                                          const T *second, T *dx, Places places, int scaled,
                                          int length, int count) {
    int i = thread_number();
    if (i >= count) return;
    int s = places.statistic(i);
    T scale = gamma[places.channel(i)];
    T drift = (first[s] + standards[s](x[i]) * second[s]) / length;
    dx[i] = standards[s].over_std(dy[i] * scale - (scaled ? drift : drift * scale));
}
