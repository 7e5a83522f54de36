# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The bridge from Python to the C kernels."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.stdlib cimport free, malloc

from .runtime cimport (
    DONE, INTERRUPTED, MAX_OPERANDS, Kernel, best_level, find_kernel, i64, seconds_now,
    set_thread_count, thread_count)

cnp.import_array()

include "freeing.pxi"
include "memory.pxi"
include "replay.pxi"

cdef extern from *:
    """#define raise_pending_exception() (-1)"""
    int raise_pending_exception() except -1

BEST_LEVEL = best_level()
MOST_OPERANDS = MAX_OPERANDS


def kernel_address(str name, int level):
    """The build of a kernel for one instruction set, which this processor must have."""
    cdef Kernel kernel = find_kernel(name.encode(), level) if level <= best_level() else NULL
    if kernel == NULL:
        raise LookupError(f"there is no kernel {name!r} for instruction-set level {level}")
    return <size_t>kernel


def start_threads(int count):
    """Set the size of the pool, before any kernel is bound: scratch memory depends on it."""
    set_thread_count(count)


def threads():
    return thread_count()


@cython.final
cdef class Launch:
    """A kernel with all its sizes settled. Call it with arrays to get new arrays."""

    cdef readonly size_t kernel, params_address, scratch
    cdef readonly tuple inputs, outputs
    #: Called with the inputs when the kernel meets a bad index, to raise a helpful error.
    cdef public object explain
    cdef object keep
    cdef size_t *nbytes  # of every input, then every output

    def __init__(self, size_t kernel, cnp.ndarray params, inputs, outputs, scratch=0, keep=()):
        self.kernel, self.params_address = kernel, <size_t>cnp.PyArray_DATA(params)
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        self.scratch = checked_size(scratch)
        self.keep = params, keep  # whatever `params` points to
        self.nbytes = <size_t *>malloc((len(self.inputs) + len(self.outputs) + 1) * sizeof(size_t))
        if self.nbytes == NULL:
            raise MemoryError()
        for i, spec in enumerate(self.inputs + self.outputs):
            self.nbytes[i] = checked_size(spec.nbytes)

    def __dealloc__(self):
        free(self.nbytes)

    def __call__(self, arrays):
        cdef Py_ssize_t i, given = len(self.inputs)
        cdef tuple made = PyTuple_New(len(self.outputs))
        for i in range(len(self.outputs)):
            spec = <tuple>self.outputs[i]
            array = new_array(spec[0], spec[1], self.nbytes[given + i])
            Py_INCREF(array)  # the tuple takes over this reference
            PyTuple_SET_ITEM(made, i, array)
        self.write_into(arrays if type(arrays) is list else list(arrays), made)
        return made

    def run(self, list operands):
        """Run on the inputs and then the outputs, as one list."""
        self.write_into(operands[:len(self.inputs)], tuple(operands[len(self.inputs):]))

    cpdef write_into(self, list inputs, tuple outputs):
        """Put the results into arrays that exist already."""
        cdef Py_ssize_t i, given = len(inputs), count = given + len(outputs)
        cdef char *few[MAX_OPERANDS]
        cdef char **pointers = few
        cdef size_t touched = self.scratch
        cdef int status
        cdef cnp.ndarray array
        if given != len(self.inputs) or len(outputs) != len(self.outputs):
            raise ValueError(f"a kernel was given {count} operands, the wrong number")
        cdef Block scratch = take_block(self.scratch) if self.scratch else None
        if count >= MAX_OPERANDS:
            table = take_block((count + 1) * sizeof(char *))
            pointers = <char **>(<Block>table).address
        for i in range(count):
            array = inputs[i] if i < given else outputs[i - given]
            if array is None or <size_t>cnp.PyArray_NBYTES(array) != self.nbytes[i] \
                    or not cnp.PyArray_ISCARRAY_RO(array):
                raise ValueError(f"operand {i} is not the contiguous array that the kernel expects")
            pointers[i] = <char *>cnp.PyArray_DATA(array)
            touched += self.nbytes[i]
        pointers[count] = NULL if scratch is None else <char *>scratch.address

        if touched < 4096 and self.kernel != <size_t>replay:  # not worth letting go of the GIL
            status = (<Kernel>self.kernel)(pointers, <const i64 *>self.params_address)
        else:
            with nogil:
                status = (<Kernel>self.kernel)(pointers, <const i64 *>self.params_address)
        if status == INTERRUPTED:
            raise_pending_exception()
        if status != DONE:
            self.explain(inputs)
            raise RuntimeError("a kernel refused an index that its reference accepts")
