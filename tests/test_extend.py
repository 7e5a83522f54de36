import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinyhybrid as mx
from tinyhybrid import extend
from tinyhybrid import widgets as w
from tinyhybrid._core.tensor import PRIMITIVES
from tinyhybrid._cpu.registry import BINDERS
from tinyhybrid._mxnet.frontend.autograd import walk
from tinyhybrid._mxnet.operators import OPERATORS
from tinyhybrid.extend import Line, Listing

X = np.array([[-1.5, 0.5, 2], [1, -2, 3]], np.float32)
DOCS = Path(__file__).parents[1] / "docs" / "extending.md"


def registries():
    kernels = {op: list(binders) for op, binders in BINDERS.items()}
    rules = {name: op.grad_rule for name, op in PRIMITIVES.items()}
    return dict(OPERATORS), rules, kernels, extend.passes(), walk._parts["floats"]


@pytest.fixture(autouse=True)
def leaves_the_registries_as_they_were():
    before = registries()
    with extend.temporarily():
        yield
    assert registries() == before


@pytest.fixture
def cubed():
    @extend.operator
    def cubed(x, *, scale=1.0):
        return scale * x**3

    extend.gradient(cubed)(lambda dy, y, x, *, scale: dy * 3 * scale * x**2)
    return cubed


class Calls(mx.gluon.HybridBlock):
    def __init__(self, function, hybrid=True):
        super().__init__()
        self.function = function
        self.hybridize(hybrid)

    def forward(self, *inputs):
        return self.function(*inputs)


def gradients(function, *arrays):
    inputs = [mx.np.array(each) for each in arrays]
    for each in inputs:
        each.attach_grad()
    with mx.autograd.record():
        y = function(*inputs)
    y.backward()
    return [each.grad.asnumpy() for each in inputs]


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("module", [mx.np, mx.nd])
def test_an_operator_has_values_and_gradients(cubed, module, hybrid):
    net, x = Calls(lambda x: cubed(x, scale=2) + 1, hybrid), module.array(X)
    assert type(net(x)) is type(x)
    assert_allclose(net(x).asnumpy(), 2 * X**3 + 1)
    assert_allclose(gradients(net, X)[0], 6 * X**2)


def test_an_operator_works_on_symbols_and_survives_json(cubed):
    symbol = mx.sym.load_json(cubed(mx.sym.var("x"), scale=2).tojson())
    assert_allclose(symbol.eval(x=mx.nd.array(X))[0].asnumpy(), 2 * X**3)


def test_a_broadcast_input_gets_a_summed_gradient():
    @extend.operator
    def times(a, b):
        return a * b

    extend.gradient(times)(lambda dy, y, a, b: (dy * b, dy * a))
    assert_allclose(gradients(times, X, X[0])[1], X.sum(0))


def test_an_operator_that_changes_the_shape_must_say_so():
    def rows(x):
        return x.sum(-1)

    with pytest.raises(ValueError, match=r"shape \(2,\), not \(2, 3\)(.|\n)*test_extend.py"):
        extend.operator(rows)(mx.np.array(X))
    assert_allclose(extend.operator(shape=lambda x: x[:-1])(rows)(mx.np.array(X)).asnumpy(), [1, 2])


def test_the_views_show_an_operator_and_blame_its_wrong_gradient(cubed):
    net, x = Calls(lambda x: cubed(x * 2)), mx.np.array(X)
    assert w.graph(net, x).find("op:cubed")
    assert w.gradients(net, x).ok
    extend.gradient(cubed)(lambda dy, y, x, *, scale: dy * x**2)
    assert "cubed" in w.gradients(net, x).first_divergence.node


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda dy, y, x, scale: (dy, dy), "returned 2"),
        (lambda dy, y, x, scale: dy[0], r"gave \(3,\) for an input of \(2, 3\)"),
        (lambda dy, y, x, scale: X, "must return mx.np arrays"),
    ],
)
def test_a_gradient_that_does_not_fit_is_refused(cubed, rule, words):
    extend.gradient(cubed)(rule)
    with pytest.raises(mx.MXNetError, match=words):
        gradients(cubed, X)


