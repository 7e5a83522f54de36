cimport cython

from ..node cimport Node
from ..plan cimport Plan, Plans
from ..tensor cimport Tensor

@cython.locals(
    node=Node, x=Tensor, steps=list, wanted=list, dys=list, totals=dict, handed=dict, now=dict,
    kept=set, place=tuple)
cpdef list gradients(nodes, heads, head_grads, sources, bint free=*, step=*, last_step=*)

cdef bint _is_float(Tensor x) except -1

@cython.locals(value=Tensor, grad=Tensor, sums=list, position=Py_ssize_t)
cdef _add_up(dict totals, values, grads)

@cython.locals(index=Py_ssize_t, arrived=bint)
cdef bint _settle(list sums) except -1

@cython.locals(now=dict, tensor=Tensor, values=tuple, plans=Plans, plan=Plan, is_plain=bint)
cpdef vjp(Node node, wanted, dys)

@cython.locals(tensor=Tensor)
cpdef tuple as_recorded(tuple tensors, Node node)
