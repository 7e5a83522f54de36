// Positions that come from data: embeddings, picking labels, and their gradients.
#include "common.cuh"

// A kernel cannot raise. It leaves a note of the first bad index, which the next read raises.
struct Note { u64 site; double index; };

__device__ inline void complain(Note *note, u64 site, double index) {
    if (atomicCAS(&note->site, 0ull, site) == 0) note->index = index;
}

// Counted from the front, or -1 if it is out of range.
__device__ inline i64 wrapped(i64 index, i64 size, Note *note, u64 site) {
    if (-size <= index && index < size) return index < 0 ? index + size : index;
    complain(note, site, index);
    return -1;
}

extern "C" __global__ void wrap_index(const i64 *indices, i64 *out, i64 size, int count,
                                      Note *note, u64 site) {
    int i = thread_number();
    if (i < count) out[i] = max(wrapped(indices[i], size, note, site), 0ll);
}

extern "C" __global__ void check_index(const T *indices, i64 *out, i64 size, int count,
                                       int whole, Note *note, u64 site) {
    int i = thread_number();
    if (i >= count) return;
    double index = indices[i];
    bool fits = index > -1 && index < size && !(whole && index != (i64)index);
    if (!fits) complain(note, site, index);
    out[i] = fits ? (i64)index : 0;
}

// A table of (outer, size, inner), and what is picked from it, (outer, picks, inner).
struct Lookup {
    Axis inner, picks;
    int outer, size;
    int along;  // does every picked element have an index of its own, or every slice?

    __device__ int in_table(int o, int row, int i) const {
        return (o * size + row) * inner.size + i;
    }
    __device__ int in_picked(int o, int pick, int i) const {
        return (o * picks.size + pick) * inner.size + i;
    }
};

extern "C" __global__ void gather(const T *table, const i64 *indices, T *picked, Lookup lookup,
                                  Note *note, u64 site) {
    int at = thread_number(), o = at, i = lookup.inner.peel(o), pick = lookup.picks.peel(o);
    if (o >= lookup.outer) return;
    int row = wrapped(indices[lookup.along ? at : pick], lookup.size, note, site);
    picked[at] = row < 0 ? T(0) : table[lookup.in_table(o, row, i)];
}

// Indices may repeat. atomicAdd would be right, but would add in another order on every run. So
// each row has one owner, which goes through all the indices in order and acts on its own.
extern "C" __global__ void scatter(const T *picked, const i64 *indices, T *table, Lookup lookup,
                                   Axis owners, int adds, Note *note, u64 site) {
    int o = thread_number(), i = lookup.inner.peel(o), me = owners.peel(o);
    if (o >= lookup.outer) return;
    for (int pick = 0; pick < lookup.picks.size; pick++) {
        int at = lookup.in_picked(o, pick, i);
        int row = wrapped(indices[lookup.along ? at : pick], lookup.size, note, site), rest = row;
        if (row < 0 || owners.peel(rest) != me) continue;
        T &target = table[lookup.in_table(o, row, i)];
        target = adds ? T(target + picked[at]) : picked[at];
    }
}

// `totals` counts the nonzero elements up to each place, so it rises exactly where there is one.
extern "C" __global__ void list_rises(const T *totals, i64 *positions, int count) {
    int i = thread_number();
    if (i < count && totals[i] != (i ? totals[i - 1] : T(0))) positions[(int)totals[i] - 1] = i;
}
