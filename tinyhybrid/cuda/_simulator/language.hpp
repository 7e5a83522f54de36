// CUDA's additions to C++, so that an ordinary compiler can build a kernel for the simulator.
// Like NVRTC, it offers no standard headers. That also keeps compiling quick.
#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static  // blocks run one at a time, so they can all use the same memory
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define UNCHECKED __attribute__((no_sanitize("thread")))

typedef __SIZE_TYPE__ size_t;
struct uint3 { unsigned x, y, z; };
typedef uint3 dim3;
constexpr int warpSize = 32;

#define VECTORS(T)                                                  \
    struct alignas(2 * sizeof(T)) T##2 { T x, y; };                 \
    struct T##3 { T x, y, z; };                                     \
    struct alignas(16) T##4 { T x, y, z, w; };                      \
    inline T##2 make_##T##2(T x, T y) { return {x, y}; }            \
    inline T##3 make_##T##3(T x, T y, T z) { return {x, y, z}; }    \
    inline T##4 make_##T##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(float) VECTORS(double) VECTORS(int)
#undef VECTORS

extern "C" {  // provided by driver.cpp
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
extern char simulator_dynamic_shared[];
void simulator_block_barrier(int line);
const unsigned long long *simulator_exchange(unsigned mask, unsigned long long value);
void simulator_warp_barrier(unsigned mask);
void simulator_check_atomic(const void *address, size_t size);
float simulator_half_to_float(unsigned short bits);
unsigned short simulator_float_to_half(float value);
int printf(const char *, ...);
}

// Mathematics

#define UNARY(name)                                   \
    extern "C" double name(double) noexcept;          \
    extern "C" float name##f(float) noexcept;         \
    inline float name(float x) { return name##f(x); } \
    template <class Integer> double name(Integer x) { return name((double)x); }
#define BINARY(name)                                              \
    extern "C" double name(double, double) noexcept;              \
    extern "C" float name##f(float, float) noexcept;              \
    inline float name(float x, float y) { return name##f(x, y); } \
    template <class A, class B> auto name(A x, B y) { return name((double)x, (double)y); }
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sqrt)
UNARY(cbrt) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh)
UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc) UNARY(fabs)
UNARY(tgamma) UNARY(lgamma) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(round)
BINARY(pow) BINARY(atan2) BINARY(fmod) BINARY(fmax) BINARY(fmin) BINARY(copysign) BINARY(hypot)
#undef UNARY
#undef BINARY
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf
#define __powf powf
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> T rsqrt(T x) { return 1 / sqrt(x); }
template <class T> T abs(T x) { return x < 0 ? -x : x; }
template <class T> bool isnan(T x) { return __builtin_isnan(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class A, class B>
auto min(A a, B b) -> decltype(a + b) {
    return b < a || a != a ? b : a;
}
template <class A, class B>
auto max(A a, B b) -> decltype(a + b) {
    return b > a || a != a ? b : a;
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
template <class T> T __ldg(const T *address) { return *address; }

// Threads that work together

#define __syncthreads() simulator_block_barrier(__LINE__)
inline void __syncwarp(unsigned mask = ~0u) { simulator_warp_barrier(mask); }
inline void __threadfence() {}

namespace simulator {
inline int lane() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

// `source` counts within this lane's group of `width`. Outside it, a lane keeps its own value.
template <class T> UNCHECKED T shuffle(unsigned mask, T value, int source, int width) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    const unsigned long long *offers = simulator_exchange(mask, bits);
    if (0 <= source && source < width) bits = offers[lane() / width * width + source];
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

// One thread runs at a time, so any update is atomic. It only must not count as a race.
template <class T> UNCHECKED T peek(T *at) { return simulator_check_atomic(at, sizeof(T)), *at; }
template <class T> UNCHECKED T swap(T *at, T value) {
    T old = peek(at);
    *at = value;
    return old;
}
}  // namespace simulator

#define SHUFFLE(name, source)                                                \
    template <class T> T name(unsigned mask, T value, int n, int width = 32) { \
        int own = simulator::lane() % width;                                 \
        return (void)own, simulator::shuffle(mask, value, source, width);    \
    }
SHUFFLE(__shfl_sync, n & (width - 1)) SHUFFLE(__shfl_xor_sync, own ^ n)
SHUFFLE(__shfl_up_sync, own - n) SHUFFLE(__shfl_down_sync, own + n)
#undef SHUFFLE

UNCHECKED inline unsigned __ballot_sync(unsigned mask, int vote) {
    const unsigned long long *votes = simulator_exchange(mask, vote != 0);
    unsigned result = 0;
    for (int lane = 0; lane < 32; lane++) result |= unsigned(votes[lane] == 1) << lane;
    return result;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

#define ATOMIC(name, result)                           \
    template <class T, class V> T name(T *at, V given) { \
        T old = simulator::peek(at), value = given;    \
        return (void)old, simulator::swap<T>(at, result); \
    }
ATOMIC(atomicAdd, old + value) ATOMIC(atomicSub, old - value) ATOMIC(atomicExch, value)
ATOMIC(atomicMin, min(old, value)) ATOMIC(atomicMax, max(old, value))
ATOMIC(atomicAnd, old & value) ATOMIC(atomicOr, old | value) ATOMIC(atomicXor, old ^ value)
#undef ATOMIC
template <class T, class E, class V> T atomicCAS(T *at, E expected, V value) {
    T old = simulator::peek(at);
    return simulator::swap<T>(at, old == (T)expected ? value : old);
}

// How the driver calls a kernel whose parameters it does not know

namespace simulator {
#include "entry.hpp"

template <int... I> struct Indices {};
template <int N, int... I> struct UpTo : UpTo<N - 1, N - 1, I...> {};
template <int... I> struct UpTo<0, I...> : Indices<I...> {};
template <class T> constexpr bool is_pointer = false;
template <class T> constexpr bool is_pointer<T *> = true;

template <auto kernel> struct Caller;
template <class... T, void (*kernel)(T...)> struct Caller<kernel> {
    template <int... I> UNCHECKED static void spread(void **values, Indices<I...>) {
        kernel(*static_cast<T *>(values[I])...);
    }
    UNCHECKED static void call(void **values) { spread(values, UpTo<sizeof...(T)>()); }
    static constexpr Parameter parameters[] = {{sizeof(T), is_pointer<T>}..., {}};
};

template <auto kernel> constexpr Entry entry(const char *name) {
    return {name, Caller<kernel>::call, Caller<kernel>::parameters};
}
}  // namespace simulator

// The only name that a module shows. Python appends its definition to the source.
extern "C" __attribute__((visibility("default"))) const simulator::Entry simulator_entries[];
#undef UNCHECKED
