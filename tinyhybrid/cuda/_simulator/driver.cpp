// A stand-in for NVIDIA's driver library, which runs kernels on the CPU and checks them as they go.
// It holds its callers to the real one's rules on contexts, limits and graph capture. Linux only.
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cmath>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

enum Status {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101,
    INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, ILLEGAL_STATE = 401,
    NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, MISALIGNED_ADDRESS = 716, LAUNCH_FAILED = 719,
    STREAM_CAPTURE_UNSUPPORTED = 900,
};
#define CALLER __builtin_return_address(0)

#include "entry.hpp"
#include "threads.hpp"
#include "memory.hpp"

struct Context { size_t used; };
struct Module { Context *context; void *library; Region image; };
struct Function { Module *module; const Entry *entry; unsigned most_shared; };
struct Launch {
    Function *function;
    uint3 grid, block;
    unsigned shared;
    std::vector<std::string> values;
};
using Graph = std::vector<Launch>;
struct Stream {
    Context *context;
    Graph *capture;
    std::vector<std::pair<void *, std::string>> arriving;
};

static std::mutex one_at_a_time;
static Context contexts[8];
static int device_count = 1;
static size_t device_memory = 1 << 30;
static thread_local Context *context;
static thread_local bool capturing;
static thread_local std::string last_report;
static volatile sig_atomic_t host_touched;
static volatile pthread_t runner;  // the thread that is inside a kernel, if any
static struct sigaction earlier[NSIG];

static int refuse(int status, std::string why) { return last_report = why, status; }

#define ENTER                                        \
    std::lock_guard<std::mutex> lock(one_at_a_time); \
    last_report.clear();                             \
    if (!context) return refuse(INVALID_CONTEXT, "this thread has no current context")
#define OWN(owner)                   \
    if ((owner)->context != context) \
    return refuse(INVALID_HANDLE, "that belongs to another context")
#define NOT_WHILE_CAPTURING \
    if (capturing) return refuse(STREAM_CAPTURE_UNSUPPORTED, "not allowed while capturing a graph")

static void on_signal(int number, siginfo_t *info, void *) {
    char *at = (char *)info->si_addr;
    if (runner == pthread_self())
        fault(LAUNCH_FAILED, nullptr,
              number == SIGFPE ? "divides an integer by zero"
              : in_stacks(at)  ? "ran out of stack, through recursion or large local arrays"
                               : "crashed");
    if (number == SIGSEGV && in_space(at, facade)) {  // let it go on, and report at the next wait
        host_touched = true;
        mprotect(facade + (at - facade) / PAGE * PAGE, PAGE, PROT_READ | PROT_WRITE);
        return;
    }
    sigaction(number, &earlier[number], nullptr);  // not ours: it will happen again, to its owner
    if (info->si_code <= 0) raise(number);
}

static char *reserve(void *at, size_t size, int access) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    void *start = mmap(at, size, access, flags, -1, 0);
    return start == MAP_FAILED ? nullptr : (char *)start;
}

// The allocation of the current context that holds all these bytes of the facade.
static Region *allocation(uint64_t address, size_t size) {
    if (!in_space((char *)address, facade)) return nullptr;
    size_t offset = (char *)address - facade;
    Region *region = owners[offset / PAGE];
    bool inside = region && region->device == context - contexts &&
                  heap + offset >= region->start &&
                  heap + offset + size <= region->start + region->size;
    return inside ? region : nullptr;
}

static char *behind(uint64_t address) { return heap + ((char *)address - facade); }
static size_t pages_for(size_t size) { return (size + PAGE - 1) / PAGE + 2; }

__attribute__((noinline)) static int run_grid() {
    if (int status = _setjmp(abandon)) return status;
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
    return SUCCESS;
}

// `on_signal` cannot run on a stack that has just overflowed.
struct SignalStack {
    char memory[64 << 10];
    SignalStack() {
        stack_t stack = {memory, 0, sizeof memory};
        sigaltstack(&stack, nullptr);
    }
    ~SignalStack() {
        stack_t none = {nullptr, SS_DISABLE, 0};
        sigaltstack(&none, nullptr);
    }
};

static int run(Launch launch) {
    static thread_local SignalStack signal_stack;
    kernel = launch.function->entry, statics = &launch.function->module->image;
    gridDim = launch.grid, blockDim = launch.block, dynamic_shared_bytes = launch.shared;
    launch_began = ++now;
    std::vector<void *> values;
    for (std::string &value : launch.values) {
        uint64_t *address = (uint64_t *)value.data();
        if (kernel->parameters[values.size()].is_pointer)
            if (Region *region = allocation(*address, 0))
                region->passed_at = launch_began, *address = (uint64_t)behind(*address);
        values.push_back(value.data());
    }
    arguments = values.data(), runner = pthread_self();
    int status = run_grid();
    runner = 0;
    fflush(stdout);
    if (!status) return SUCCESS;
    Dl_info place;  // a second and a third line, from which Python finds the line of source
    if (report_at && dladdr(report_at, &place))
        report += "\n" + std::to_string((char *)report_at - (char *)place.dli_fbase - 1) + "\n" +
                  place.dli_fname;
    return refuse(status, report);
}

