cimport cython

from .tensor cimport Wrapper

@cython.locals(each=Wrapper)
cpdef tuple describe_call(tuple args, dict kwargs)
