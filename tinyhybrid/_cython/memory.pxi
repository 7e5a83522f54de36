# Arrays whose memory is used again. Touching freshly mapped pages costs more than most kernels.

cdef extern from *:
    """
    #ifdef _WIN32
    #include <malloc.h>
    #define allocate_block(size) _aligned_malloc(size, 64)
    #define free_block _aligned_free
    #else
    #include <stdlib.h>
    #include <sys/mman.h>
    #define free_block free
    static void *allocate_block(size_t size) {
        enum { HUGE_PAGE = 1 << 21 };
        void *block;
        if (posix_memalign(&block, size >= 2 * HUGE_PAGE ? HUGE_PAGE : 64, size)) return NULL;
    #ifdef MADV_HUGEPAGE
        if (size >= 2 * HUGE_PAGE) madvise(block, size, MADV_HUGEPAGE);
    #endif
        return block;
    }
    #endif
    """
    void *allocate_block(size_t size)
    void free_block(void *block)
    object PyArray_NewFromDescr(
        PyTypeObject *kind, cnp.dtype dtype, int ndim, cnp.npy_intp *shape, cnp.npy_intp *strides,
        void *data, int flags, void *owner)

cdef i64 SMALLEST_POOLED = 1 << 15, MOST_IDLE = 1 << 30
cdef object MOST_BYTES = min(2**56, PY_SSIZE_T_MAX)  # of one array
cdef dict idle = {}  # size: addresses. The size that was used longest ago comes first.
cdef i64 idle_bytes = 0, live_bytes = 0, peak_bytes = 0


@cython.final
@cython.no_gc
cdef class Block:
    """Memory that returns to the pool when the last array over it is gone."""
    cdef void *address
    cdef i64 size

    def __dealloc__(self):
        global idle_bytes, live_bytes
        if self.address == NULL:
            return
        live_bytes -= self.size
        if idle is None or idle_bytes + self.size > MOST_IDLE:
            free_block(self.address)
        else:
            idle.setdefault(self.size, []).append(<size_t>self.address)
            idle_bytes += self.size


cdef Block take_block(i64 nbytes):
    global idle_bytes, live_bytes, peak_bytes
    cdef i64 needed, step = 64
    while step * 16 < nbytes:  # a few sizes per doubling, so that similar arrays share blocks
        step *= 2
    cdef Block block = Block.__new__(Block)
    block.size = (nbytes + step - 1) // step * step
    cdef list spare = idle.pop(block.size, None)
    if spare:
        block.address = <void *><size_t>spare.pop()
        idle_bytes -= block.size
        idle[block.size] = spare
    else:
        # Never hold more than one and a half times what has ever been needed at once.
        needed = live_bytes + block.size
        release_idle(max(peak_bytes, needed) * 3 // 2 - needed)
        block.address = allocate_block(block.size)
        if block.address == NULL:
            release_idle(0)
            block.address = allocate_block(block.size)
        if block.address == NULL:
            raise MemoryError(f"cannot allocate {nbytes / 2**30:,.1f} GiB for an array")
    live_bytes += block.size
    peak_bytes = max(peak_bytes, live_bytes)
    return block


cpdef release_idle(i64 keep):
    """Give unused blocks back to the system, until at most `keep` bytes are left."""
    global idle_bytes
    while idle_bytes > keep:
        size = next(iter(idle))
        for address in idle.pop(size):
            free_block(<void *><size_t>address)
            idle_bytes -= size


cdef cnp.ndarray new_array(tuple shape, cnp.dtype dtype, i64 nbytes):
    cdef cnp.npy_intp[64] sizes
    cdef int axis, ndim = len(shape)
    if ndim > 64:
        raise ValueError(f"an array can have at most 64 axes, not {ndim}")
    for axis in range(ndim):
        sizes[axis] = shape[axis]
    cdef Block block = take_block(nbytes) if nbytes >= SMALLEST_POOLED else None
    Py_INCREF(dtype)  # NumPy takes over this reference
    cdef cnp.ndarray array = PyArray_NewFromDescr(
        <PyTypeObject *>cnp.ndarray, dtype, ndim, sizes, NULL,
        NULL if block is None else block.address,
        0 if block is None else cnp.NPY_ARRAY_CARRAY, NULL)
    if block is not None:
        cnp.set_array_base(array, block)
    return array


cdef size_t checked_size(nbytes) except? 0:
    if nbytes > MOST_BYTES:
        raise MemoryError(f"cannot allocate {nbytes >> 30:,} GiB for an array")
    return nbytes


def empty(spec):
    """An uncleared array for a Spec."""
    return new_array(spec.shape, spec.dtype, checked_size(spec.nbytes))