def test_a_new_definition_replaces_the_old_one_and_its_parts(cubed):
    net = Calls(lambda x: cubed(x))
    net(mx.np.array(X))
    old = cubed

    @extend.operator
    def cubed(x):
        return -x

    assert_allclose(net(mx.np.array(X)).asnumpy(), -X)
    with pytest.raises(mx.MXNetError, match="cubed has no gradient"):
        gradients(cubed, X)
    with pytest.raises(ValueError, match="replaced"):
        extend.gradient(old)


@pytest.mark.parametrize("hybrid", [False, True])
def test_the_latest_kernel_runs_for_its_dtype_only(cubed, hybrid):
    net = Calls(cubed, hybrid)
    for marker in (7, 8):
        extend.cpu_kernel(cubed)(lambda x, scale, marker=marker: np.full(x.shape, marker))
        for _ in range(3):  # until the eager shortcut has learnt it
            assert (net(mx.np.array(X)).asnumpy() == marker).all()
    assert_allclose(net(mx.np.array(X, dtype="float64")).asnumpy(), X**3)


def test_a_built_in_primitive_takes_a_kernel_until_it_is_removed():
    extend.cpu_kernel("exp")(np.zeros_like)
    assert not any(mx.np.exp(mx.np.array(X)).asnumpy().any() for _ in range(3))
    extend.remove("exp")
    assert_allclose(mx.np.exp(mx.np.array(X)).asnumpy(), np.exp(X), rtol=1e-6)


def test_the_graph_names_a_users_kernel(cubed):
    @extend.cpu_kernel(cubed)
    def quicker(x, *, scale):
        return scale * x * x * x

    view = w.graph(cubed, mx.np.array(X))
    assert [kernel.name for kernel in view.kernels("cubed")] == ["quicker"]


def test_a_kernel_cannot_change_its_input(cubed):
    extend.cpu_kernel(cubed)(lambda x, scale: np.negative(x, out=x))
    with pytest.raises(ValueError, match="read-only"):
        cubed(mx.np.array(X))


def test_a_pass_changes_compiled_code_and_can_be_switched_off():
    net, x = Calls(lambda x: -x), mx.np.array(X)
    net(x)

    @extend.compiler_pass
    def no_minus(node):
        """Wrong on purpose."""
        return node.inputs[0] if node.op == "negative" else None

    assert_allclose(net(x).asnumpy(), X)
    shown = {each.name: each for each in w.graph(net, x).passes}["no_minus"]
    assert (shown.change, shown.reason) == (-1, "Wrong on purpose.")
    with extend.passes_off("no_minus"):
        assert_allclose(net(x).asnumpy(), -X)
    assert_allclose(net(x).asnumpy(), X)
    extend.compiler_pass(no_minus)
    assert extend.passes().count("no_minus") == 1


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda x, outer: x[0], r"replaced negative of \(2, 3\) float32 by \(3,\)"),
        (lambda x, outer: 0, "must return an array or None"),
        (lambda x, outer: outer, "outside the graph"),
        (lambda x, outer: x + outer, "outside the graph"),
    ],
)
def test_a_pass_that_breaks_the_graph_is_named(result, words):
    outer = mx.np.array(X)

    @extend.compiler_pass
    def broken(node):
        return result(node.inputs[0], outer) if node.op == "negative" else None

    with pytest.raises(ValueError, match=f"the pass broken .*{words}"):
        Calls(lambda x: -x)(mx.np.array(X))


def test_built_in_names_and_wrong_arguments_are_refused():
    def relu(x): ...
    def fuse(node): ...
    def setting(x, scale=1): ...

    for words, mistake in {
        "built-in operator": lambda: extend.operator(relu),
        "built-in pass": lambda: extend.compiler_pass(fuse),
        "then any settings": lambda: extend.operator(setting),
        "made with def": lambda: extend.operator(lambda x: x),
        "not an operator from": lambda: extend.gradient(mx.nd.relu),
        "name of a primitive": lambda: extend.cpu_kernel("Convolution"),
        "nothing was added": lambda: extend.remove("relu"),
        "there is no pass": lambda: extend.passes_off("fusion").__enter__(),
    }.items():
        with pytest.raises(ValueError, match=words):
            mistake()


