"""The transforms give what calculus or a plain loop gives, alone and in any combination."""

import gc
import tracemalloc
import warnings

import numpy
import pytest
from test_registry import CASES, eager

import tinyhybrid as mx
from tinyhybrid import autograd, func, gluon, np, npx
from tinyhybrid import widgets as w
from tinyhybrid._core.op import Primitive
from tinyhybrid._core.tensor import from_numpy
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")
both = pytest.mark.parametrize("wrap", [lambda f: f, func.jit], ids=["eager", "jit"])


def close(got, expected, tolerance=1e-4):
    got, expected = numpy.asarray(got), numpy.asarray(expected)
    assert got.shape == expected.shape
    numpy.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def data(*shape, seed=0, api=np):
    return api.array(numpy.random.default_rng(seed).normal(size=shape), dtype="float32")


def network(*layers, x):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize(mx.init.Xavier())
    net(x)
    return net, {name: each.data() for name, each in net.collect_params().items()}


@both
@pytest.mark.parametrize("api", [np, mx.nd])
def test_derivatives_of_a_formula(wrap, api):
    x, v = data(3, api=api), data(3, seed=1, api=api)
    a, b = x.asnumpy(), v.asnumpy()

    def f(x):
        return (x**3).sum()

    close(wrap(func.grad(f))(x), 3 * a**2)
    close(wrap(func.grad(lambda x: func.grad(f)(x).sum()))(x), 6 * a)
    close(wrap(func.hessian(f))(x), numpy.diag(6 * a))
    close(wrap(func.jacobian(api.sin))(x), numpy.diag(numpy.cos(a)))
    close(wrap(lambda x, v: func.vjp(api.sin, x)[1](v)[0])(x, v), numpy.cos(a) * b)
    y, dy = wrap(lambda x, v: func.jvp(api.sin, (x,), (v,)))(x, v)
    close(y, numpy.sin(a)), close(dy, numpy.cos(a) * b)
    close(wrap(lambda x, v: func.jvp(func.grad(f), (x,), (v,))[1])(x, v), 6 * a * b)


@both
def test_nests_argnums_and_aux(wrap):
    def f(parameters, x, scale=1):
        y = scale * parameters["w"] * x + parameters["b"][0]
        return y.sum(), {"y": y}

    parameters, x = {"w": data(3), "b": [data(3, seed=1)], "unused": data(2)}, data(3, seed=2)
    (grads, dx), aux = wrap(func.grad(f, argnums=(0, 1), has_aux=True))(parameters, x, scale=2)
    close(grads["w"], 2 * x), close(grads["b"][0], [1] * 3), close(grads["unused"], [0, 0])
    close(dx, 2 * parameters["w"]), close(aux["y"], f(parameters, x, 2)[1]["y"])
    blocks = wrap(func.jacobian(lambda a, b: (a * b, a.sum()), argnums=(0, 1)))(x, x + 1)
    close(blocks[0][1], numpy.diag(x.asnumpy())), close(blocks[1][0], [1] * 3)


@both
def test_an_inner_derivative_is_not_confused_with_an_outer_one(wrap):
    x = np.array(2.0)
    close(wrap(func.grad(lambda x: x * func.grad(lambda y: x + y)(x)))(x), 1)
    close(wrap(func.grad(lambda a, b: a * b))(x, x), 2)


@both
def test_the_tape_goes_through_a_transform_and_is_otherwise_left_alone(wrap):
    x = data(3)
    x.attach_grad()
    slope = wrap(func.grad(lambda x: (x**3).sum()))
    unrecorded = slope(x)
    unrecorded[:] = 0
    close(x.grad, [0] * 3)
    with autograd.record():
        penalty = (slope(x) + wrap(func.vmap(np.sin))(x)).sum()
    penalty.backward()
    close(x.grad, 6 * x + np.cos(x))


def test_grad_follows_a_branch_on_values():
    slope = func.grad(lambda x: x * x if x > 0 else -x)
    assert [float(slope(np.array(x))) for x in (3.0, -3.0)] == [6, -1]


