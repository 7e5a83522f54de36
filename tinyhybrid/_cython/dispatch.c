/* Chooses, at run time, among the builds of each kernel. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { MAX_KERNELS = 2048 };
static struct { const char *name; int level; Kernel kernel; } table[MAX_KERNELS];
static int registered;

void register_kernel(const char *name, int level, Kernel kernel) {
    if (registered == MAX_KERNELS) abort(); /* at load time, so no build with this fault ships */
    table[registered].name = name, table[registered].level = level;
    table[registered++].kernel = kernel;
}

Kernel find_kernel(const char *name, int level) {
    for (int i = 0; i < registered; i++)
        if (table[i].level == level && !strcmp(table[i].name, name)) return table[i].kernel;
    return 0;
}

#ifdef __x86_64__
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* The processor must have the instructions, and the system must save their registers when it
 * switches threads. `__builtin_cpu_supports` would need a library that not every linker adds. */
static int ask_processor(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return BASELINE;
    if (!has_all(saved, YMM_STATE) || !has_all(b, bit_AVX2)) return BASELINE;
    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
    return has_all(saved, ZMM_STATE) && has_all(b, avx512) ? AVX512 : AVX2;
}
#else
static int ask_processor(void) { return BASELINE; }
#endif

int best_level(void) {
    static int level = -1; /* asking is slow in a virtual machine */
    if (level < 0) level = ask_processor();
    return level;
}
