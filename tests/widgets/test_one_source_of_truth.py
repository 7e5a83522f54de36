"""A view shows the live block, and looking at it changes nothing."""

import copy
import functools
import gc
import pickle
import random
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from view_models import Net, SmallResNet, data, layer, ready

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn

close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6)
both_modes = pytest.mark.parametrize("hybridize", [False, True])
every_view = pytest.mark.parametrize(
    "view", [w.graph, w.shapes, w.gradients, w.backward, w.memory, w.profile]
)
X, Y, L2 = data(6, 3), data(6, 2, seed=1), gluon.loss.L2Loss()


def stateful():
    return ready(Net(a=nn.Dense(4), bn=nn.BatchNorm(), drop=nn.Dropout(0.5), b=nn.Dense(2)))


def fit(net, steps=3, batch=lambda step: (X, Y)):
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    for step in range(steps):
        x, y = batch(step)
        with autograd.record():
            loss = L2(net(x), y)
        loss.backward()
        trainer.step(len(x))


def shown(report):
    """As in a notebook. Returns the list of what is pushed to the script."""
    pushed = []
    report.widget._push = lambda event, content: pushed.append((event, content))
    return pushed


# The present parameters


def reloaded(net, folder):
    other = stateful()
    fit(other)
    other.save_parameters(str(folder / "other.params"))
    net.load_parameters(str(folder / "other.params"))


CHANGES = {
    "training": lambda net, _: fit(net),
    "force_reinit": lambda net, _: net.initialize(mx.init.Normal(1), force_reinit=True),
    "load_parameters": reloaded,
    "set_data": lambda net, _: net.a.bias.set_data(nd.ones(4)),
    "another layer": lambda net, _: setattr(net, "b", ready(nn.Dense(5))),
    "another body": lambda net, _: setattr(net, "body", lambda n, x: n.b(3 * n.a(x))),
}


