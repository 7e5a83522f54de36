// Division that rounds down and powers of integers, as NumPy has them and C does not.
#pragma once

template <class T> constexpr bool is_integer = T(0.5) == 0;
template <class T> constexpr bool is_signed = T(-1) < T(0);

template <class T> __device__ T floor_remainder(T a, T b) {
    T rest;
    if constexpr (is_integer<T>) rest = b == 0 || (is_signed<T> && b == T(-1)) ? 0 : a % b;
    else rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> __device__ T floor_divide(T a, T b) {
    if constexpr (is_integer<T>) {
        if (b == 0 || (is_signed<T> && b == T(-1))) return a * b;  // dividing could overflow
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    } else {
        if (b == 0) return a / b;
        T rest = fmod(a, b);  // exact, so `a - rest` is a whole multiple of `b`
        return rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    }
}

template <class T> __device__ T integer_pow(T base, T exponent) {
    if (exponent < 0) return base == 1 || base == T(-1) ? (exponent & 1 ? base : 1) : 0;
    T result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}
