// Reductions and running totals. Sums are kept in `Total`, which is double for floats.
#include "lines.cuh"

template <class V, class Join>
__device__ void reduce(const T *x, T *y, const Member &me, V value, Join join) {
    for (int i = me.first; i < me.length; i += me.step) value = join(value, V(x[me.at(i)]));
    value = me.combine(value, join);
    if (me.leads()) y[me.part()] = value;
}

extern "C" __global__ void reduce_sum(const T *x, T *y, Lines lines) {
    reduce(x, y, Member(lines), Total(0), Add());
}

// Where several blocks share a line, each gives its share of the mean, and those are summed.
extern "C" __global__ void reduce_mean(const T *x, T *y, Lines lines) {
    Member me(lines);
    Total total = 0;
    for (int i = me.first; i < me.length; i += me.step) total += x[me.at(i)];
    total = me.combine(total, Add());
    if (me.leads()) y[me.part()] = total / lines.length;
}

extern "C" __global__ void reduce_prod(const T *x, T *y, Lines lines) {
    reduce(x, y, Member(lines), T(1), Multiply());
}

// Counting a line's first element twice does no harm, so it is what the extremes start from.
extern "C" __global__ void reduce_max(const T *x, T *y, Lines lines) {
    Member me(lines);
    reduce(x, y, me, x[me.start], Larger());
}

extern "C" __global__ void reduce_min(const T *x, T *y, Lines lines) {
    Member me(lines);
    reduce(x, y, me, x[me.start], Smaller());
}

struct Candidate { T value; int position; };

// The position of the first largest or smallest element, or of the first NaN.
extern "C" __global__ void find_extreme(const T *x, i64 *y, Lines lines, int largest) {
    auto better = [=](Candidate a, Candidate b) {
        Candidate early = a.position < b.position ? a : b, late = a.position < b.position ? b : a;
        bool holds = largest ? early.value >= late.value : early.value <= late.value;
        return holds || early.value != early.value ? early : late;
    };
    Member me(lines);
    Candidate best = {x[me.start], 0};
    for (int i = me.first; i < me.length; i += me.step) best = better(best, {x[me.at(i)], i});
    best = me.combine(best, better);
    if (me.leads()) y[me.line] = best.position;
}

// Each member adds up one stretch, learns the total of those before it, and goes over it again.
extern "C" __global__ void cumsum(const T *x, T *y, Lines lines) {
    __shared__ Total totals[BLOCK];
    Member me(lines);
    int stretch = (lines.length + lines.team - 1) / lines.team;
    int begin = me.rank * stretch, end = min(begin + stretch, me.length), t = threadIdx.x;
    Total total = 0;
    for (int i = begin; i < end; i++) total += x[me.at(i)];
    totals[t] = total;
    __syncthreads();
    total = 0;
    for (int back = me.rank; back > 0; back--) total += totals[t - back * lines.gap];
    for (int i = begin; i < end; i++) y[me.at(i)] = total += x[me.at(i)];
}
