cimport cython

from ..autodiff.reverse cimport as_recorded
from ..node cimport TapeNode, record
from ..tensor cimport Tensor, fresh_tensor

cdef class Executable
cdef class RecordedCall

@cython.final
cdef class Executable:
    cdef readonly object source, lowered, graph, device
    cdef readonly tuple captured
    cdef readonly list specs, updated
    cdef readonly bint in_place, draws
    cdef object _forward_only
    cdef dict _recorded

    @cython.locals(tensor=Tensor, call=RecordedCall, wanted=tuple, results=tuple)
    cpdef tuple run(self, tuple inputs, bint recording)

    cpdef forward_only(self)

    @cython.locals(tensor=Tensor)
    cdef tuple _launch(self, launch, tuple inputs)

    @cython.locals(i=Py_ssize_t)
    cdef tuple _outputs(self, tuple results)

@cython.final
cdef class RecordedCall:
    cdef readonly object graph, lowered, device, forward
    cdef readonly tuple wanted
    cdef readonly list kept
    cdef readonly dict graphs
    cdef dict _halves
    cdef list _parts

    cpdef tuple put_on_tape(self, tuple inputs, tuple outputs, tuple kept)

    @cython.locals(
        dy=Tensor, tensor=Tensor, on_tape=tuple, operands=list, saved=list, reached=tuple, kept=tuple, grads=list, targets=list,
        position=Py_ssize_t)
    cpdef list backward(self, TapeNode node, dys, homes=*)
