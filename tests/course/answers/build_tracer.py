import itertools
from functools import partial

from attempts import right, wrong

from tinyhybrid.extend import Line, Listing

LINES = {
    "c": Line("c", "subtract", ("a", "b")),
    "d": Line("d", "tanh", ("c",)),
    "e": Line("e", "multiply", ("d", "a")),
    "f": Line("f", "full", (), {"value": 3}),
    "g": Line("g", "add", ("e", "f")),
}


def listing(*changes, output="g"):
    lines = LINES | {line[0]: line for line in changes}
    return Listing(["a", "b"], list(lines.values()), [output])


name = "build_tracer.by_hand"
right(
    name,
    listing(),
    listing(("c", "subtract", ["b", "a"]), ("g", "subtract", ["f", "e"])),
    (("b", "a"), (LINES["f"], *[LINES[key] for key in "cde"], ("y", "add", ("f", "e"))), ("y",)),
)
wrong(name, "`b - a`", listing(("c", "subtract", ("b", "a"))))
wrong(name, "before 3 is added", listing(output="e"))
wrong(name, "matrix product", listing(("e", "matmul", ("d", "a"))))
wrong(name, "not the name of a primitive", listing(("e", "*", ("d", "a"))))
wrong(name, "a tuple of names", listing(("d", "tanh", "c")))
wrong(name, "reads 3", listing(("g", "add", ("e", 3))))
wrong(name, "takes 1 input", listing(("d", "tanh", ("a", "b"))))

OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "matmul": "matmul"}


def trace(function, names, lines=None, name=len, reflect=reversed, ops=OPERATORS, last=False):
    lines = [] if lines is None else lines

    class Placeholder:
        def __init__(self, name):
            self.name = name

        def __abs__(self):
            return write("absolute", [self])

    def write(op, operands, **attrs):
        operands = [x if type(x) is Placeholder else write("full", [], value=x) for x in operands]
        lines.append(Line(f"v{name(lines)}", op, [x.name for x in operands], attrs))
        return Placeholder(lines[-1].name)

    for method, op in ops.items():
        setattr(Placeholder, f"__{method}__", lambda *pair, op=op: write(op, pair))
        if reflect:
            setattr(Placeholder, f"__r{method}__", lambda *pair, op=op: write(op, reflect(pair)))
    result = function(*map(Placeholder, names))
    return Listing(names, lines, [lines[-1].name if last else result.name])


class Tree(tuple):
    """An expression, which is flattened only afterwards."""

    def __abs__(self):
        return Tree(("absolute", self))


for method, op in OPERATORS.items():
    setattr(Tree, f"__{method}__", lambda a, b, op=op: Tree((op, a, b)))
    setattr(Tree, f"__r{method}__", lambda a, b, op=op: Tree((op, b, a)))


def from_a_tree(function, names):
    lines = {}

    def name_of(tree):
        if isinstance(tree, Tree) and len(tree) == 1:
            return tree[0]
        if tree not in lines:
            is_number = not isinstance(tree, Tree)
            rest = (
                ("full", (), {"value": tree}) if is_number else (tree[0], [*map(name_of, tree[1:])])
            )
            lines[tree] = (len(lines), *rest)
        return lines[tree][0]

    output = name_of(function(*[Tree([name]) for name in names]))
    return tuple(names), list(lines.values()), [output]


name, numbers = "build_tracer.tracer", itertools.count()
right(name, trace, from_a_tree, partial(trace, name=lambda lines: next(numbers)))
wrong(name, "`1 - a`, your line has its operands exchanged", partial(trace, reflect=list))
wrong(name, "For `2 * a`", partial(trace, reflect=None))
wrong(name, "Start a new list", partial(trace, lines=[]))
wrong(name, "defines v0 twice", partial(trace, name=lambda lines: 0))
wrong(name, "`a @ b`, the listing computes", partial(trace, ops=OPERATORS | {"matmul": "multiply"}))
wrong(name, "return c`, the listing computes", partial(trace, last=True))


def backwards(listing, roots=list, turn=reversed):
    needed, kept = set(roots(listing.outputs)), []
    for line in reversed(listing.lines):
        if line.name in needed:
            kept.append(line)
            needed.update(line.inputs)
    return listing._replace(lines=list(turn(kept)))


def unread(listing):
    read = [*listing.outputs, *[name for line in listing.lines for name in line.inputs]]
    return listing._replace(lines=[line for line in listing.lines if line.name in read])


def until_nothing_changes(listing):
    return listing if unread(listing) == listing else until_nothing_changes(unread(listing))


def in_place(listing):
    makers = {line.name: line for line in listing.lines}

    def behind(name):
        return {name}.union(*map(behind, makers[name].inputs)) if name in makers else set()

    needed = set().union(*map(behind, listing.outputs))
    listing.lines[:] = [line for line in listing.lines if line.name in needed]
    return listing


def without_unread_inputs(listing):
    new = backwards(listing)
    read = [*new.outputs, *[name for line in new.lines for name in line.inputs]]
    return new._replace(inputs=[name for name in new.inputs if name in read])


name = "build_tracer.dead_code"
right(name, backwards, until_nothing_changes, in_place)
wrong(name, "`d = exp(a)` is still there", lambda listing: listing)
wrong(name, "`w = multiply(y, x)` is still there", unread)
wrong(name, "reverse order", partial(backwards, turn=list))
wrong(name, "returns c, but nothing defines it", partial(backwards, roots=lambda names: names[:1]))
wrong(name, "Keep all the inputs", without_unread_inputs)
wrong(name, "must be a Listing", lambda listing: backwards(listing).lines)


def merge(listing, key=lambda line: (line.op, line.inputs, *line.attrs.items()), **slips):
    first, renamed, kept = {}, {}, []
    for old in listing.lines:
        line = old._replace(inputs=tuple(renamed.get(name, name) for name in old.inputs))
        renamed[line.name] = first.setdefault(key(old if "stale" in slips else line), line.name)
        if renamed[line.name] == line.name:
            kept.append(old if "inputs" in slips else line)
    outputs = [name if "outputs" in slips else renamed.get(name, name) for name in listing.outputs]
    return Listing(listing.inputs, kept, outputs)


def pair_by_pair(listing):
    for first, second in itertools.combinations(listing.lines, 2):
        if first[1:] == second[1:]:
            new = {second.name: first.name}.get
            lines = [x._replace(inputs=[new(n, n) for n in x.inputs]) for x in listing.lines]
            lines = [line for line in lines if line.name != second.name]
            outputs = [new(name, name) for name in listing.outputs]
            return pair_by_pair(Listing(listing.inputs, lines, outputs))
    return listing


def in_any_order(line):
    inputs = sorted(line.inputs) if line.op in ("add", "multiply") else line.inputs
    return f"{line.op} {inputs} {line.attrs}"


name = "build_tracer.repeats"
right(name, merge, pair_by_pair, partial(merge, key=in_any_order))
wrong(name, "`d = exp(a)` still repeats", lambda listing: listing)
wrong(name, "`f = sin(c)` still repeats", partial(merge, stale=True))
wrong(name, "reads d in", partial(merge, inputs=True))
wrong(name, "returns e, but", partial(merge, outputs=True))
wrong(name, "Compare `attrs`", partial(merge, key=lambda line: (line.op, line.inputs)))
wrong(
    name, "order of inputs", partial(merge, key=lambda x: (x.op, frozenset(x.inputs), str(x.attrs)))
)
wrong(name, "different operators", partial(merge, key=lambda line: line.inputs))
