# Freeing a long tape nests one C call in another for each node. Python breaks such a chain when
# the stack is nearly full, but in a browser it cannot see the stack, and the kernel would die.

cdef extern from *:
    """
    static destructor free_at_once;
    static traverseproc visit_parts;
    static PyObject *put_off; /* a list, which keeps the rest of a chain alive for now */

    static int keep_for_later(PyObject *part, void *unused) { return PyList_Append(put_off, part); }

    static void free_link(PyObject *link) {
        static int depth;
        if (++depth > 20 && visit_parts(link, keep_for_later, NULL)) PyErr_Clear();
        free_at_once(link);
        for (Py_ssize_t count; depth == 1 && (count = PyList_GET_SIZE(put_off));)
            PyList_SetSlice(put_off, count - 1, count, NULL);
        depth--;
    }

    static int limit_depth(PyTypeObject *kind) {
        if (put_off) return 0;
        if (!(put_off = PyList_New(0))) return -1;
        free_at_once = kind->tp_dealloc, visit_parts = kind->tp_traverse;
        kind->tp_dealloc = free_link;
        return 0;
    }
    """
    int limit_depth(PyTypeObject *kind) except -1


def free_chains_in_pieces(type kind):
    """For the one compiled class that every link of a tape has."""
    limit_depth(<PyTypeObject *>kind)
