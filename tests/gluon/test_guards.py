"""What `jit` guards, what it repeats, and when it stands aside. The random programs try more."""

import cProfile
import dataclasses
import functools
import gc
import sys
import threading
import time
import weakref

import numpy
import pytest
from control.test_control_flow import Wrapped, both_modes

import tinyhybrid as mx
from tinyhybrid import autograd, func, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid.gluon import nn

pytestmark = pytest.mark.filterwarnings("error")
X = nd.array([[1, 2], [3, 4]])
GAIN = 2.0


def is_compiled(block):
    return block._jit.latest is not None and block._jit.latest.run is not None


class Traces(Observer):
    count = 0

    def traced(self, jit, version):
        self.count += 1


def traces_in(action):
    with observing(counter := Traces()):
        action()
    return counter.count


class Attention(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense, self.shift = nn.Dense(2, in_units=2), 0.5
        self.initialize(), self.hybridize()

    def forward(self, x):
        self.weights = nd.softmax(self.dense(x) * GAIN + self.shift)
        return self.weights * x


def test_a_stored_array_does_not_stop_a_block_being_compiled():
    net = Attention()
    net(X), net(X)
    for scale in (2, 3):
        assert traces_in(functools.partial(net, X * scale)) == 0 and is_compiled(net)
        expected = nd.softmax(net.dense(X * scale) * GAIN + 0.5)
        numpy.testing.assert_allclose(net.weights.asnumpy(), expected.asnumpy(), rtol=1e-5)


def test_a_new_object_of_the_same_kind_needs_no_new_trace():
    Batch = dataclasses.make_dataclass("Batch", ["x", "scale"])
    block = Wrapped(lambda batch: Batch(batch.x * batch.scale, "done"), True)
    results = []
    assert traces_in(lambda: results.extend(block(Batch(X + n, 2)) for n in range(5))) == 1
    assert [(each.x[0, 0].asscalar(), each.scale) for each in results[3:]] == [
        (8, "done"),
        (10, "done"),
    ]


def test_the_graph_view_lists_the_guards_and_the_one_that_failed():
    net = Attention()
    net(X), net(X)
    net.shift = 1.5
    net(X)
    execution = w.graph(net, X).execution
    assert execution.compiled and execution.failed == "self.shift was 0.5, and became 1.5"
    assert {"GAIN is 2.0", "self.shift is 1.5", "input 0 is (2, 2) float32 on cpu(0)"} <= {
        *execution.guards
    }


@functools.lru_cache
def cached_table(size):
    return nd.arange(size)


class Twice(autograd.Function):
    def forward(self, x):
        return x * 2


LOG = []
EAGER = {
    "print": (lambda x: print(end="") or x, "calls print"),
    "append": (lambda x: LOG.append(1) or x, "changes LOG"),
    "clock": (lambda x: x + time.time() * 0, "calls time"),
    "numpy": (lambda x: x + numpy.random.rand() * 0, "random numbers"),
    "entropy": (lambda x: x + numpy.random.default_rng().random() * 0, "random numbers"),
    "cache": (lambda x: x + cached_table(2) * 0, "cached_table"),
    "function": (lambda x: Twice()(x) / 2, "Twice"),
    "closure": (lambda x: (x, lambda: x)[:], "makes a function"),
}


@pytest.mark.parametrize("name", EAGER)
def test_the_graph_view_says_why_a_block_runs_eagerly_and_where(name):
    function, words = EAGER[name]
    block = Wrapped(function, True)
    for _ in range(8):
        result = block(X)
    assert (result[0] if name == "closure" else result).tolist() == X.tolist()
    execution = w.graph(block, X).execution
    assert not execution.compiled and words in execution.reason
    assert name == "closure" or f'"{name}": (lambda' in execution.source.code


def test_print_shows_real_numbers_once_for_each_call(capsys):
    block = Wrapped(lambda x: print(x.shape, x.sum().asscalar()) or x, True)
    with pytest.warns(UserWarning, match="runs eagerly"):
        block(X), block(X + 1)
    Wrapped(lambda x: print("hello") or x, True)(X)
    assert capsys.readouterr().out == "(2, 2) 10.0\n(2, 2) 14.0\nhello\n"


@both_modes
def test_a_loop_body_and_a_branch_write_as_often_as_they_run(hybridize):
    def model(x):
        steps = []
        total = nd.contrib.foreach(
            lambda row, s: (steps.append(1) or row, s + len(steps)), x, x[0]
        )[1]
        return nd.contrib.cond(
            x.sum() > 0, lambda: note(total, "then"), lambda: note(-total, "else")
        )

    def note(y, arm):
        taken["arm"] = arm
        return y

    taken, block = {"arm": "else"}, Wrapped(model, hybridize)
    assert block(X).tolist() == [4, 5] and taken == {"arm": "then"}


@both_modes
def test_first_values_and_dropout_are_drawn_in_eager_order(hybridize):
    def weight(hybridize):
        mx.random.seed(0)
        net = nn.HybridSequential()
        net.add(nn.Dropout(0.5), nn.Dense(2))
        net.initialize(), net.hybridize(hybridize)
        with autograd.record():
            return net(X).tolist(), net[1].weight.data().tolist()

    assert weight(hybridize) == weight(False)


@both_modes
def test_learning_the_shapes_of_parameters_has_no_effects(hybridize):
    class Counted(gluon.HybridBlock):
        calls = 0

        def __init__(self):
            super().__init__()
            self.weight = gluon.Parameter("weight", shape=(3, 0), allow_deferred_init=True)

        def hybrid_forward(self, F, x, weight):
            self.calls += 1
            return F.FullyConnected(x, weight, num_hidden=3, no_bias=True)

    net = Counted()
    net.initialize(), net.hybridize(hybridize)
    assert net(X).shape == (2, 3) and net.calls == 1


@both_modes
def test_each_output_has_a_history_of_its_own(hybridize):
    a, b, c = (nd.array([value]) for value in (2, 3, 4))
    for each in (a, b, c):
        each.attach_grad()
        each.grad[:] = 9

    def model(a, b, c):
        trunk = a * a
        return trunk * 2, trunk * b, c * c, nd.ones(1), trunk.detach()

    with autograd.record():
        head, _, apart, constant, cut = Wrapped(model, hybridize)(a, b, c)
        constant += 1
        cut *= 1
    head.backward()
    assert [each.grad.asscalar() for each in (a, b, c)] == [8, 9, 9]
    apart.backward()
    assert c.grad.asscalar() == 8


def test_ever_new_shapes_or_numbers_are_soon_no_longer_traced():
    block = Wrapped(lambda x, scale=1: x * scale, True)
    assert traces_in(lambda: [block(nd.ones(size)) for size in range(1, 200)]) == 3
    assert "times" in w.graph(block, X).execution.reason
    assert traces_in(lambda: [block(X, step / 7) for step in range(200)]) == 0
    assert traces_in(lambda: [block(X, 5) for _ in range(10)]) == 1 and is_compiled(block)


def test_a_cache_that_grows_is_soon_no_longer_traced():
    def model(x, cache):
        cache["keys"] = nd.concat(cache["keys"], x, dim=0)
        return cache["keys"].sum()

    block, cache = Wrapped(model, True), {"keys": X}
    assert traces_in(lambda: [block(X, cache) for _ in range(200)]) <= 7
    assert cache["keys"].shape == (402, 2)


def test_state_past_the_limit_is_read_eagerly():
    numbers, table = list(range(20_000)), numpy.zeros(1 << 20)
    for block in (
        Wrapped(lambda x: x + numbers[5], True),
        Wrapped(lambda x: x + float(table[5]), True),
    ):
        block(X)
        numbers[5] = table[5] = 7
        assert block(X)[0, 0].asscalar() == 8 and not is_compiled(block)


def test_a_dropped_network_is_freed_without_the_cycle_collector():
    net = nn.Dense(2, in_units=2)
    net.initialize(), net.hybridize()
    net(X)
    gc.collect()
    gc.disable()
    try:
        weight, net = weakref.ref(net.weight.data()._tensor), None
        assert weight() is None
    finally:
        gc.enable()


def test_a_profiler_goes_on_working_and_the_collector_is_left_on():
    def afterwards():
        pass

    block = Wrapped(lambda x: x + 1, True)
    with cProfile.Profile() as profile:
        block(X), afterwards()
    assert afterwards.__code__ in {each.code for each in profile.getstats()}
    assert is_compiled(block) and sys.getprofile() is None and gc.isenabled()


def test_threads_that_make_the_first_call_at_once_all_get_their_own_results():
    block, results = Wrapped(lambda x: x * GAIN, True), {}

    def call(number):
        results[number] = [block(X + number)[0, 0].asscalar() for _ in range(50)]

    threads = [threading.Thread(target=call, args=[number]) for number in range(4)]
    [each.start() for each in threads], [each.join() for each in threads]
    assert results == {number: [2 + 2 * number] * 50 for number in range(4)}


def test_jit_takes_a_function_and_follows_numpy_mode():
    compiled = func.jit(lambda x: x * (2 if mx.npx.is_np_array() else 3))
    with mx.util.np_shape(True), mx.util.np_array(True):
        assert compiled(X)[0, 0].asscalar() == 2
    assert compiled(X)[0, 0].asscalar() == 3


def exported(function, folder, x=X):
    block = Wrapped(function, True)
    block(x)
    graph, arrays = block.export(folder / "net")
    return gluon.SymbolBlock.imports(graph, ["data"], arrays)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.sum(axis=0) / x.shape[0],
        lambda x: x / len(x),
        lambda x: x * 2 if x.shape[0] > 100 else x * 3,
        lambda x: nd.add_n(*[x[row] for row in range(x.shape[0])]),
        lambda x: x + nd.array(numpy.ones(x.shape[0])).sum(),
    ],
)
def test_an_export_says_which_sizes_it_needs(function, tmp_path):
    loaded = exported(function, tmp_path)
    assert loaded(X).tolist() == function(X).tolist()
    with pytest.raises(mx.MXNetError, match=r"needs 'data' of shape \(2, any\), not \(3, 2\)"):
        loaded(nd.ones((3, 2)))


