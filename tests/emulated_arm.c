/* Runs the kernel calls that `emulated_arm.py` writes to its input, where there is no Python.
 * Everything is a 64-bit number, or a size followed by that many bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

enum Parameter { NUMBER, TABLE, FUNCTION };
static void *blocks[4096];
static int block_count;

static i64 read_number(void) {
    i64 number;
    if (fread(&number, sizeof number, 1, stdin) != 1) exit(0);
    return number;
}

static void *allocate(i64 size) {
    return blocks[block_count++] = aligned_alloc(64, size / 64 * 64 + 64);
}

static char *read_bytes(i64 size) {
    char *bytes = allocate(size);
    if (fread(bytes, 1, size, stdin) != (size_t)size) exit(1);
    return bytes;
}

static i64 read_parameter(void) {
    i64 kind = read_number(), number = read_number();
    if (kind == NUMBER) return number;
    char *bytes = read_bytes(number);
    return kind == TABLE ? (intptr_t)bytes : (intptr_t)find_kernel(bytes, BASELINE);
}

int main(void) {
    set_thread_count(read_number());
    for (;;) {
        i64 count = read_number(), *params = allocate(count * sizeof(i64)), sizes[MAX_OPERANDS];
        for (i64 i = 0; i < count; i++) params[i] = read_parameter(); /* the first is the kernel */
        char *operands[MAX_OPERANDS];
        i64 inputs = read_number(), all = read_number();
        for (i64 i = 0; i < all; i++) operands[i] = read_bytes(sizes[i] = read_number());
        operands[all] = allocate(read_number());

        i64 status = ((Kernel)(intptr_t)params[0])(operands, params + 1);
        fwrite(&status, sizeof status, 1, stdout);
        for (i64 i = inputs; i < all; i++) fwrite(operands[i], 1, sizes[i], stdout);
        fflush(stdout);
        while (block_count) free(blocks[--block_count]);
    }
}