static int measure_image(dl_phdr_info *info, size_t, void *data) {
    Region &image = *(Region *)data;
    for (int i = 0; (char *)info->dlpi_addr == image.start && i < info->dlpi_phnum; i++)
        image.size =
            std::max<size_t>(image.size, info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz);
    return 0;
}

extern "C" {
void simulator_configure(int devices, size_t memory, int races) {
    device_count = devices, device_memory = memory, check_races = races;
}

float simulator_half_to_float(unsigned short bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf(fraction + 1024, exponent - 25) : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

unsigned short simulator_float_to_half(float value) {
    int sign = std::signbit(value) << 15;
    if (!(fabsf(value) < 65520)) return sign | (value != value ? 0x7E00 : 0x7C00);
    int exponent = fabsf(value) < 0x1p-14f ? -14 : ilogbf(value);
    return sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(fabsf(value), 10 - exponent)));
}

int cuInit(unsigned flags) {
    std::lock_guard<std::mutex> lock(one_at_a_time);
    if (flags) return INVALID_VALUE;
    if (!stacks) {
        facade = reserve(nullptr, SPACE, PROT_NONE), heap = reserve(nullptr, SPACE, PROT_NONE);
        if (facade && heap) stacks = reserve(nullptr, MOST_THREADS * STACK, PROT_READ | PROT_WRITE);
        if (!stacks)
            return refuse(OUT_OF_MEMORY, "cannot reserve 32 GiB of addresses; see ulimit -v");
        dynamic_shared.start = simulator_dynamic_shared, dynamic_shared.size = MOST_SHARED;
        struct sigaction action = {};
        action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
        for (int number : {SIGSEGV, SIGFPE, SIGILL}) sigaction(number, &action, &earlier[number]);
    }
    return SUCCESS;
}

int cuGetErrorName(int, const char **name) {
    return *name = "the simulator found a fault", SUCCESS;
}
int cuGetErrorString(int, const char **text) { return *text = last_report.c_str(), SUCCESS; }
int cuDriverGetVersion(int *version) { return *version = 12040, SUCCESS; }
int cuDeviceGetCount(int *count) {
    return *count = device_count, stacks ? SUCCESS : NOT_INITIALIZED;
}
int cuDeviceGet(int *device, int n) {
    return *device = n, n < device_count ? SUCCESS : INVALID_DEVICE;
}
int cuDeviceGetName(char *name, int size, int) {
    return snprintf(name, size, "simulator"), SUCCESS;
}
int cuDevicePrimaryCtxRetain(Context **result, int device) {
    return *result = &contexts[device], SUCCESS;
}
int cuCtxSetCurrent(Context *chosen) { return context = chosen, SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int) {  // it poses as compute capability 7.5
    *value = attribute == 75 ? 7 : attribute == 76 ? 5 : attribute == 97 ? 64 << 10 : 0;
    return *value ? SUCCESS : INVALID_VALUE;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER;
    return *total = device_memory, *available = device_memory - context->used, SUCCESS;
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {  // filled with NaNs
    ENTER;
    NOT_WHILE_CAPTURING;
    if (!size) return INVALID_VALUE;
    if (size > device_memory || context->used + size > device_memory) return OUT_OF_MEMORY;
    size_t pages = pages_for(size), end = 0;
    for (size_t gap = 0; gap < pages; gap = owners[end++] ? 0 : gap + 1)
        if (end == SPACE / PAGE) return OUT_OF_MEMORY;
    char *start = reserve(heap + (end - pages + 1) * PAGE, size, PROT_READ | PROT_WRITE);
    if (!start) return OUT_OF_MEMORY;
    std::fill(owners + end - pages, owners + end, new Region{start, size, int(context - contexts)});
    memset(start, 0xFF, size);
    context->used += size;
    return *address = uint64_t(facade + (start - heap)), SUCCESS;
}

int cuMemFree_v2(uint64_t address) {
    ENTER;
    NOT_WHILE_CAPTURING;
    Region *region = allocation(address, 1);
    if (!region || region->start != behind(address)) return INVALID_VALUE;
    std::fill_n(owners + (region->start - heap) / PAGE - 1, pages_for(region->size), nullptr);
    reserve(region->start, region->size, PROT_NONE);
    context->used -= region->size;
    return delete region, SUCCESS;
}

#define COPYING(address)  \
    ENTER;                \
    OWN(stream);          \
    NOT_WHILE_CAPTURING;  \
    if (!allocation(address, size)) return refuse(INVALID_VALUE, "a copy is out of bounds")

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, Stream *stream) {
    COPYING(to);
    return memcpy(behind(to), from, size), SUCCESS;
}

