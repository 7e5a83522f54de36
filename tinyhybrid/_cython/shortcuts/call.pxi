# A call of a compiled graph, or of a hybridized block, that is just like the one before.

cdef object COMPILED_CALL


def describe_compiled_call(op):
    """`op` marks a compiled call on the tape."""
    global COMPILED_CALL
    COMPILED_CALL = op


@cython.final
cdef class RepeatedCall:
    """As `Executable.__call__`. It gives None, having changed nothing, if this call differs.

    `wanted` says which inputs were on the tape, or is None if nothing was being recorded.
    With a `plan`, the call goes on the tape.
    """
    cdef object launch, device, plan
    cdef tuple specs, captured, updated, unused, wanted

    def __init__(self, launch, specs, device, captured, updated, unused, wanted, plan):
        self.launch, self.specs, self.device = launch, tuple(specs), device
        self.captured, self.updated, self.wanted = captured, tuple(updated), wanted
        self.unused, self.plan = tuple(unused), plan

    cpdef unrecorded(self, tuple inputs):
        """Run, whether or not the thread is recording."""
        return self.run(inputs, False) if is_plain(state.__dict__) else None

    cdef list run(self, tuple inputs, bint recording):
        cdef Py_ssize_t i, given, count = len(self.specs)
        cdef list results = None, outputs = []
        inputs += self.captured
        given = len(inputs)
        if recording != (self.wanted is not None):
            return None
        if recording and self.unused:
            inputs = tuple([x.detached() if i in self.unused else x for i, x in enumerate(inputs)])
        for i in range(given if recording else 0):
            if (get_slot(inputs[i], NODE) is not None) != (self.wanted[i] is True):
                return None
        cdef list arrays = [get_slot(tensor, DATA) for tensor in inputs]
        try:
            run_launch(self.launch, arrays)
        except FAILURE:
            return None  # the ordinary way meets the same error, and explains it
        if self.updated:
            now = tick()
            for position in self.updated:
                written_of(inputs[position])[0] = now

        node = None
        if self.plan is not None:
            results, attrs = [], {"plan": self.plan, "kept": tuple(arrays[given + count:])}
            node = new_tape_node(COMPILED_CALL, inputs, attrs, self.specs, self.device, results)
        for i in range(count):
            data, written = arrays[given + i], [0]
            outputs.append(new_tensor(self.specs[i], self.device, data, written, node, i))
            if node is not None:
                results.append((data, written))
        return outputs


@cython.final
cdef class RepeatedBlockCall:
    """As `Block.__call__`, for a hybridized block whose arguments are like `args` were."""
    cdef RepeatedCall call
    cdef object traced, rebuild, training
    cdef tuple like, kinds
    cdef bint outermost
    cdef Py_ssize_t tensor_slot

    def __init__(self, RepeatedCall call, traced, args, rebuild, handle_class):
        """`rebuild` nests a list of results. It is None if the result is one array."""
        self.call, self.traced, self.rebuild = call, traced, rebuild
        self.kinds = tuple(traced.kinds)
        self.tensor_slot = slot_offset(handle_class._tensor)
        self.like = tuple([(type(x), x._tensor.spec, x._tensor.device) for x in args])
        self.training, self.outermost = state.training, not state.blocks or not state.blocks[1]

    def run(self, block, tuple args):
        """The result, or NotImplemented if the ordinary way has something to do."""
        cdef dict settings = state.__dict__
        cdef list tensors = [], outputs
        cdef Py_ssize_t i
        if (
            len(args) != len(self.like) or not is_plain(settings) or self.traced.stale
            or settings.get("training", False) is not self.training
            or (settings.get("blocks") is None) != self.outermost
            or block._forward_pre_hooks or block._kind is not type(args[0])
        ):
            return NotImplemented
        for i in range(len(args)):
            kind, spec, device = <tuple>self.like[i]
            if type(args[i]) is not kind:
                return NotImplemented
            tensor = get_slot(args[i], self.tensor_slot)
            if type(tensor) is not Tensor or get_slot(tensor, DATA) is None \
                    or get_slot(tensor, DEVICE) is not device \
                    or not PyObject_RichCompareBool(get_slot(tensor, SPEC), spec, Py_EQ):
                return NotImplemented
            tensors.append(tensor)
        outputs = self.call.run(tuple(tensors), settings.get("recording", False))
        if outputs is None:
            return NotImplemented
        for i in range(len(outputs)):
            handle = new_instance(self.kinds[i])
            set_slot(handle, self.tensor_slot, outputs[i])
            outputs[i] = handle
        return outputs[0] if self.rebuild is None else self.rebuild(outputs)
