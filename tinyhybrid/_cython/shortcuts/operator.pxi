# One eager operator. `_kernels/shortcut.py` explains it, and decides what it may do.

@cython.final
cdef class Step:
    """One planned primitive. `reads` are positions in the list of values so far."""
    cdef object op, launch, attrs, device
    cdef tuple specs, reads

    def __init__(self, op, launch, tuple specs, attrs, device, tuple reads):
        self.op, self.launch, self.specs, self.attrs = op, launch, specs, attrs
        self.device, self.reads = device, reads

    cdef run(self, list values, bint recording):
        """As `Primitive.run`. The outputs are appended to `values`."""
        cdef list inputs = [values[position] for position in self.reads]
        cdef list arrays = [get_slot(tensor, DATA) for tensor in inputs], results = None
        cdef Py_ssize_t index, first = len(arrays)
        cdef bint is_view = type(self.launch) is int
        if is_view:
            arrays.append(self.device.backend.view(arrays[0], self.launch, self.specs[0]))
        else:
            run_launch(self.launch, arrays)

        node = None
        if recording:
            for tensor in inputs:
                if get_slot(tensor, NODE) is not None:
                    results = []
                    node = new_tape_node(
                        self.op, tuple(inputs), self.attrs, self.specs, self.device, results)
                    break
        for index in range(len(self.specs)):
            data, written = arrays[first + index], get_slot(inputs[0], WRITTEN) if is_view else [0]
            values.append(new_tensor(self.specs[index], self.device, data, written, node, index))
            if node is not None:
                results.append((data, written))

    cdef bint takes(self, a, b) except -1:
        """Was this step's native launch bound for tensors like these two?"""
        cdef tuple specs = (<Launch>self.launch).inputs
        return (
            get_slot(a, DEVICE) is self.device and get_slot(b, DEVICE) is self.device
            and get_slot(a, DATA) is not None and get_slot(b, DATA) is not None
            and PyObject_RichCompareBool(get_slot(a, SPEC), specs[0], Py_EQ)
            and PyObject_RichCompareBool(get_slot(b, SPEC), specs[1], Py_EQ))


@cython.final
cdef class Recipe:
    """One kind of call. Its values are the inputs, the constants, and the steps' outputs."""
    cdef tuple constants, steps, results

    def __init__(self, tuple constants, tuple steps, tuple results):
        self.constants, self.steps, self.results = constants, steps, results


