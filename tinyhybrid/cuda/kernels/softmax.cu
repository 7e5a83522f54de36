// Softmax, or with `logarithm` its logarithm, and their gradients.
#include "lines.cuh"

extern "C" __global__ void softmax(const T *x, T *y, Lines lines, int logarithm) {
    Member me(lines);
    T top = -infinity(), total = 0;  // subtracting the largest score keeps exp from overflowing
    for (int i = me.first; i < me.length; i += me.step) top = Larger()(top, x[me.at(i)]);
    top = me.combine(top, Larger());
    for (int i = me.first; i < me.length; i += me.step) total += exp(x[me.at(i)] - top);
    total = me.combine(total, Add());
    for (int i = me.first; i < me.length; i += me.step) {
        int at = me.at(i);
        y[at] = logarithm ? x[at] - top - log(total) : exp(x[at] - top) / total;
    }
}

extern "C" __global__ void softmax_grad(const T *dy, const T *y, T *dx, Lines lines,
                                        int logarithm) {
    Member me(lines);
    T total = 0;
    for (int i = me.first; i < me.length; i += me.step) {
        int at = me.at(i);
        total += logarithm ? dy[at] : dy[at] * y[at];
    }
    total = me.combine(total, Add());
    for (int i = me.first; i < me.length; i += me.step) {
        int at = me.at(i);
        dx[at] = logarithm ? dy[at] - exp(y[at]) * total : y[at] * (dy[at] - total);
    }
}
