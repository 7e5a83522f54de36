// Convolution and its two gradients, each as one matrix product for each group of channels.
// The matrix of image patches is implicit: its elements are looked up as the tiles need them.
#include "product.cuh"
#include "window.cuh"

// Positions in the three arrays. Channels count within a group: c of the input, o of the output.
struct Geometry {
    Window window;
    int groups, channels, filters;

    __device__ int in_x(int sample, int group, int c, int input) const {
        return ((sample * groups + group) * channels + c) * window.inputs.size + input;
    }
    __device__ int in_y(int sample, int group, int o, int output) const {
        return ((sample * groups + group) * filters + o) * window.outputs.size + output;
    }
    __device__ int in_w(int group, int o, int c_and_tap) const {
        return (group * filters + o) * channels * window.taps.size + c_and_tap;
    }

    // The patch matrix has a row for each (c, tap), and a column for each (sample, output).
    __device__ T patch(const T *x, int group, int row, int column) const {
        int tap = window.taps.peel(row), output = window.outputs.peel(column);
        int input = window.input_of(output, tap);
        return input < 0 ? T(0) : x[in_x(column, group, row, input)];
    }
    __device__ int beside_patch(int group, int o, int column) const {
        int output = window.outputs.peel(column);
        return in_y(column, group, o, output);
    }
};

// y = w @ patches
extern "C" __global__ void __launch_bounds__(BLOCK)
conv(const T *x, const T *w, T *y, Product p, Geometry g) {
    product(p, y,
            [&](int group, int o, int k) { return w[g.in_w(group, o, k)]; },
            [&](int group, int k, int n) { return g.patch(x, group, k, n); },
            [&](int group, int o, int n) { return g.beside_patch(group, o, n); });
}

// dw = dy @ patches.T
extern "C" __global__ void __launch_bounds__(BLOCK)
conv_weight_grad(const T *x, const T *dy, T *dw, Product p, Geometry g) {
    product(p, dw,
            [&](int group, int o, int k) { return dy[g.beside_patch(group, o, k)]; },
            [&](int group, int k, int n) { return g.patch(x, group, n, k); },
            [&](int group, int o, int n) { return g.in_w(group, o, n); });
}

// Here k is (o, tap) and n is (sample, input): each input gathers from the windows that met it.
extern "C" __global__ void __launch_bounds__(BLOCK)
conv_data_grad(const T *dy, const T *w, T *dx, Product p, Geometry g) {
    auto weight = [&](int group, int c, int k) {
        int tap = g.window.taps.peel(k);
        return w[g.in_w(group, k, c * g.window.taps.size + tap)];
    };
    auto gradient = [&](int group, int k, int n) {
        int tap = g.window.taps.peel(k), input = g.window.inputs.peel(n);
        int output = g.window.output_of(input, tap);
        return output < 0 ? T(0) : dy[g.in_y(n, group, k, output)];
    };
    auto place = [&](int group, int c, int n) {
        int input = g.window.inputs.peel(n);
        return g.in_x(n, group, c, input);
    };
    product(p, dx, weight, gradient, place);
}