@both_modes
@pytest.mark.parametrize("called_first", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_graph_shows_the_block_as_it_is_now(change, called_first, hybridize, tmp_path):
    net = stateful()
    net.hybridize(hybridize)
    if called_first:
        net(X)
    report = w.graph(net, X)
    report.value("b")
    CHANGES[change](net, tmp_path)
    expected = net(X).asnumpy()
    close(report.value("b"), expected)
    np.testing.assert_array_equal(report.value("a.weight"), net.a.weight.data().asnumpy())


def test_a_graph_of_an_uninitialised_block_follows_it_once_it_is():
    net = Net(a=nn.Dense(2))
    report = w.graph(net, X)
    net.initialize(mx.init.One())
    close(report.value("a"), net(X).asnumpy())
    assert "not initialised" not in str(report)


def test_a_graph_follows_a_cast():
    net = stateful()
    report = w.graph(net, X)
    fit(net)
    net.cast("float64")
    weight = report.value("a.weight")
    assert weight.dtype == "float64" and (weight == net.a.weight.data().asnumpy()).all()
    close(report.value("b"), net(X.astype("float64")).asnumpy())


SETTINGS = {"scale": 1}


def test_a_graph_follows_the_variables_and_the_branches_that_the_code_reads(monkeypatch):
    def body(n, x):
        y = n.a(x) * SETTINGS["scale"] * n.options.factor
        return nd.exp(y) if n.a.bias.data().sum() > 0 else nd.sin(y)

    net = ready(Net(body, a=nn.Dense(2)))
    net.options = SimpleNamespace(factor=1)
    net(X)
    report = w.graph(net, X)
    monkeypatch.setitem(SETTINGS, "scale", 2)
    close(report.value("sin"), net(X).asnumpy())
    net.options.factor = 0.25
    close(report.value("sin"), net(X).asnumpy())
    net.a.bias.set_data(nd.ones(2))
    close(report.value("exp"), net(X).asnumpy())


def test_the_graph_of_a_function_follows_the_block_that_it_calls():
    net = stateful()
    report = w.graph(lambda x: net(x) * 2, X)
    fit(net)
    close(report.value("mul_scalar"), 2 * net(X).asnumpy())
    close(report.value("a.weight"), net.a.weight.data().asnumpy())


# The gradients of the training step


@both_modes
def test_with_a_loss_the_gradients_are_those_of_the_next_training_step(hybridize):
    net = stateful()
    net.hybridize(hybridize)
    net(X)
    report = w.graph(net, X, Y, loss=L2)
    names = "a.weight", "bn.gamma", "b.bias"
    found = [report.grad(name) for name in names]
    assert "the loss, training" in report._on_value("a", True, [])["about"]
    fit(net, 1)
    for name, grad in zip(names, found, strict=True):
        close(grad, net.collect_params()[name].grad().asnumpy(), atol=1e-5)


def test_without_a_loss_a_parameter_shows_the_gradient_that_training_left():
    net = stateful()
    report = w.graph(net, X)
    assert "sum of the output" in report._on_value("b.bias", True, [])["about"]
    np.testing.assert_array_equal(report.grad("b.bias"), [6, 6])
    fit(net)
    np.testing.assert_array_equal(report.grad("a.weight"), net.a.weight.grad().asnumpy())
    assert ".grad()" in report._on_value("a.weight", True, [])["about"]


@both_modes
@pytest.mark.parametrize("zeroed", [False, True])
def test_a_live_view_ends_on_the_last_step_of_a_plain_loop(hybridize, zeroed):
    def batch(step):
        size = 6 if step < 7 else 4
        return data(size, 3, seed=step), data(size, 2, seed=step + 9)

    reference = stateful()  # the same run, with the last step taken apart by hand
    reference(X)
    fit(reference, 7, batch)
    x, y = batch(7)
    with autograd.record():
        hidden = reference.a(x)
        loss = L2(reference.b(reference.drop(reference.bn(hidden))), y)
    expected = autograd.grad(loss, [hidden, reference.b.weight.data()])

    net = stateful()
    net(X)
    net.hybridize(hybridize)
    report = w.graph(net, live=True)
    fit(net, 8, batch)
    if zeroed:
        net.zero_grad()
    assert report.nodes["a"].shape == (4, 4)
    np.testing.assert_array_equal(report.value("x"), x.asnumpy())
    np.testing.assert_array_equal(report.value("b.weight"), net.b.weight.data().asnumpy())
    close(report.grad("a"), expected[0].asnumpy(), atol=1e-5)
    close(report.grad("b.weight"), expected[1].asnumpy(), atol=1e-5)
    net(X)  # a prediction is no training step
    close(report.grad("a"), expected[0].asnumpy(), atol=1e-5)
    close(report.value("b"), net(X).asnumpy())


def test_a_live_view_always_has_colours_and_is_sent_the_last_ones_when_the_cell_ends():
    net = stateful()
    report = w.graph(net, X, live=True)
    pushed = shown(report)
    fit(net, 30, lambda step: (X * 0 + step, Y))
    report._cell_ended()
    updates = [content for event, content in pushed if event == "numbers"]
    assert all({"value", "gradient"} <= each["colours"].keys() for each in updates)
    assert updates[-1]["colours"]["value"]["x"] == [((), pytest.approx(29))]
    assert "call 30" in updates[-1]["about"]["gradient"]
    assert report._payload()["colours"]["value"]  # for a script that starts while a cell runs


def test_a_live_view_repeats_a_mask_that_numpy_drew():
    masks = []

    def body(n, x):
        masks.append(np.random.rand(6, 2) if autograd.is_training() else np.ones((6, 2)))
        return n.a(x) * nd.array(masks[-1])

    net = ready(Net(body, a=nn.Dense(2)))
    report = w.graph(net, X, live=True)
    shown(report)
    for _ in range(3):
        with autograd.record():
            y = net(X)
        y.backward()
    last = masks[-1]
    close(report.grad("a"), last)


def test_a_live_view_that_cannot_be_redrawn_says_so_and_lets_training_go_on(monkeypatch):
    net = stateful()
    report = w.graph(net, X, live=True)
    shown(report)
    monkeypatch.setattr(w.GraphReport, "_inspect", lambda *_: 1 / 0)
    fit(net)
    assert "could not be redrawn" in report.widget._outdated


def test_a_live_view_owns_up_when_it_cannot_repeat_a_step():
    def body(n, x):
        n.calls += 1
        return n.a(x) * n.calls

    net = ready(Net(body, a=nn.Dense(2)))
    net.calls = 0
    report = w.graph(net, live=True)
    fit(net, 2)
    close(report.grad("a.weight"), net.a.weight.grad().asnumpy())
    with pytest.raises(mx.MXNetError, match="another result when its training step is repeated"):
        report.grad("a")


# Current, or marked


def test_numbers_on_show_are_marked_once_they_are_old_and_replaced_at_the_next_click():
    net = stateful()
    report, plan = w.graph(net, X), w.memory(net, X)
    pushed = shown(report)
    fit(net)
    assert report._outdated() == plan._outdated() == ""  # neither shows a number that has changed
    report._on_colours("value")
    weights = w.tensor(net.a.weight), w.tensor(net.a.weight.grad())
    fit(net)
    assert report._outdated() == "the parameters have changed" and plan._outdated() == ""
    assert {each._outdated() for each in weights} == {"the array has changed"}
    pushed.clear()
    report._on_value("a", False, [])
    assert report._outdated() == "" and [event for event, _ in pushed] == ["numbers"]
    weights[0]._renew()
    assert weights[0].stats["mean"] == pytest.approx(net.a.weight.data().asnumpy().mean())
    net.b = ready(nn.Dense(64))
    assert report._outdated() == plan._outdated() == "the network has changed"
    peak = plan.peak
    plan._renew()
    assert plan.peak > peak and plan._outdated() == ""


def test_the_note_says_how_a_hybridized_block_runs():
    net, reader = stateful(), layer(lambda x: x * x.sum().asscalar())
    assert w.graph(net, X).execution is None
    net.hybridize(), reader.hybridize()
    net(X), net(X), net(X[:2])
    execution = w.graph(net, X).execution
    assert execution.compiled and execution.guards and execution.failed
    execution = w.graph(reader, X).execution
    assert not execution.compiled and "asscalar" in execution.source


# The arguments of the real call


class Scaled(gluon.Block):
    def forward(self, x, kind="sin", *, scale=1, shift=None, unused=None):
        return getattr(nd, kind)(x) * scale + (0 if shift is None else shift)


def test_a_bare_block_is_shown_with_the_settings_and_keywords_of_its_last_call():
    net = Scaled()
    net(X, "exp", scale=3, shift=X)
    nodes = w.graph(net).nodes
    assert nodes["mul_scalar"].attrs["scalar"] == 3 and "exp" in nodes
    assert nodes["shift"].shape == (6, 3)
    net(X, unused=lambda: "which cannot be pickled")
    assert "sin" in w.graph(net).nodes and pickle.loads(pickle.dumps(net))(X).shape == (6, 3)


@pytest.mark.parametrize("live", [False, True])
def test_keywords_reach_the_block(live):
    net = Scaled()
    report = w.graph(net, live=True) if live else w.graph(net, X, scale=3, shift=X)
    expected = net(X, scale=3, shift=X).asnumpy()
    close(report.value("broadcast_add"), expected)
    with pytest.raises(mx.MXNetError, match="neither this view nor Scaled has an argument 'los'"):
        w.graph(net, X, los=L2)


# Looking changes nothing


class Memo:
    def __init__(self):
        self.tables = {}


@functools.cache
def shared_table(size):
    return nd.arange(size) * 2


@every_view
@pytest.mark.parametrize("given", [X, (6, 3)], ids=["array", "shape"])
def test_caches_never_hold_a_views_stand_in(view, given):
    def body(n, x):
        if n.table is None:
            n.table = nd.arange(3)
        n.memo.tables.setdefault("deep", []).append(x)
        n.nested["calls"][0] += 1
        return n.a(x + n.table + shared_table(3))

    shared_table.cache_clear()
    net = ready(Net(body, a=nn.Dense(2)))
    net.table, net.memo, net.nested = None, Memo(), {"calls": [0]}
    assert view(net, given).error is None
    assert (net.table, net.memo.tables, net.nested) == (None, {}, {"calls": [0]})
    assert shared_table(3).tolist() == [0, 2, 4] and net(X).shape == (6, 2)


@every_view
def test_a_block_is_left_alone_however_the_code_reaches_it(view):
    net = stateful()
    holder = SimpleNamespace(call=functools.partial(lambda blocks, x: blocks[0](x), [net]))
    assert view(lambda x: holder.call(x), X, training=True).error is None
    assert net.a.weight.shape == (4, 0)
    fit(net, 1)
    before = copy.deepcopy(net), net.a.weight.grad().asnumpy()
    view(lambda x: holder.call(x) + net.b.bias.data(), X, training=True)
    for name, parameter in net.collect_params().items():
        assert (parameter.data() == before[0].collect_params()[name].data()).asnumpy().all()
    np.testing.assert_array_equal(net.a.weight.grad().asnumpy(), before[1])


def test_writes_to_parameters_are_shown_but_never_made():
    def body(n, x):
        n.a.bias.set_data(n.a.bias.data() + 2)
        n.a.weight.data()[0][:] = 0
        return n.a(x) * n.a.bias.data()[0].asscalar()

    net = ready(Net(body, a=nn.Dense(2, in_units=3)))
    weight = net.a.weight.data().asnumpy()
    found = w.graph(net, X).value("mul_scalar")
    assert (net.a.weight.data().asnumpy() == weight).all() and net.a.bias.data().tolist() == [0, 0]
    close(found, net(X).asnumpy())


GENERATOR = np.random.default_rng(0)


class Noisy(autograd.Function):
    def forward(self, x):
        noise = np.random.rand() + random.random() + GENERATOR.random()
        return x + noise + nd.random.uniform(shape=x.shape)

    def backward(self, dy):
        return dy


@every_view
def test_no_generator_moves(view):
    def draws(look):
        net = ready(Net(lambda n, x: Noisy()(n.a(x)) * n.own.random() * n.draw()))
        net.a, net.draw = ready(nn.Dense(2, in_units=3)), np.random.rand
        net.own = np.random.default_rng(1)
        np.random.seed(0), random.seed(0)
        GENERATOR.bit_generator.state = np.random.default_rng(0).bit_generator.state
        look(net)
        return net(X).tolist()

    assert draws(lambda net: view(net, X)) == draws(lambda net: None)


def test_a_click_beside_a_running_cell_repeats_no_draw_and_undoes_nothing():
    inside, done = threading.Event(), threading.Event()

    def body(n, x):
        n.calls += 1
        np.random.rand(), random.random()
        if threading.current_thread() is not threading.main_thread():
            inside.set(), done.wait(60)
        return n.a(x)

    net, hooked = ready(Net(body, a=nn.Dense(2, in_units=3))), []
    net.calls = 0
    net.register_forward_hook(lambda *_: hooked.append(1))
    np.random.seed(0), random.seed(0)
    click = threading.Thread(target=w.graph, args=(net, X))
    click.start()
    assert inside.wait(60)
    drawn = [(np.random.rand(), random.random())]
    net(X)
    done.set(), click.join()
    drawn.append((np.random.rand(), random.random()))
    ours, theirs = np.random.RandomState(0), random.Random(0)
    assert drawn == [(ours.rand(), theirs.random()) for _ in range(3)][::2]
    assert net.calls == len(hooked) == 1


def test_clicks_from_another_thread_neither_fail_nor_change_a_training_run():
    def trained(clicking):
        net = stateful()
        net(X)
        report, stop, errors = w.graph(net, X, Y, loss=L2), threading.Event(), []

        def click():
            while clicking and not stop.is_set():
                try:
                    report.grad("a"), report.value("b")
                except Exception as error:
                    errors.append(error)

        thread = threading.Thread(target=click)
        thread.start()
        fit(net, 150)
        stop.set(), thread.join()
        return errors, [each.data().tolist() for each in net.collect_params().values()]

    assert trained(True) == trained(False)


@every_view
@pytest.mark.parametrize("given", [X, (6, 3)], ids=["array", "shape"])
def test_a_function_of_the_users_never_sees_zeros(view, given, capsys):
    class Normalized(autograd.Function):
        def forward(self, x):
            print(x.asnumpy().any())
            return x * 2

        def backward(self, dy):
            return dy * 2

    net = ready(Net(a=nn.Dense(2), b=layer(lambda x: Normalized()(x))))
    assert view(net, given).error is None
    assert set(capsys.readouterr().out.split()) == {"True"}


def test_the_code_runs_once_on_the_real_input(capsys):
    w.graph(layer(lambda x: print(x.tolist()) or x + 1), X)
    assert capsys.readouterr().out == f"{X.tolist()}\n"


# Parameter counts


def with_unused():
    return Net(lambda n, x: n.a(x), a=nn.Dense(2), spare=nn.Dense(7, in_units=5))


def unrolled():
    return Net(lambda n, x: n.cell.unroll(3, x.reshape(6, 3, 1))[1][0], cell=gluon.rnn.GRUCell(4))


def read_in_python():
    return Net(lambda n, x: x * float(n.a.bias.data().sum()), a=nn.Dense(2, in_units=3))


def called_twice():
    return Net(lambda n, x: n.a(n.a(x)), a=nn.Dense(3))


def container_with_its_own():
    net = nn.Sequential()
    net.add(nn.Dense(2))
    net.extra = gluon.Parameter("extra", shape=(5,))
    return net


@pytest.mark.parametrize(
    "make", [stateful, with_unused, unrolled, read_in_python, called_twice, container_with_its_own]
)
def test_parameter_counts_agree_with_collect_params(make, capsys):
    net = make()
    net.initialize(force_reinit=True)
    verdict = w.graph(net, X, loss=lambda out: out.sum()).verdict
    net.summary(X)
    count = sum(each.data().size for each in net.collect_params().values())
    assert f" {count} parameters" in verdict
    assert f"Total params: {count}\n" in capsys.readouterr().out


# A dropped network


@every_view
@pytest.mark.parametrize("fails", [False, True])
def test_a_view_does_not_keep_a_dropped_network_alive(view, fails):
    class Closing(SmallResNet):
        def __init__(self):
            super().__init__()
            self.through, self.method = lambda x: self.stem(x), self.forward

        def forward(self, x):
            return self.through(x) * (1 / (not fails))

    net, x = ready(Closing()), data(2, 3, 8, 8)
    net.stem(x)
    report = view(net, x)
    assert report.widget and (report.error is not None) == fails
    references = [weakref.ref(each) for each in (net, net.stem, net.stem.weight)]
    numbers = weakref.ref(net.stem.weight.data()._tensor.data)
    del net
    gc.collect()
    assert [each() for each in references] == [None] * 3
    if view in (w.graph, w.memory, w.profile):
        assert report._outdated() == "the network no longer exists"
        gc.collect()
        assert numbers() is None


def test_a_live_view_lets_go_too_and_a_network_made_for_the_view_stays_on_show():
    net = stateful()
    report, reference = w.graph(net, X, live=True), weakref.ref(net)
    shown(report), fit(net)
    del net
    gc.collect()
    assert reference() is None and report._outdated() == "the network no longer exists"
    with pytest.raises(mx.MXNetError, match="no longer exists"):
        report.value("a")
    report = w.graph(stateful(), X)
    assert report.widget and report._outdated() == "" and report.value("b").shape == (6, 2)


def test_exporting_a_network_leaves_its_views_up_to_date(tmp_path):
    net, x = nn.Dense(3, in_units=2), nd.ones((4, 2))
    net.initialize()
    net.hybridize()
    net(x)
    report = w.graph(net, x)
    net.export(tmp_path / "net")
    assert report._outdated() == ""