def test_a_temporary_replacement_gives_the_earlier_one_back(cubed):
    with extend.temporarily():
        extend.remove(cubed)
    assert_allclose(gradients(cubed, X)[0], 3 * X**2)


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_built_in_rule_gives_way_until_the_new_one_is_removed(hybrid):
    net = Calls(lambda a, b: a * b, hybrid)
    for factor in (2, 3):
        extend.gradient("multiply")(lambda dy, y, a, b, k=factor: (k * dy * b, dy * a))
        for _ in range(4):  # until the eager shortcut has learnt it
            assert_allclose(gradients(net, X[0], X)[0], factor * X.sum(0))
    assert "multiply" in w.gradients(net, mx.np.array(X), mx.np.array(X)).first_divergence.node
    extend.remove("multiply")
    assert_allclose(gradients(net, X[0], X)[0], X.sum(0))


def test_a_rule_that_cannot_give_way_is_refused():
    with pytest.raises(ValueError, match="no gradient rule that could be replaced"):
        extend.gradient("floor")
    extend.gradient("qr")(lambda dy, y, x: dy)
    with pytest.raises(mx.MXNetError, match="several results"):
        gradients(lambda x: mx.np.linalg.qr(x)[0], X.T)


# A walk of one's own


def by_paths(node, seed):
    """Slow, but plainly right. It adds in place, as students do."""
    found, pending = {}, [(node, seed)]
    for node, dy in pending:
        pending += zip(node.inputs, node.backward(dy), strict=True)
        if not node.inputs and node in found:
            found[node] += dy
        elif not node.inputs:
            found[node] = dy
    return found


def after_a_freed_tape(x):
    old = x * 3
    old.backward()
    return old * x


class Twice(mx.autograd.Function):
    def forward(self, x):
        return 2 * x, x * 3

    def backward(self, first, second):
        return 2 * first + 3 * second


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: x + x + x,
        lambda x: mx.np.tanh(x @ x.T) * x[:, :1] * (x > 0).sum(),
        lambda x: mx.np.floor(mx.np.sqrt(x * 0)) + x,  # no gradient meets the infinite slope
        lambda x: sum(part.sum() ** 2 for part in mx.np.linalg.qr(x.T)),
        lambda x: mx.np.multiply(*Twice()(x)),
        lambda x: mx.np.multiply(*Calls(lambda x: (x * x, mx.np.exp(x)))(x)),
        lambda x: x.astype("float64") ** 2,
        lambda x: x.argmax(),
        after_a_freed_tape,
    ],
)
def test_a_walk_of_your_own_gives_the_engines_gradients(function):
    expected = gradients(function, X)[0]
    extend.backward_walk(by_paths)
    assert_allclose(gradients(function, X)[0], expected, rtol=1e-5, atol=1e-5, equal_nan=False)


def test_a_walk_runs_until_it_is_replaced_or_removed_also_beside_integers():
    def doubled(node, seed):
        return by_paths(node, 2 * seed)

    extend.backward_walk(by_paths)
    extend.backward_walk(doubled)
    whole = np.array([1, 2, 3])
    floats, integers = gradients(lambda x, n: x * (n * n).astype("float32"), np.ones(3, "f"), whole)
    assert floats.tolist() == [2, 8, 18] and integers.tolist() == [2, 4, 6]
    extend.remove(doubled)
    floats, integers = gradients(lambda x, n: x * (n * n).astype("float32"), np.ones(3, "f"), whole)
    assert floats.tolist() == [1, 4, 9] and integers.tolist() == [2, 4, 6]
    with pytest.raises(ValueError, match="nothing was added"):
        extend.remove(by_paths)


def test_a_walk_serves_several_heads_seeds_adding_and_a_kept_tape():
    extend.backward_walk(by_paths)
    x = mx.nd.array(X)
    x.attach_grad("add")
    with mx.autograd.record():
        square = x * x
        cube = square * x
    seed = mx.nd.array(X)
    mx.autograd.backward([square, cube], [seed, None], retain_graph=True)
    assert_allclose(x.grad.asnumpy(), 5 * X**2)
    cube.backward()
    assert_allclose(x.grad.asnumpy(), 8 * X**2)
    assert_allclose(seed.asnumpy(), X)
    with pytest.raises(mx.MXNetError, match="already freed"):
        cube.backward()