LAYERS = {
    "dense": (lambda: [nn.Dense(5, "tanh"), nn.LayerNorm(), nn.Dense(3)], (4,)),
    "conv": (lambda: [nn.Conv2D(4, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Dense(3)], (2, 6, 6)),
    "transposed": (lambda: [nn.Conv2DTranspose(2, 2), nn.AvgPool2D(), nn.Dense(3)], (2, 3, 3)),
    "lookup": (lambda: [nn.Embedding(4, 3), nn.Dense(3)], (5,)),
    "recurrent": (lambda: [gluon.rnn.GRU(3, layout="NTC"), nn.Dense(3)], (5, 2)),
}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_per_example_gradients_are_those_of_one_backward_pass_each(name, hybrid):
    layers, shape = LAYERS[name]
    xs, ys = data(4, *shape), np.array([0, 2, 1, 2])
    xs = np.floor(abs(xs)) if name == "lookup" else xs
    net, parameters = network(*layers(), x=xs)
    net.hybridize(hybrid)
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()

    def loss(parameters, x, y):
        return loss_of(func.functional_call(net, parameters, x[None]), y[None]).sum()

    found = func.vmap(func.grad(loss), in_axes=(None, 0, 0))(parameters, xs, ys)
    for row in range(4):
        with autograd.record(train_mode=False):
            one = loss_of(net(xs[row : row + 1]), ys[row : row + 1])
        one.backward()
        for key, parameter in net.collect_params().items():
            if parameter.grad_req != "null":
                close(found[key][row], parameter.grad())


def primitives():
    seen = set()
    for case in CASES:
        op, sample = getattr(case, "values", case)
        if (
            isinstance(op, Primitive)
            and sample.arrays
            and (key := (op, repr(sample.attrs))) not in seen
        ):
            seen.add(key)
            yield pytest.param(op, sample, id=op.name)


@pytest.mark.parametrize("op, sample", list(primitives()))
def test_every_primitive_gives_in_a_batch_what_it_gives_one_by_one(op, sample):
    def f(*arrays):
        return [np.ndarray._wrap(y) for y in eager(op, sample)([x._tensor for x in arrays])]

    def example(x, row):
        must_fit = op.name in ("unpool", "repool", "normalize_grad") and x is not sample.arrays[0]
        varies = x.dtype.kind == "f" and not must_fit and op.name != "check_index"
        return numpy.asarray(x * (1 - row / 16) if varies else x, x.dtype)

    def wrap(x):
        return np.ndarray._wrap(from_numpy(numpy.array(x)))

    count = len(sample.arrays)
    for axes in {(0,) * count, (0,) + (None,) * (count - 1), (None,) * (count - 1) + (0,)}:
        pairs = list(zip(sample.arrays, axes, strict=True))
        rows = [[x if axis is None else example(x, row) for x, axis in pairs] for row in range(3)]
        expected = [[y.asnumpy() for y in f(*map(wrap, row))] for row in rows]
        columns = zip(zip(*rows, strict=True), axes, strict=True)
        batches = [wrap(each[0] if axis is None else numpy.stack(each)) for each, axis in columns]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*depends on the data")  # as for `nonzero`
            found = func.vmap(f, in_axes=axes)(*batches)
        for got, column in zip(found, zip(*expected, strict=True), strict=True):
            close(got, numpy.stack(column), 2e-2 if got.dtype == "float16" else 1e-3)


def test_vmap_nests_and_takes_any_axes():
    a, b = data(3, 4), data(4, 5, seed=1)
    product = func.vmap(func.vmap(np.dot, in_axes=(None, 1)), in_axes=(0, None), out_axes=1)
    close(product(a, b), (a @ b).T)
    close(
        func.vmap(lambda d: d["x"] + d["y"], in_axes=({"x": 0, "y": None},))({"x": a, "y": a[0]}),
        a + a[0],
    )
    assert func.vmap(np.sin)(np.zeros((0, 2))).shape == (0, 2)
    close(func.vmap(func.vjp(np.tanh, a[0])[1])(np.eye(4))[0], func.jacobian(np.tanh)(a[0]))


def test_vmap_draws_the_random_numbers_that_a_loop_would():
    def noisy(x):
        return x + np.random.uniform(size=2) * np.random.normal(size=2)

    xs, results = data(3, 2), []
    for mapped in (func.vmap(noisy), lambda xs: np.stack([noisy(x) for x in xs])):
        mx.random.seed(0)
        results.append(np.concatenate([mapped(xs), np.random.uniform(size=(1, 2))]))
    close(*results)


def test_vmap_is_a_loop_where_examples_affect_each_other():
    log, total, xs = [], np.zeros(2), data(3, 2)

    def add_up(x):
        total[...] = total + x
        return total * 1

    close(func.vmap(add_up)(xs), np.cumsum(xs, axis=0))
    func.vmap(lambda x: log.append(x) or x)(xs)
    close(np.stack(log), xs)
    with pytest.warns(UserWarning, match="runs eagerly"):
        close(func.vmap(lambda x: x if x[0] > 0 else -x)(xs), xs * np.sign(xs[:, :1]))


@both
def test_checkpoint_changes_no_gradient_draw_or_statistic(wrap):
    results, x = [], data(6, 4)
    for keep in (lambda f: f, func.checkpoint):
        mx.random.seed(0)
        net, _ = network(nn.Dense(8), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(2), x=x)
        with autograd.record():
            y = wrap(keep(net))(x) ** 2
        y.backward()
        kept = keep(net)
        slopes = func.vmap(func.grad(lambda x, f=kept: f(x[None]).sum()))(x)
        results.append([y, net[0].weight.grad(), net[1].running_mean.data(), slopes])
    for pair in zip(*results, strict=True):
        close(*pair)


def test_checkpoint_keeps_no_inner_values():
    def chain(x):
        for _ in range(20):
            x = np.tanh(x @ np.eye(16))
        return x

    def held(function):
        x = data(256, 16)  # small enough for NumPy to allocate, which tracemalloc sees
        x.attach_grad()
        with autograd.record():
            function(x).backward()
            gc.collect(), tracemalloc.start()
            y = function(x)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop(), y.backward()
        return size / (x.size * 4)

    assert held(func.checkpoint(chain)) < 3 and held(func.jit(chain)) > 15


def test_functional_call_leaves_the_block_alone():
    net, parameters = network(nn.Dense(2), x=(x := data(3, 4)))
    net.hybridize()
    before = net(x)
    for scale in (2, 3, 4):
        close(
            func.functional_call(net, {k: v * scale for k, v in parameters.items()}, x),
            before * scale,
        )
        close(net(x), before)


def test_a_transformed_function_can_be_drawn():
    x = data(3, 2)
    slope = func.vmap(func.grad(lambda x: npx.sigmoid(x).sum()))
    report = w.graph(slope, x)
    assert report.error is None and report.find("sigmoid")
    for transform in (func.jit, func.checkpoint, func.jacobian):
        assert w.graph(transform(np.tanh), x).error is None


@pytest.mark.parametrize(
    "mistake, words",
    [
        (lambda x: func.grad(np.sin)(x), "one number"),
        (lambda x: func.grad(np.sum, argnums=1)(x), "argnums"),
        (lambda x: func.grad(np.sum)(x.astype("int32")), "int32"),
        (lambda x: func.grad(np.sum)(2.0), "float"),
        (lambda x: func.grad(lambda x: 1.0)(x), "returned a float"),
        (lambda x: func.grad(np.sum, has_aux=True)(x), "pair"),
        (lambda x: func.grad(3), "function or a block"),
        (lambda x: func.vjp(np.sin, x)[1](x[:1]), "cotangent"),
        (lambda x: func.jvp(np.sin, x, x), "tuples"),
        (lambda x: func.vmap(np.add)(x, x[:2]), r"sizes \[2, 3\]"),
        (lambda x: func.vmap(np.add, in_axes=(0,))(x, x), "in_axes"),
        (lambda x: func.vmap(np.sin, in_axes=1)(x), "axis"),
        (lambda x: func.functional_call(nn.Dense(1), {"wieght": x}, x), "no parameter 'wieght'"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(mx.MXNetError, match=f"(?s){words}.*test_func"):
        mistake(data(3))
