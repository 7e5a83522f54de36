cimport cython

from ..node cimport Node, ancestors
from ..tensor cimport Tensor, id
from .reverse cimport gradients

cdef class Leaf(Node):
    cdef public Tensor grad
    cdef public bint accumulates, fresh

    cpdef receive(self, Tensor grad)

@cython.locals(now=dict, nodes=list, leaves=list, leaf=Leaf, position=Py_ssize_t)
cpdef backward(heads, head_grads, bint retain=*)

@cython.locals(others=list, sums=list, homes=list, x=Tensor, tensor=Tensor, home=Tensor, leaf=Leaf)
cpdef _into_leaves(Node node, wanted, dys, dict totals)

cdef bint _are_apart(list memories, list others) except -1

cpdef seed_for(Tensor head, Tensor given)

@cython.locals(head=Tensor, tensor=Tensor, node=Node, maker=Node, nodes=list, forks=bint)
cpdef list recorded_history(heads)
