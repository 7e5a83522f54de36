# A backward pass over the tape: `_autodiff/tape.py` and `reverse.py`, with the same sums in the
# same order. Read those first. Whatever is unusual is handed back to them.

cdef size_t LARGEST_KEPT_SEED = 1 << 16


@cython.final
cdef class BackwardPass:
    """`seed`, `input_grads` and the module `joined` are the ordinary ones.

    `rules` repeats the gradient rule of each operator for which `is_repeatable(op)`.
    """
    cdef object seed, input_grads, joined, is_repeatable, by_time, cpu
    cdef Shortcut rules
    cdef dict ones

    def __init__(self, seed, input_grads, joined, Shortcut rules, is_repeatable, by_time, cpu):
        self.seed, self.input_grads, self.joined, self.rules = seed, input_grads, joined, rules
        self.is_repeatable, self.by_time, self.cpu, self.ones = is_repeatable, by_time, cpu, {}

    def __call__(self, heads, head_grads, bint retain):
        """Returns False, having done nothing, if the ordinary way has something to say."""
        cdef dict settings = state.__dict__
        if not is_plain(settings):
            return False
        cdef list nodes = history(heads)
        if nodes is None:
            return False
        nodes.sort(key=self.by_time)
        recording, origin = settings.get("recording", False), settings.get("origin")
        device = settings.get("device", self.cpu)
        try:
            settings["recording"] = False
            self.walk(nodes, heads, head_grads, retain, settings)
        finally:
            settings["recording"], settings["origin"] = recording, origin
            settings["device"] = device
        return True

    cdef walk(self, list nodes, heads, head_grads, bint retain, dict settings):
        cdef list leaves = [], steps = [], wanted, dys
        cdef set after_a_leaf = set()
        cdef dict totals = {}  # for each node, the gradient of each output so far
        cdef tuple inputs
        cdef Py_ssize_t i
        for node in nodes:
            inputs = get_slot(node, INPUTS)
            if type(node) is Leaf:
                leaves.append(node)
                after_a_leaf.add(node)
            elif inputs:
                wanted = [get_slot(x, NODE) in after_a_leaf and is_float(x) for x in inputs]
                steps.append((node, wanted))
                if True in wanted:
                    after_a_leaf.add(node)

        cdef dict handed = {}
        if len(steps) >= self.joined.FEWEST_USES:
            steps, handed = self.joined.join_uses(steps)

        add_up(totals, heads, [self.seed_of(heads[i], head_grads[i]) for i in range(len(heads))])
        for i in reversed(range(len(steps))):
            node, wanted = <tuple>steps[i]
            dys = totals.pop(node, None)
            if dys is not None and node in handed:
                join, index = handed[node]
                sums_of(totals, join)[index] = dys[0]
            if dys is not None and True in wanted:
                settings["origin"] = get_slot(node, ORIGIN)
                settings["device"] = get_slot(node, NODE_DEVICE)
                grads = self.step_back(node, wanted, dys, totals if i == 0 else None)
                add_up(totals, get_slot(node, INPUTS), grads)
                dys = grads = None
            if not retain:
                free_node(node)
            PyErr_CheckSignals()
        for node in leaves:
            dys = totals.get(node)
            self.receive(node, None if dys is None else dys[0])

    cdef seed_of(self, head, given):
        """Ones are kept for a compiled call, which neither changes them nor hands them on."""
        spec = get_slot(head, SPEC)
        if given is not None or plan_of(get_slot(head, NODE)) is None:
            return self.seed(head, given)
        key = spec, get_slot(head, DEVICE)
        ones = self.ones.get(key)
        if ones is None:
            ones = self.seed(head, None)
            if len(self.ones) >= 16:
                self.ones.clear()
            if spec.nbytes <= LARGEST_KEPT_SEED:
                self.ones[key] = ones
        return ones

    cdef step_back(self, node, list wanted, list dys, dict last):
        """`last` is the totals if no step will follow, else None."""
        cdef list values = list(get_slot(node, INPUTS)), found = None
        cdef Py_ssize_t index = 0
        op, specs, device = get_slot(node, OP), get_slot(node, SPECS), get_slot(node, NODE_DEVICE)
        for data, written in <list?>get_slot(node, RESULTS):
            values.append(new_tensor(specs[index], device, data, written, node, index))
            index += 1
        if unchanged_since(values, number_in(node, TIME)):
            flowing = tuple([dy is not None for dy in dys])
            given = [dy for dy in dys if dy is not None]
            if (plan := plan_of(node)) is not None:
                found = compiled_step(node, plan.halves.get(flowing), values, given, last)
            elif self.is_repeatable(op):
                rule = op, op.grad_rule, tuple(wanted), flowing
                found = self.rules.apply(rule, values + given, get_slot(node, ATTRS))
        return self.input_grads(node, wanted, dys) if found is None else found

    cdef receive(self, leaf, grad):
        """As `Leaf.receive`."""
        target = get_slot(leaf, GRAD)
        cdef cnp.ndarray source, memory
        if grad is not target or get_slot(leaf, ACCUMULATES):
            if grad is None or not takes_as_it_is(leaf, get_slot(grad, SPEC), self.cpu):
                return leaf.receive(grad)
            source, memory = get_slot(grad, DATA), get_slot(target, DATA)
            memmove(cnp.PyArray_DATA(memory), cnp.PyArray_DATA(source), cnp.PyArray_NBYTES(memory))
        written_of(target)[0] = tick()
        set_slot(leaf, FRESH, True)