@cython.final
cdef class Shortcut:
    """`recipes` maps each kind of call to a `Recipe`, or to anything else if it has none.

    `learn(key, op, tensors, attrs)` is the ordinary way, and may add to `recipes`.
    """
    cdef readonly dict recipes
    cdef object learn
    cdef Py_ssize_t generation

    def __init__(self, learn):
        self.recipes, self.learn = {}, learn

    def forget(self):
        self.recipes.clear()
        self.generation += 1

    cdef list apply(self, op, list values, dict attrs):
        """The outputs, or None if this call is not a plain eager one."""
        cdef dict settings = state.__dict__
        if not is_plain(settings):
            return None
        recording = settings.get("recording", False)
        cdef list key = [op, recording, settings.get("training", False)]
        cdef Py_ssize_t i, j, count = len(values)
        if count > 64:
            return None
        if count == 0:
            key.append(settings.get("device"))
        for i in range(count):
            tensor = values[i]
            if type(tensor) is not Tensor or get_slot(tensor, DATA) is None:
                return None
            for j in range(i):
                if values[j] is tensor:  # a recipe for `x * x` would not do for `x * y`
                    key.append(j)
            key.append(get_slot(tensor, SPEC))
            key.append(get_slot(tensor, DEVICE))
        for name, value in attrs.items():
            key.append(name)
            key.append(value)
            if type(value) is float:  # as keys, 1.0 equals 1, and -0.0 equals 0.0
                key.append(signbit(<double>value) != 0)
            elif type(value) is bool:
                key.append(None)
        known = tuple(key)
        found = self.recipes.get(known)
        if type(found) is not Recipe:
            return list(self.learn(known, op, tuple(values), attrs))

        cdef Recipe recipe = <Recipe>found
        if recipe.constants:
            values.extend(recipe.constants)
        try:
            for step in recipe.steps:
                (<Step>step).run(values, recording)
        except FAILURE:
            return None  # the ordinary way meets the same error, and explains it
        return [None if position is None else values[position] for position in recipe.results]

    def on_tensors(self, ordinary):
        """A faster `ordinary(op, *tensors, **attrs)`."""

        def apply(op, /, *tensors, **attrs):
            outputs = self.apply(op, list(tensors), attrs)
            if outputs is None:
                return ordinary(op, *tensors, **attrs)
            return outputs[0] if len(outputs) == 1 else tuple(outputs)

        return apply

    def on_handles(self, ordinary, handle_class):
        """A faster `ordinary(kind, op, handles, attrs, name)`, whose results are of `kind`."""
        cdef Py_ssize_t TENSOR = slot_offset(handle_class._tensor)

        def call(kind, op, handles, attrs, name=None):
            cdef list tensors = [], outputs = None
            cdef bint plain = type(attrs) is dict and is_subclass(kind, handle_class), gap = False
            for handle in handles:
                if handle is None:
                    gap = True
                elif gap or not is_subclass(type(handle), handle_class):
                    plain = False
                else:
                    tensors.append(get_slot(handle, TENSOR))
            if plain:
                outputs = self.apply(op, tensors, attrs)
            if outputs is None:
                return ordinary(kind, op, handles, attrs, name)
            for index in range(len(outputs)):
                if (<tuple>get_slot(outputs[index], SPEC))[2] == "default":
                    handle = new_instance(kind)
                    set_slot(handle, TENSOR, outputs[index])
                else:  # sparse storage has classes of its own
                    handle = kind._wrap(outputs[index])
                outputs[index] = handle
            return outputs[0] if len(outputs) == 1 else outputs

        return call

    def on_pairs(self, ordinary, op, handle_class):
        """A faster `ordinary(left, right)`, which applies `op` to two handles, as `+` does.

        It remembers only the latest kind of call, and so needs no key.
        """
        cdef Py_ssize_t TENSOR = slot_offset(handle_class._tensor)
        cdef Step step = None
        cdef Py_ssize_t generation = -1

        def method(left, right):
            nonlocal step, generation
            cdef dict settings = state.__dict__
            cdef list arrays
            cdef Step known = step
            if type(left) is not type(right) or not is_subclass(type(left), handle_class) \
                    or settings.get("recording") or not is_plain(settings):
                return ordinary(left, right)
            a, b = get_slot(left, TENSOR), get_slot(right, TENSOR)
            if type(a) is not Tensor or type(b) is not Tensor:
                return ordinary(left, right)
            if known is None or generation != self.generation or not known.takes(a, b):
                training = settings.get("training", False)
                key = (op, False, training, a.spec, a.device, b.spec, b.device)
                step, generation = only_step(self.recipes.get(key)), self.generation
                return ordinary(left, right)
            arrays = [get_slot(a, DATA), get_slot(b, DATA)]
            (<Launch>known.launch).add_outputs_and_run(arrays)
            handle = new_instance(type(left))
            result = new_tensor(known.specs[0], known.device, arrays[2], [0], None, 0)
            set_slot(handle, TENSOR, result)
            return handle

        return method


cdef Step only_step(found):
    """The step of a recipe that is one native kernel of its two inputs, in their order."""
    if type(found) is not Recipe or len((<Recipe>found).steps) != 1:
        return None
    cdef Step step = (<Recipe>found).steps[0]
    plain = step.reads == (0, 1) and (<Recipe>found).results == (2,)
    return step if plain and type(step.launch) is Launch else None
