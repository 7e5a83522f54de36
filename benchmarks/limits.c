/* The two loops that limits.py times. Vectors are as wide as the processor's. */
#if defined(__AVX512F__)
#define BYTES 64
#define STREAM _mm512_stream_ps
#elif defined(__AVX__)
#define BYTES 32
#define STREAM _mm256_stream_ps
#elif defined(__SSE__)
#define BYTES 16
#define STREAM _mm_stream_ps
#else
#define BYTES 16
#endif

#ifdef STREAM
#include <immintrin.h>
#else
#define STREAM(to, value) (*(Vector *)(to) = (value))
#endif

/* Enough separate sums to keep every unit busy, and few enough to stay in registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define SUMS 24
#else
#define SUMS 12
#endif

typedef float Vector __attribute__((vector_size(BYTES)));
volatile Vector result;

/* Returns how many floating-point operations it did. */
double multiply_add(long turns) {
    const Vector factor = result * 0 + 0.5f, term = factor + 1;
    Vector sums[SUMS];
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++) sums[i] = factor + (float)i;
    for (long turn = 0; turn < turns; turn++)
#pragma GCC unroll 24
        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * factor + term;
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++) result = sums[i];
    return 2.0 * SUMS * (BYTES / sizeof(float)) * turns;
}

/* Adds two thirds of `memory` into the last, with stores that may go past the caches.
   Returns how many bytes it read and wrote. */
double add_arrays(char *memory, long bytes, long turns, long past_caches) {
    const long count = (bytes - BYTES) / BYTES / 3;
    Vector *x = (Vector *)(memory + -(unsigned long)memory % BYTES), *y = x + count, *z = y + count;
    for (long turn = 0; turn < turns; turn++) {
        if (past_caches)
            for (long i = 0; i < count; i++) STREAM((float *)(z + i), x[i] + y[i]);
        else
            for (long i = 0; i < count; i++) z[i] = x[i] + y[i];
        __asm__ volatile("" ::: "memory"); /* so that no turn is left out */
    }
    return 3.0 * BYTES * count * turns;
}
