/* The commonest float32 steps keep their values in the processor's registers. A chain of them works
 * on a few vectors at a time, the accumulator: `relu(x * y)` is LOAD x, MULTIPLY y, RELU, STORE. */
#pragma once
#include "functions.h"

/* `_cpu/elementwise.py` repeats these. CALL is any other step: see step.h. */
enum Code {
    CALL, LOAD, STORE, ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, NEGATIVE, SQRT, RELU,
    RELU_GRAD, EXP, TANH, SIGMOID
};
/* The last four are registers of the tile machine. In a chain, only `b` is used. */
typedef struct { i64 code, function, out, a, b, c; } Step;

enum { CHAIN_VECTORS = 8, CHAIN_FLOATS = CHAIN_VECTORS * LANES };

/* Adding to the bits of a size carries into the sign if it is too large, or NaN. */
INLINE int all_modest(int vectors, const vec *x) {
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    bits carries = {0}, room = 0x80000000 - (bits)splat(MODEST);
    UNROLL for (int i = 0; i < vectors; i++) carries |= (bits)vec_abs(x[i]) + room;
    return !any_lane((ivec)carries < 0);
}

/* Run the steps from `step` up to `end` on so many `vectors`, from element `at` of the tile on. */
INLINE void run_chain(int vectors, const Step *step, const Step *end, char *const *registers,
                      i64 at) {
    vec held[CHAIN_VECTORS] = {0};
#define EACH(value)                                         \
    UNROLL for (int i = 0; i < vectors; i++) {              \
        __attribute__((unused)) const vec a = held[i];      \
        held[i] = value;                                    \
    }                                                       \
    break
    for (; step < end; step++) {
        vec *b = (vec *)((float *)registers[step->b] + at);
        switch (step->code) {
        case LOAD: EACH(b[i]);
        case STORE: EACH(b[i] = a);
        case ADD: EACH(a + b[i]);
        case SUBTRACT: EACH(a - b[i]);
        case MULTIPLY: EACH(a * b[i]);
        case DIVIDE: EACH(a / b[i]);
        case MAXIMUM: EACH(vec_max(a, b[i]));
        case MINIMUM: EACH(vec_min(a, b[i]));
        case NEGATIVE: EACH(-a);
        case SQRT: EACH(vec_sqrt(a));
        case RELU: EACH(at_least(splat(0), a));
        case RELU_GRAD: EACH(keep(b[i] > 0, a));
        case TANH: EACH(vec_tanh(a));
        case EXP:
            if (all_modest(vectors, held)) { EACH(modest_exp(a)); }
            EACH(vec_exp(a));
        case SIGMOID:
            if (all_modest(vectors, held)) { EACH(modest_sigmoid(a)); }
            EACH(vec_sigmoid(a));
        default: __builtin_unreachable();
        }
    }
}
