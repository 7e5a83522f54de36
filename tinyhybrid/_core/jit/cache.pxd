cimport cython

from ..compiler.call cimport Executable
from ..tensor cimport Wrapper, wrap
from .guards cimport Guards

@cython.final
cdef class Jit:
    cdef readonly object function, latest, put_off, last_failure, waiting
    cdef readonly Py_ssize_t patience
    cdef readonly bint watched
    cdef readonly dict versions
    cdef dict _sightings, _traces
    cdef Py_ssize_t _replays, _passed
    cdef object __weakref__

    @cython.locals(now=dict, guards=Guards)
    cpdef call(self, tuple args, dict kwargs)

    @cython.locals(gathered=list, position=Py_ssize_t, slot=Py_ssize_t, array=Wrapper, program=Executable)
    cdef _replay(self, version, list found, tuple args, dict kwargs)

    @cython.locals(now=dict)
    cdef _run_patiently(self, tuple args, dict kwargs)

    @cython.locals(excess=Py_ssize_t, seen=Py_ssize_t)
    cdef tuple _choose(self, mode, tuple args, dict kwargs, failure)

cdef _brief(value)
