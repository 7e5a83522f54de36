cimport cython

from ..._core.apply cimport apply_all
from ..._core.tensor cimport Tensor, Wrapper, wrap

@cython.locals(result=Tensor, tensor=Tensor)
cdef bint _is_fresh(tuple outputs, tuple inputs) except -1

@cython.locals(outputs=tuple)
cdef _apply(kind, op, tuple tensors, attrs)

cdef _binary(owner, op, Wrapper left, Wrapper right)