cdef list history(heads):
    """Every node behind `heads`, or None if they cannot all be walked."""
    cdef list nodes = []
    cdef set found = set()
    cdef Py_ssize_t done = 0
    cdef i64 time
    for head in heads:
        node = get_slot(head, NODE)
        if get_slot(head, DATA) is None or not on_a_tape(node) or number_in(node, FREED_AT):
            return None
        if node not in found:
            found.add(node)
            nodes.append(node)
    while done < len(nodes):
        time = number_in(nodes[done], TIME)
        for tensor in <tuple?>get_slot(nodes[done], INPUTS):
            node = get_slot(tensor, NODE)
            if node is not None:
                if not on_a_tape(node) or number_in(node, FREED_AT) > time:
                    return None
                if node not in found:
                    found.add(node)
                    nodes.append(node)
        done += 1
    return nodes


cdef inline bint on_a_tape(node):
    return type(node) is TapeNode or type(node) is Leaf


cdef inline bint is_float(tensor) except -1:
    return (<cnp.dtype?>(<tuple>get_slot(tensor, SPEC))[1]).kind == c"f"


cdef plan_of(node):
    """The two halves of a compiled call. None for any other node."""
    attrs = get_slot(node, ATTRS)
    return (<dict>attrs).get("plan") if get_slot(node, OP) is COMPILED_CALL else None


cdef bint unchanged_since(list tensors, i64 time) except -1:
    for tensor in tensors:
        if <i64>written_of(tensor)[0] > time:
            return False
    return True


cdef list sums_of(dict totals, node):
    sums = totals.get(node)
    if sums is None:
        sums = totals[node] = [None] * len(get_slot(node, SPECS))
    return sums


cdef add_up(dict totals, values, grads):
    cdef Py_ssize_t position = 0
    cdef list sums
    for grad in grads:
        node = None if grad is None else get_slot(values[position], NODE)
        if node is not None:
            sums, index = sums_of(totals, node), get_slot(values[position], INDEX)
            sums[index] = grad if sums[index] is None else sums[index] + grad
        position += 1


cdef free_node(node):
    set_slot(node, INPUTS, ())
    set_slot(node, RESULTS, ())
    set_slot(node, ATTRS, {})
    set_slot(node, FREED_AT, tick())


cdef list compiled_step(node, half, list values, list dys, dict last):
    """As `_RecordedCall.backward`. `values` are the call's inputs, then its outputs."""
    if half is None:
        return None
    cdef list saved
    cdef tuple reached
    launch, saved, reached = <tuple>half
    cdef tuple inputs = get_slot(node, INPUTS)
    cdef list arrays = [get_slot(dy, DATA) for dy in dys], grads = [None] * len(inputs)
    kept, device = get_slot(node, ATTRS)["kept"], get_slot(node, NODE_DEVICE)
    for position in saved:
        arrays.append(kept[position] if position < 0 else get_slot(values[position], DATA))
    cdef Py_ssize_t i, count = len(arrays)
    cdef list made
    if last is not None and type(launch) is Launch:
        made = homes_of(<Launch>launch, inputs, reached, values + dys, last, device)
        (<Launch>launch).run(arrays + [get_slot(each, DATA) for each in made])
    else:
        run_launch(launch, arrays)
        made = [
            new_tensor(get_slot(inputs[reached[i]], SPEC), device, arrays[count + i], [0], None, 0)
            for i in range(len(reached))]
    for i in range(len(reached)):
        grads[reached[i]] = made[i]
    return grads


cdef list homes_of(Launch launch, tuple inputs, tuple reached, list read, dict totals, device):
    """Tensors for the last step's results. Each is the leaf's own `.grad` if it can be.

    That saves a copy, but needs leaves that get nothing else, and memory that nothing shares.
    """
    cdef list homes = [None] * len(reached)
    cdef Py_ssize_t i
    cdef bint apart = True
    now = tick()
    for i in range(len(homes)):
        leaf, spec = get_slot(inputs[reached[i]], NODE), launch.outputs[i]
        if type(leaf) is Leaf and leaf not in totals and takes_as_it_is(leaf, spec, device):
            homes[i] = get_slot(leaf, GRAD)
            apart &= written_of(homes[i])[0] is not now
            written_of(homes[i])[0] = now
    for sums in totals.values():
        read.extend([each for each in <list>sums if each is not None])
    apart &= unchanged_since(read, <i64>now - 1)
    for i in range(len(homes)):
        if homes[i] is None or not apart:
            spec, nbytes = launch.outputs[i], launch.nbytes[len(launch.inputs) + i]
            homes[i] = new_tensor(spec, device, new_array(spec[0], spec[1], nbytes), [0], None, 0)
    return homes


cdef bint takes_as_it_is(leaf, spec, device) except -1:
    """Does this leaf just overwrite a dense array of this Spec, on this device?"""
    target = get_slot(leaf, GRAD)
    return (
        not get_slot(leaf, ACCUMULATES) and get_slot(target, DEVICE) is device
        and (<tuple>spec)[2] == "default" and get_slot(target, SPEC) == spec)
