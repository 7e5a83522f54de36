// A batch of matrix products. Transposing an operand only changes how it is read.
#include "product.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK)
    matmul(const T *a, const T *b, T *c, Product p) {
    auto from_a = [&](int item, int m, int k) {
        return a[item * p.rows * p.depth + (p.a_runs_along_k ? m * p.depth + k : k * p.rows + m)];
    };
    auto from_b = [&](int item, int k, int n) {
        return b[item * p.depth * p.columns +
                 (p.b_runs_along_k ? n * p.depth + k : k * p.columns + n)];
    };
    auto place = [&](int item, int m, int n) { return (item * p.rows + m) * p.columns + n; };
    product(p, c, from_a, from_b, place);
}
