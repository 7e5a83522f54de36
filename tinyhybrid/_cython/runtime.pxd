from libc.stdint cimport int64_t as i64


cdef extern from "runtime.h" nogil:
    enum:
        DONE, BAD_INDEX, INTERRUPTED, MAX_OPERANDS
    ctypedef int (*Kernel)(char *const *operands, const i64 *params) noexcept
    int best_level()
    Kernel find_kernel(const char *name, int level)
    int thread_count()
    void set_thread_count(int count)
    double seconds_now()
