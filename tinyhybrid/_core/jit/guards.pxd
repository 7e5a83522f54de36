cimport cython

from ..tensor cimport Tensor, Wrapper, id

cdef class Guard:
    cdef readonly object source, expected

    cdef tuple failure(self, value, list found)

cdef class Equal(Guard):
    cdef tuple failure(self, value, list found)

cdef class Like(Guard):
    cdef readonly object kind
    cdef readonly Py_ssize_t slot

cdef class LikeArray(Like):
    cdef readonly object spec, device
    cdef public object pinned
    cdef public bint may_be_symbolic

    @cython.locals(array=Wrapper, tensor=Tensor)
    cdef tuple failure(self, value, list found)

cdef class LikeNumpyArray(Like):
    cdef readonly tuple contents

    cdef tuple failure(self, value, list found)

cdef class LikeContainer(Like):
    cdef public list keys, items

    @cython.locals(guard=Guard, failure=tuple, position=Py_ssize_t, mapping=dict)
    cdef tuple failure(self, value, list found)

cdef class LikeObject(Like):
    cdef public object pinned, members
    cdef public bint is_namespace, has_entries
    cdef public Py_ssize_t count
    cdef public list names, entries, absent, attributes
    cdef public LikeContainer contents

    @cython.locals(guard=Guard, failure=tuple)
    cdef tuple failure(self, value, list found)

    @cython.locals(guard=Guard, failure=tuple, position=Py_ssize_t)
    cdef tuple _entries(self, dict entries, list found)

cdef bint _is_new(Py_ssize_t slot, value, list found) except -1
cpdef bint is_equal(value, expected) except -1
cpdef attribute(owner, name)

@cython.final
cdef class Guards:
    cdef readonly list arguments, keywords, others, slots
    cdef list _apart

    cpdef check(self, tuple args, dict kwargs)

    @cython.locals(guard=Guard, failure=tuple, position=Py_ssize_t)
    cpdef tuple first_failure(self, tuple args, dict kwargs, list found)

    @cython.locals(slot=Py_ssize_t, other=Py_ssize_t, news=Py_ssize_t, address=Py_ssize_t)
    cdef tuple _repeated(self, list found)
