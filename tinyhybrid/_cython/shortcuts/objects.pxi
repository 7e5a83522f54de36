# Tensors, nodes and handles are Python classes with `__slots__`. The shortcuts read and fill those
# slots directly, at offsets that they are told once.

cdef extern from *:
    """
    #include <structmember.h>
    #define slot_offset(descriptor) (((PyMemberDescrObject *)(descriptor))->d_member->offset)
    #define slot_address(object, offset) ((PyObject **)((char *)(object) + (offset)))
    static inline PyObject *get_slot(PyObject *object, Py_ssize_t offset) {
        PyObject *value = *slot_address(object, offset);
        if (!value) PyErr_SetString(PyExc_AttributeError, "an array was never initialised");
        Py_XINCREF(value);
        return value;
    }
    static inline void set_slot(PyObject *object, Py_ssize_t offset, PyObject *value) {
        Py_INCREF(value);
        Py_XSETREF(*slot_address(object, offset), value);
    }
    #define is_subclass(kind, base) \\
        (PyType_Check(kind) && PyType_IsSubtype((PyTypeObject *)(kind), (PyTypeObject *)(base)))
    #define new_instance(kind) (((PyTypeObject *)(kind))->tp_alloc((PyTypeObject *)(kind), 0))
    """
    Py_ssize_t slot_offset(object descriptor)
    object get_slot(object owner, Py_ssize_t offset)
    void set_slot(object owner, Py_ssize_t offset, object value)
    object new_instance(object kind)
    bint is_subclass(object kind, object base)

cdef object Tensor, TapeNode, Leaf, state, tick, FAILURE
cdef Py_ssize_t SPEC, DEVICE, DATA, WRITTEN, NODE, INDEX
cdef Py_ssize_t OP, INPUTS, ATTRS, SPECS, NODE_DEVICE, ORIGIN, TIME, FREED_AT, RESULTS
cdef Py_ssize_t ACCUMULATES, FRESH, GRAD


def describe_core(tensor_class, node_class, leaf_class, thread_state, next_tick, failure):
    global Tensor, TapeNode, Leaf, state, tick, FAILURE, SPEC, DEVICE, DATA, WRITTEN, NODE, INDEX
    global OP, INPUTS, ATTRS, SPECS, NODE_DEVICE, ORIGIN, TIME, FREED_AT, RESULTS
    global ACCUMULATES, FRESH, GRAD
    Tensor, TapeNode, Leaf = tensor_class, node_class, leaf_class
    state, tick, FAILURE = thread_state, next_tick, failure
    SPEC, DEVICE, DATA, WRITTEN, NODE, INDEX = offsets(
        Tensor, "spec device data written node index")
    OP, INPUTS, ATTRS, SPECS, NODE_DEVICE, ORIGIN, TIME, FREED_AT, RESULTS = offsets(
        TapeNode, "op inputs attrs specs device origin time freed_at results")
    ACCUMULATES, FRESH, GRAD = offsets(Leaf, "accumulates fresh grad")


cdef list offsets(kind, str names):
    return [slot_offset(getattr(kind, name)) for name in names.split()]


cdef inline i64 number_in(owner, Py_ssize_t offset) except -1:
    return get_slot(owner, offset)


cdef inline list written_of(tensor):
    return <list?>get_slot(tensor, WRITTEN)


cdef bint is_plain(dict settings) except -1:
    """Is nothing tracing or watching? `settings` holds what differs from the thread's defaults."""
    return settings.get("trace") is None and not settings.get("observers")


cdef new_tensor(spec, device, data, written, node, index):
    tensor = new_instance(Tensor)
    set_slot(tensor, SPEC, spec)
    set_slot(tensor, DEVICE, device)
    set_slot(tensor, DATA, data)
    set_slot(tensor, WRITTEN, written)
    set_slot(tensor, NODE, node)
    set_slot(tensor, INDEX, index)
    return tensor


cdef new_tape_node(op, tuple inputs, attrs, specs, device, list results):
    node = new_instance(TapeNode)
    set_slot(node, OP, op)
    set_slot(node, INPUTS, inputs)
    set_slot(node, ATTRS, attrs)
    set_slot(node, SPECS, specs)
    set_slot(node, NODE_DEVICE, device)
    set_slot(node, ORIGIN, None)
    set_slot(node, TIME, tick())
    set_slot(node, FREED_AT, 0)
    set_slot(node, RESULTS, results)
    return node


cdef run_launch(launch, list arrays):
    """Run any back end's launch. Its outputs are appended to its inputs."""
    if type(launch) is Launch:
        (<Launch>launch).add_outputs_and_run(arrays)
    else:
        arrays.extend(launch(tuple(arrays)))
