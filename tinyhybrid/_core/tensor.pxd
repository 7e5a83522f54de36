cimport cython

cdef inline Py_ssize_t id(object value) noexcept:
    return <Py_ssize_t><void *>value

@cython.freelist(64)
cdef class Tensor:
    cdef public object spec, device, data, node
    cdef public list written
    cdef public Py_ssize_t index
    cdef object __weakref__

cdef class Wrapper:
    cdef public Tensor _tensor
    cdef object __weakref__

@cython.locals(tensor=Tensor)
cpdef Tensor fresh_tensor(spec, device, data)

@cython.locals(wrapper=Wrapper)
cpdef wrap(type kind, Tensor tensor)

cpdef check_same_device(first, second)
