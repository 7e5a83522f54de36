cimport cython

from .tensor cimport Tensor

cdef class Node:
    cdef public object op, attrs, specs, device, origin
    cdef public tuple inputs
    cdef public long long time, freed_at

cdef class TapeNode(Node):
    cdef public object results

    cpdef free(self)

@cython.locals(tensor=Tensor, out=Tensor, node=TapeNode, index=Py_ssize_t)
cpdef record(op, tuple inputs, attrs, tuple outputs)

@cython.locals(tensor=Tensor, node=Node, pending=list, found=dict, boundary=set)
cpdef list ancestors(tensors, stop_at=*)
