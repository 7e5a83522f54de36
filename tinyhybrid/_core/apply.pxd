cimport cython

from .plan cimport Plan, Plans
from .tensor cimport Tensor, check_same_device

@cython.locals(now=dict, tensor=Tensor, plans=Plans, plan=Plan, recording=bint, mode=int)
cpdef tuple apply_all(op, tuple inputs, attrs)
