// Device memory, and the checks on every access to it.
//
// Kernels are built with `-fsanitize=thread`, which makes the compiler call a function before each
// load and store. We link no sanitizer: those functions are the ones at the end of this file.
//
// The host is given addresses in `facade`, where nothing may be read. A launch moves its pointers
// to the same place in `heap`, where the numbers are.
constexpr size_t SPACE = 16ull << 30, PAGE = 64 << 10, MOST_SHARED = 96 << 10;

// When an element was last written and last read: time << 11 | others too << 10 | thread.
struct History { uint64_t written, read; };
constexpr uint64_t OTHERS_TOO = 1 << 10;

struct Region {
    char *start = nullptr;
    size_t size = 0;
    int device = 0;
    uint64_t passed_at = 0;    // the last launch that was given a pointer into it
    History *history[4] = {};  // for elements of 1, 2, 4 and 8 bytes

    bool holds(const char *at) const { return size_t(at - start) < size; }
    ~Region() { for (History *each : history) free(each); }
};

extern "C" {
alignas(16) char simulator_dynamic_shared[MOST_SHARED];
}
static char *facade, *heap;
static Region *owners[SPACE / PAGE];  // of each page, including an empty one on either side
static Region dynamic_shared, *statics;  // `statics` is the running module, with its __shared__
static size_t dynamic_shared_bytes;
static bool check_races = true;

static bool in_space(const char *at, const char *space) { return size_t(at - space) < SPACE; }

enum Rival { NOBODY, SAME_BLOCK, OTHER_BLOCK };

// Could the access that left this stamp have come after the present one instead?
static inline Rival rival(uint64_t stamp, bool global) {
    uint64_t time = stamp >> 11, thread = stamp % MOST_THREADS;
    if (time < block_began) return global && time >= launch_began ? OTHER_BLOCK : NOBODY;
    if (time < block_met || (thread == current && !(stamp & OTHERS_TOO))) return NOBODY;
    return thread / WARP == current / WARP && time < warp_met[current / WARP] ? NOBODY : SAME_BLOCK;
}

static inline void check_race(Region &region, const char *at, size_t size, bool writes, bool global,
                              const void *caller) {
    int shift = __builtin_ctz(size | 8);
    History *&all = region.history[shift];
    if (!all) all = (History *)calloc((region.size >> shift) + 1, sizeof(History));
    if (!all) fault(OUT_OF_MEMORY, caller, "needs more memory than this computer has");
    History &history = all[(at - region.start) >> shift];
    Rival writer = rival(history.written, global), reader = rival(history.read, global);
    if (Rival other = writer ? writer : writes ? reader : NOBODY)
        fault(LAUNCH_FAILED, caller, "%s %s memory that %s %s. This is a race: %s",
              writes ? "writes" : "reads", global ? "global" : "shared",
              other == SAME_BLOCK ? "another thread of its block" : "another block",
              writer ? "writes" : "reads",
              other == SAME_BLOCK ? "a __syncthreads() is missing, or it needs atomicAdd"
                                  : "blocks run in any order, so use atomicAdd or a second kernel");
    if (writes) history.written = now << 11 | current;
    else history.read = reader ? history.read | OTHERS_TOO : now << 11 | current;
}

enum Access { READ, WRITE, ATOMIC };

static inline void check(const void *address, size_t size, Access access, const void *caller,
                         bool aligned = true) {
    const char *at = (const char *)address, *verb = access == READ ? "reads" : "writes";
    if (in_stacks(at)) return;
    Region *region = statics;
    bool global = in_space(at, heap);
    if (global) {
        region = owners[(at - heap) / PAGE];
        if (!region || region->passed_at != launch_began)
            fault(ILLEGAL_ADDRESS, caller, "%s out of bounds, far from any of its arrays", verb);
        if (at < region->start || at + size > region->start + region->size)
            fault(ILLEGAL_ADDRESS, caller, "%s out of bounds: element %td of an array of %zu", verb,
                  (at - region->start) / (ptrdiff_t)size, region->size / size);
        if (aligned && (uintptr_t)at % size)
            fault(MISALIGNED_ADDRESS, caller, "%s %zu bytes at an address that is no multiple of "
                  "%zu", verb, size, size);
    } else if (dynamic_shared.holds(at)) {
        region = &dynamic_shared;
        if (at + size > region->start + dynamic_shared_bytes)
            fault(ILLEGAL_ADDRESS, caller, "%s out of bounds: the launch has only %zu bytes of "
                  "shared memory", verb, dynamic_shared_bytes);
    } else if (!statics->holds(at)) {
        for (const uint3 *builtin : {&threadIdx, &blockIdx, &blockDim, &gridDim})
            if (size_t(at - (const char *)builtin) < sizeof(uint3)) return;
        fault(ILLEGAL_ADDRESS, caller, "%s out of bounds, at %p, which is not device memory", verb,
              at);
    }
    if (check_races && access != ATOMIC) check_race(*region, at, size, access, global, caller);
}

#define HOOKS(n)                                                                      \
    void __tsan_read##n(void *at) { check(at, n, READ, CALLER); }                     \
    void __tsan_write##n(void *at) { check(at, n, WRITE, CALLER); }                   \
    void __tsan_unaligned_read##n(void *at) { check(at, n, READ, CALLER, false); }    \
    void __tsan_unaligned_write##n(void *at) { check(at, n, WRITE, CALLER, false); }

extern "C" {
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void *at, size_t size) { check(at, size, READ, CALLER, false); }
void __tsan_write_range(void *at, size_t size) { check(at, size, WRITE, CALLER, false); }
void simulator_check_atomic(void *at, size_t size) { check(at, size, ATOMIC, CALLER); }
void __tsan_init() {}
void __tsan_func_exit() {}
void __tsan_func_entry(void *) {}

void *__tsan_memset(void *to, int value, size_t size) {
    if (size) check(to, size, WRITE, CALLER, false);
    return memset(to, value, size);
}

void *__tsan_memmove(void *to, const void *from, size_t size) {
    if (size) check(from, size, READ, CALLER, false), check(to, size, WRITE, CALLER, false);
    return memmove(to, from, size);
}
void *__tsan_memcpy(void *to, const void *from, size_t size)
    __attribute__((alias("__tsan_memmove")));

// `-fsanitize=bounds` covers arrays whose size the compiler knows, such as shared tiles.
void __ubsan_handle_out_of_bounds_abort(void *, intptr_t index) {
    fault(ILLEGAL_ADDRESS, CALLER, "indexes a shared or local array out of bounds, with %d",
          (int)index);
}
}