def test_a_walk_fills_a_sparse_gradient():
    extend.backward_walk(by_paths)
    table = mx.gluon.nn.Embedding(4, 2, sparse_grad=True)
    table.initialize()
    with mx.autograd.record():
        rows = table(mx.nd.array([1, 3, 1]))
    rows.backward()
    assert table.weight.grad().indices.asnumpy().tolist() == [1, 3]
    assert table.weight.grad().asnumpy()[:, 0].tolist() == [0, 2, 0, 1]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda node, seed: None, "must return a dict by node, not NoneType"),
        (lambda node, seed: {node.inputs[0]: seed}, r"no gradient for <leaf \(3,\)>"),
        (lambda node, seed: dict.fromkeys(node.inputs, seed), r"shape \(2, 3\), not \(3,\)"),
        (lambda node, seed: dict.fromkeys(node.inputs, X), "mx.np array, not numpy.ndarray"),
        (lambda node, seed: node.backward(seed[0]), r"backward has shape \(3,\), not \(2, 3\)"),
        (lambda node, seed: node.backward(1), "mx.np array, not int"),
    ],
)
def test_a_walk_that_goes_wrong_is_named_and_nothing_is_lost(result, words):
    @extend.backward_walk
    def broken(node, seed):
        return result(node, seed)

    a, b = mx.np.array(X), mx.np.array(X[0])
    a.attach_grad(), b.attach_grad()
    with mx.autograd.record():
        y = a * b
    with pytest.raises(mx.MXNetError, match=rf"{words}(.|\n)*test_extend.py"):
        y.backward()
    assert not a.grad.asnumpy().any()
    extend.remove(broken)
    y.backward()
    assert_allclose(b.grad.asnumpy(), X.sum(0))


def test_the_tape_can_be_read_by_hand():
    x = mx.np.array(X)
    x.attach_grad()
    with mx.autograd.record():
        y = 2 * (x * x)
    last = extend.tape_node(y)
    (square,) = last.inputs  # the 2 needs no gradient
    assert (square.op, square.shape, square.inputs[0].op) == ("multiply", (2, 3), "leaf")
    assert square.inputs[0] is square.inputs[1]
    assert_allclose(last.backward(mx.np.array(X))[0].asnumpy(), 2 * X)
    y.backward()
    with pytest.raises(mx.MXNetError, match="already freed"):
        last.backward(mx.np.array(X))
    with pytest.raises(mx.MXNetError, match="not recorded"):
        extend.tape_node(x * 2)


# Listings


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("module", [mx.np, mx.nd])
def test_a_listing_has_values_and_gradients(module, hybrid):
    lines = [Line("two", "full", (), {"value": 2}), Line("t", "tanh", ["x"])]
    lines += [Line("y", "multiply", ("two", "t")), ("s", "sum", ("y",), {"axes": (1,)})]
    function = extend.from_listing(Listing(["x"], lines, ["s"]))
    lines.clear()
    net, x = Calls(function, hybrid), module.array(X)
    assert type(net(x)) is type(x)
    assert_allclose(net(x).asnumpy(), 2 * np.tanh(X).sum(1), rtol=1e-5)
    assert_allclose(gradients(net, X.astype(float))[0], 2 / np.cosh(X) ** 2, rtol=1e-5)
    view = w.graph(net, x)
    assert view.find("op:tanh") and (not hybrid or view.execution.compiled)
    passed_on = extend.from_listing(Listing(["price"], [("y", "exp", ["price"])], ["y"]))
    assert w.graph(passed_on, x).nodes["price"].op == "input"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([], "returns y, but nothing defines it"),
        (["y"], "where a Line should be"),
        ([("y", "tanh", ("t",)), ("t", "tanh", ("x",))], "nothing before that defines it"),
        ([("y", "tanh", ("x",))] * 2, "defines y twice"),
        ([("y", "tanh", "x")], "a tuple of names"),
        ([("y", "times", ("x", "x"))], "not the name of a primitive"),
        ([("y", "add", ("x",))], "add takes 2 input"),
        ([("y", "tanh", ("x", "x"))], "tanh takes 1 input"),
        ([("y", "matmul", ("x", "x"))], r"3 columns but 2 rows(.|\n)*`y = matmul\(x, x\)`"),
        ([("y", "sum", ("x",))], "missing .* 'axes'"),
        ([("y", "sum", ("x",), {"axes": [0]})], "unhashable"),
        ([("y", "full", (), {"value": "2"})], "a Python number"),
        ([("s", "matmul", ("x", "x"), {"transpose_a": True}), ("y", "qr", ["s"])], "several"),
        ([("y", "result", ("x",), {"index": 0})], "several results"),
    ],
)
def test_a_listing_that_cannot_run_says_why(lines, words):
    with pytest.raises(mx.MXNetError, match=words):
        extend.from_listing(Listing(["x"], lines, ["y"]))(mx.np.array(X))


