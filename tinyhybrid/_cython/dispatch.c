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

int best_level(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return BASELINE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")
               ? AVX512
               : AVX2;
#else
    return BASELINE;
#endif
}
