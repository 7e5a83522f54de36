cimport cython

from .node cimport record
from .tensor cimport Tensor, fresh_tensor

@cython.final
cdef class Step:
    cdef readonly object op, launch, attrs, device
    cdef readonly tuple specs

    @cython.locals(tensor=Tensor, results=tuple, outputs=tuple)
    cpdef tuple run(self, tuple inputs, bint recording)

@cython.final
cdef class Plan:
    cdef readonly list steps, results
    cdef readonly tuple constants
    cdef public Step only

    @cython.locals(values=list, step=Step, reads=tuple)
    cpdef tuple run(self, tuple inputs, bint recording)

@cython.final
cdef class Plans:
    cdef readonly dict known
    cdef tuple _latest

    @cython.locals(key=list, latest_key=list)
    cpdef Plan find(self, tuple inputs, attrs, device, mode)

@cython.locals(tensor=Tensor, key=list)
cdef list _key(tuple inputs, attrs, device, mode)

@cython.locals(tensor=Tensor, position=Py_ssize_t)
cdef bint _is_key_of(list key, tuple inputs, device, mode) except -1
