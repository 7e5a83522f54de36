// Running one block. Each CUDA thread is a fiber with a stack of its own, which runs until its next
// barrier. A thread that ends hands its stack to the next, so without barriers one stack serves
// all.
struct uint3 { unsigned x, y, z; };
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}

constexpr unsigned MOST_THREADS = 1024, WARP = 32;
constexpr size_t STACK = 256 << 10, GUARD = 64 << 10;  // a stack ends in pages that fault

enum State { NEW, READY, AT_BLOCK_BARRIER, AT_WARP_BARRIER, DONE };
struct Fiber { jmp_buf start, resume; bool made; };
struct Thread {
    State state;
    unsigned fiber, barrier;  // which barrier: a line number, or a warp's mask
    uint3 index;
    uint64_t offer, offers[WARP];  // for shuffles
};

static Fiber fibers[MOST_THREADS];
static Thread threads[MOST_THREADS];
static unsigned current;
static char *stacks;
static jmp_buf scheduler, abandon;
static const Entry *kernel;
static void **arguments;

// The clock ticks at every barrier. Comparing times tells whether one lay between two accesses.
static uint64_t now = 1, launch_began, block_began, block_met, warp_met[MOST_THREADS / WARP];

static std::string report;     // why the last call failed
static const void *report_at;  // the kernel's instruction that was at fault, if known

static std::string text(uint3 index, uint3 size) {
    auto number = [](unsigned n) { return std::to_string(n); };
    if (size.y * size.z == 1) return number(index.x);
    return "(" + number(index.x) + ", " + number(index.y) + ", " + number(index.z) + ")";
}

// Stop the launch, and blame the running thread.
[[noreturn]] static void fault(int status, const void *at, const char *format, ...) {
    char what[400];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    report = std::string("in ") + kernel->name + ", thread " + text(threadIdx, blockDim) +
             " of block " + text(blockIdx, gridDim) + " " + what;
    report_at = at;
    _longjmp(abandon, status);
}

static char *stack_of(unsigned fiber) { return stacks + fiber * STACK; }
static bool in_stacks(const char *at) { return size_t(at - stacks) < MOST_THREADS * STACK; }

static void fiber_main() {
    _setjmp(fibers[threads[current].fiber].start);  // later threads begin here too
    kernel->call(arguments);
    threads[current].state = DONE;
    _longjmp(scheduler, 1);
}

// `ucontext` only makes the fiber. Switching with it would cost a system call each time.
__attribute__((noinline)) static void run_until_barrier() {
    if (_setjmp(scheduler)) return;
    Thread &thread = threads[current];
    Fiber &fiber = fibers[thread.fiber];
    if (thread.state == READY) _longjmp(fiber.resume, 1);
    if (std::exchange(fiber.made, true)) _longjmp(fiber.start, 1);
    mprotect(stack_of(thread.fiber), GUARD, PROT_NONE);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack_of(thread.fiber), context.uc_stack.ss_size = STACK;
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

static void wait_at(State state, unsigned barrier) {
    threads[current].state = state, threads[current].barrier = barrier;
    if (!_setjmp(fibers[threads[current].fiber].resume)) _longjmp(scheduler, 1);
}

// Let the lanes of `first`'s mask go on, if all that still run have come.
static bool release_warp(unsigned first, unsigned count) {
    unsigned base = first / WARP * WARP, mask = threads[first].barrier, present = 0;
    uint64_t offers[WARP];
    for (unsigned lane = 0; lane < WARP; lane++) {
        const Thread &thread = threads[base + lane];
        offers[lane] = ~0ull;  // as a float this is NaN, which shows if it is used
        if (!(mask >> lane & 1) || base + lane >= count || thread.state == DONE) continue;
        if (thread.state != AT_WARP_BARRIER || thread.barrier != mask) return false;
        offers[lane] = thread.offer, present |= 1u << lane;
    }
    for (unsigned lane = 0; lane < WARP; lane++) {
        if (!(present >> lane & 1)) continue;
        threads[base + lane].state = READY;
        memcpy(threads[base + lane].offers, offers, sizeof offers);
    }
    warp_met[base / WARP] = ++now;
    return true;
}

// Every thread now waits or has ended. Returns whether any goes on.
static bool release(unsigned count) {
    bool moved = false;
    for (unsigned t = 0; t < count; t++)
        if (threads[t].state == AT_WARP_BARRIER) moved |= release_warp(t, count);
    if (moved) return true;
    unsigned line = 0;
    for (unsigned t = 0; t < count; t++) {
        Thread &thread = threads[t];
        if (thread.state == DONE) continue;
        threadIdx = thread.index;
        if (thread.state == AT_WARP_BARRIER)
            fault(LAUNCH_FAILED, nullptr, "waits for ever for the lanes 0x%08x", thread.barrier);
        if (line && line != thread.barrier)
            fault(LAUNCH_FAILED, nullptr, "waits at the __syncthreads() of line %u, but others at "
                  "that of line %u", thread.barrier, line);
        line = thread.barrier, thread.state = READY;
    }
    block_met = ++now;
    return line != 0;
}

static void run_block() {
    unsigned count = 0, fibers_taken = 0;
    for (unsigned z = 0; z < blockDim.z; z++)
        for (unsigned y = 0; y < blockDim.y; y++)
            for (unsigned x = 0; x < blockDim.x; x++, count++)
                threads[count].state = NEW, threads[count].index = {x, y, z};
    block_began = block_met = ++now;
    do {
        for (current = 0; current < count; current++) {
            Thread &thread = threads[current];
            bool fresh = thread.state == NEW;
            if (!fresh && thread.state != READY) continue;
            if (fresh) thread.fiber = fibers_taken;
            threadIdx = thread.index;
            run_until_barrier();
            fibers_taken += fresh && thread.state != DONE;
        }
    } while (fibers_taken && release(count));
}

static void meet_warp(unsigned mask, const void *at) {
    if (!(mask >> current % WARP & 1))
        fault(LAUNCH_FAILED, at, "is not among the lanes of its own mask, 0x%08x", mask);
    wait_at(AT_WARP_BARRIER, mask);
}

extern "C" {
void simulator_block_barrier(int line) { wait_at(AT_BLOCK_BARRIER, line); }
void simulator_warp_barrier(unsigned mask) { meet_warp(mask, CALLER); }

const uint64_t *simulator_exchange(unsigned mask, uint64_t value) {
    threads[current].offer = value;
    meet_warp(mask, CALLER);
    return threads[current].offers;
}
}