// The bytes arrive only when the stream is synchronized, so forgetting to wait shows.
int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, Stream *stream) {
    COPYING(from);
    return stream->arriving.emplace_back(to, std::string(behind(from), size)), SUCCESS;
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, Stream *stream) {
    COPYING(to);
    if (!allocation(from, size) || (to < from + size && from < to + size))
        return refuse(INVALID_VALUE, "a copy is out of bounds, or overlaps itself");
    return memcpy(behind(to), behind(from), size), SUCCESS;
}

int cuStreamCreate(Stream **stream, unsigned) {
    ENTER;
    return *stream = new Stream{context}, SUCCESS;
}

int cuStreamSynchronize(Stream *stream) {
    ENTER;
    OWN(stream);
    NOT_WHILE_CAPTURING;
    for (auto &[to, bytes] : std::exchange(stream->arriving, {}))
        memcpy(to, bytes.data(), bytes.size());
    if (!std::exchange(host_touched, false)) return SUCCESS;
    reserve(facade, SPACE, PROT_NONE);
    return refuse(ILLEGAL_ADDRESS, "host code read or wrote device memory, which on a card would "
                                   "crash it. Copy the numbers first, as .asnumpy() does");
}

int cuModuleLoadData(Module **module, const void *path) {  // the image is the name of a library
    ENTER;
    NOT_WHILE_CAPTURING;
    void *library = dlopen((const char *)path, RTLD_NOW | RTLD_LOCAL);
    link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) return refuse(INVALID_IMAGE, dlerror());
    *module = new Module{context, library, {(char *)map->l_addr}};
    return dl_iterate_phdr(measure_image, &(*module)->image), SUCCESS;
}

int cuModuleGetFunction(Function **function, Module *module, const char *name) {
    ENTER;
    OWN(module);
    for (auto *entry = (const Entry *)dlsym(module->library, "simulator_entries"); entry->name;
         entry++)
        if (!strcmp(entry->name, name))
            return *function = new Function{module, entry, 48 << 10}, SUCCESS;
    return NOT_FOUND;
}

int cuFuncGetParamInfo(Function *function, size_t index, size_t *offset, size_t *size) {
    *offset = 0;  // nobody asks where, only how large
    for (size_t i = 0; i <= index; i++)
        if (!(*size = function->entry->parameters[i].size)) return INVALID_VALUE;
    return SUCCESS;
}

int cuFuncSetAttribute(Function *function, int attribute, int value) {
    if (attribute != 8 || value > 64 << 10) return INVALID_VALUE;
    return function->most_shared = value, SUCCESS;
}

int cuLaunchKernel(Function *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                   unsigned by, unsigned bz, unsigned shared, Stream *stream, void **values,
                   void **) {
    ENTER;
    OWN(stream);
    OWN(function->module);
    uint64_t count = (uint64_t)bx * by * bz;
    if (!count || count > MOST_THREADS || bz > 64 || !gx || !gy || !gz || gx >> 31 || gy > 65535 ||
        gz > 65535 || shared > function->most_shared)
        return refuse(INVALID_VALUE,
                      "the grid, the block or the shared memory is beyond the limits");
    Launch launch{function, {gx, gy, gz}, {bx, by, bz}, shared};
    for (const Parameter *each = function->entry->parameters; each->size; each++)
        launch.values.emplace_back((const char *)*values++, each->size);
    if (!stream->capture) return run(std::move(launch));
    return stream->capture->push_back(launch), SUCCESS;
}

int cuStreamBeginCapture_v2(Stream *stream, int) {
    ENTER;
    OWN(stream);
    if (stream->capture) return ILLEGAL_STATE;
    return stream->capture = new Graph, capturing = true, SUCCESS;
}

int cuStreamEndCapture(Stream *stream, Graph **graph) {
    ENTER;
    if (!stream->capture || !std::exchange(capturing, false)) return ILLEGAL_STATE;
    return *graph = std::exchange(stream->capture, nullptr), SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph **ready, Graph *graph, unsigned long long) {
    ENTER;
    return *ready = new Graph(*graph), SUCCESS;
}

int cuGraphDestroy(Graph *graph) { return delete graph, SUCCESS; }
int cuGraphExecDestroy(Graph *ready) { return delete ready, SUCCESS; }

int cuGraphLaunch(Graph *ready, Stream *stream) {
    ENTER;
    OWN(stream);
    NOT_WHILE_CAPTURING;
    for (const Launch &launch : *ready)
        if (int status = run(launch)) return status;
    return SUCCESS;
}
}