def test_an_export_is_not_tied_to_a_size_that_was_only_looked_at(tmp_path):
    def model(x):
        _, width = x.shape
        assert x.shape == (x + 1).shape
        return x / width

    assert exported(model, tmp_path)(nd.ones((5, 2))).tolist() == [[0.5, 0.5]] * 5


def test_an_export_has_no_effects_and_refuses_pythons_random_numbers(tmp_path):
    log = []
    exported(lambda x: log.append(1) or x + 1, tmp_path)
    assert log == [1]
    with pytest.raises(mx.MXNetError, match="random numbers"):
        exported(lambda x: x + numpy.random.rand(), tmp_path)


@both_modes
def test_a_comparison_is_a_mask_on_its_way_into_and_out_of_a_block(hybridize):
    x, compare, pick = (
        nd.array([5, 1, 7]),
        Wrapped(lambda x: x > 4, hybridize),
        Wrapped(lambda x, i: x[i], hybridize),
    )
    for _ in range(2):
        assert x[compare(x)].tolist() == pick(x, x > 4).tolist() == [5, 7]
        assert pick(x, nd.array([2, 1, 0])).tolist() == [7, 1, 5]


@both_modes
def test_the_gradients_of_many_uses_are_added_up_in_float32(hybridize):
    x = nd.ones(1, dtype="float16")
    x.attach_grad()

    def model(x):
        looped = nd.contrib.foreach(
            lambda row, s: (row * x, s), nd.ones((3000, 1), dtype="float16"), x
        )
        return looped[0].sum() + nd.add_n(x * 2048, *[x * 1 for _ in range(8)])

    with autograd.record():
        y = Wrapped(model, hybridize)(x)
    y.backward()
    assert x.grad.asscalar() == 5056


@pytest.mark.filterwarnings("ignore:.*cannot be compiled")
@pytest.mark.parametrize("kind", ["block", "function", "helper"])
def test_code_that_was_run_in_a_nameless_dict_keeps_its_effects_and_sees_changes(kind):
    source = """
runs, scale = [], 2
class Helper:
    def times(self, x):
        runs.append(1)
        return x * scale
class Net(mx.gluon.HybridBlock):
    def forward(self, x):
        runs.append(1)
        return x * scale
helper = Helper()
block = Net()
function = mx.gluon.nn.HybridLambda(lambda F, x: runs.append(1) or x * scale)
helper = mx.gluon.nn.HybridLambda(lambda F, x, own=helper: own.times(x))
"""
    exec(source, variables := {"mx": mx})
    net = variables[kind]
    net.hybridize()
    for scale in (2, 2, 3, 3):
        variables["scale"] = scale
        assert net(mx.nd.ones(1)).asscalar() == scale
    assert len(variables["runs"]) == 4
