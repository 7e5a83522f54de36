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
from tinyhybrid._mxnet.operators import OPERATORS

X = np.array([[-1.5, 0.5, 2], [1, -2, 3]], np.float32)
DOCS = Path(__file__).parents[1] / "docs" / "extending.md"


def registries():
    kernels = {op: list(binders) for op, binders in BINDERS.items()}
    return dict(OPERATORS), dict(PRIMITIVES), kernels, extend.passes()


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