def unchanged(listing):
    return listing


def test_a_whole_pass_takes_the_place_of_a_built_in_one():
    def without_exp(listing):
        """Nobody needs it."""
        return listing._replace(lines=[line for line in listing.lines if line.op != "exp"])

    net, x = Calls(lambda x: (mx.np.exp(x), mx.np.sin(x), x + 1)[2]), mx.np.array(X)
    built_in = extend.passes()
    extend.graph_pass(unchanged, replaces="dce")
    extend.graph_pass(replaces="dce")(without_exp)
    with extend.temporarily():
        extend.remove(without_exp)
        assert extend.passes() == built_in
    assert extend.passes() == [name.replace("dce", "without_exp") for name in built_in]
    assert_allclose(net(x).asnumpy(), X + 1)
    view = w.graph(net, x)
    extend.remove(without_exp)
    shown = {each.name: each for each in view.passes}["without_exp"]
    assert (shown.removed, shown.added, shown.reason) == (["exp:exp"], [], "Nobody needs it.")
    with pytest.raises(ValueError, match="replaces must be one of fold, cse"):
        extend.graph_pass(unchanged, replaces="fuse")


def test_a_listing_holds_all_that_the_compiler_knows():
    """Random numbers, running statistics, several results and a loop all come through."""

    def trained():
        mx.random.seed(0)
        net = mx.gluon.nn.HybridSequential()
        scan = Calls(lambda x: mx.npx.foreach(lambda x, s: (x * s, x + s), x, x[0])[0])
        net.add(mx.gluon.nn.Dense(4), mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dropout(0.3), scan)
        net.initialize()
        net(mx.np.array(X))
        net.hybridize()
        return [*gradients(net, X), net[1].running_mean.data().asnumpy()]

    expected, seen = trained(), set()

    @extend.graph_pass
    def looks(listing):
        seen.update(line.op for line in listing.lines)
        return listing

    for got, each in zip(trained(), expected, strict=True):
        assert_allclose(got, each, rtol=1e-6)
    assert {"result", "loop"} <= seen


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda listing: None, "must be a Listing"),
        (lambda listing: listing.lines, "must be a Listing"),
        (lambda listing: listing._replace(lines=listing.lines[1:]), "nothing before that defines"),
        (lambda listing: listing._replace(inputs=[*listing.inputs, "z"]), "changed the inputs"),
        (lambda listing: listing._replace(outputs=listing.inputs), "changed the outputs"),
        (lambda listing: listing._replace(outputs=[]), "changed the outputs"),
    ],
)
def test_a_whole_pass_that_breaks_the_graph_is_named(change, words):
    @extend.graph_pass
    def broken(listing):
        return change(listing)

    with pytest.raises(ValueError, match=rf"the pass broken .*{words}(.|\n)*extend.remove"):
        Calls(lambda x: mx.np.exp(x).sum())(mx.np.array(X))


ON_A_CARD = """
import warnings, pytest
warnings.simplefilter("error")  # falling back to the CPU would warn
x = numpy.linspace(-3, 3, 300, dtype="float32")
on_card = mx.np.array(x, device=mx.gpu(0))
assert numpy.allclose(bump(on_card, width=2).asnumpy(), numpy.exp(-x * x / 4))
assert numpy.allclose(bump(mx.np.array(x), width=2).asnumpy(), numpy.exp(-x * x / 4))
assert mx.widgets.gradients(bump, mx.np.array(x)).ok
extend.cuda_kernel(bump, source.replace("int count", "int count, int more"))
with pytest.raises(ValueError, match="Declare: .*float width, int count"):
    bump(on_card)
"""


@pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("g++") or shutil.which("clang++")),
    reason="the simulator needs Linux and a C++ compiler",
)
def test_the_manual_runs_with_its_cuda_kernel():
    script = "\n".join(re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.S)) + ON_A_CARD
    environment = {**os.environ, "TINYHYBRID_CUDA": "simulator"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=DOCS.parents[1], capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
