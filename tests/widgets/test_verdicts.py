"""A tick means that every row was checked, and the three views judge the live block."""

import gc
import random
import threading
import time
import tracemalloc
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from view_models import Net, data, layer, ready, sequence, with_backward

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._gradients import reference

three_views = pytest.mark.parametrize("view", [w.shapes, w.gradients, w.backward])
right_or_wrong = pytest.mark.parametrize("factor", [1, 1.05])
X = data(6, 5)


def around(middle, after=lambda y: y):
    return ready(Net(lambda n, x: after(n.b(middle(n.a(x)))), a=nn.Dense(8), b=nn.Dense(3)))


def sine(factor):
    return with_backward(nd.sin, lambda dy, x, y: factor * dy * nd.cos(x))


def assert_judged(report, factor):
    if factor == 1:
        assert report.ok, str(report)
        assert {row["numeric"].status for row in report.rows.values()} == {"ok"}
    else:
        assert not report.ok and not report.complete and report._status() == "fail"
        assert (report.first_divergence.phase, report.first_divergence.against) == (
            "backward",
            "numeric",
        )


@pytest.mark.parametrize(("view", "count"), [("shapes", 64), ("gradients", 24)])
def test_the_rates_hold_on_generated_networks(view, count, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    import measure_verdicts

    total = measure_verdicts.measure(view, range(count))["all"]
    assert total["networks"] == count and measure_verdicts.passes(total), total


@right_or_wrong
@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_a_function_that_runs_only_in_float32_is_judged_at_its_kinks_too(factor, scale):
    leaky = with_backward(
        lambda x: nd.maximum(x, x * nd.full(x.shape, 0.1)),
        lambda dy, x, y: dy * nd.where(x > 0, nd.ones(x.shape) * factor, nd.full(x.shape, 0.1)),
    )
    assert_judged(
        w.gradients(around(lambda x: leaky(nd.relu(x) - nd.relu(-x - scale))), X * scale), factor
    )


@pytest.mark.parametrize(("limit", "factor"), [(0.5, 1), (0.9, None)])
def test_a_gradient_that_is_wrong_only_beside_a_kink_gets_no_tick(limit, factor):
    clipped = with_backward(
        lambda x: nd.minimum(x, nd.full(x.shape, 0.5)), lambda dy, x, y: dy * (x < limit)
    )
    x = nd.array([[0.5001, -4, -5, -6, -7, -8, -9, 3, 4]])
    assert_judged(w.gradients(clipped, x), factor)


@dataclass
class Output:
    scores: object
    extras: dict


@right_or_wrong
def test_every_array_in_a_dataclass_is_differentiated(factor):
    net = around(nd.tanh, lambda y: Output(y, {"other": sine(factor)(y)}))
    assert_judged(w.gradients(net, X), factor)


@right_or_wrong
def test_a_block_that_reads_an_item_is_judged_but_gets_no_tick(factor):
    report = w.gradients(around(lambda x: sine(factor)(x) / x.norm().item()), X, against="numeric")
    assert_judged(report, factor)
    assert not report.complete and "are constants to backward" in str(report)


def test_a_hybridized_block_is_judged_by_its_present_code():
    settings = {"factor": 1}
    net = around(lambda x: sine(settings["factor"])(x))
    net.hybridize()
    net(X)
    assert w.gradients(net, X).complete
    settings["factor"] = 2
    assert_judged(w.gradients(net, X), 2)


def noise_function(draw, factor):
    class Noise(autograd.Function):
        def forward(self, x):
            self.noise = nd.array(draw(x.shape), dtype=x.dtype)
            return x * self.noise

        def backward(self, dy):
            return dy * (
                self.noise * factor if factor else nd.array(draw(dy.shape), dtype=dy.dtype)
            )

    return lambda x: Noise()(nd.relu(x))


DRAWS = {
    "a mask": lambda shape: 2 * np.random.binomial(1, 0.5, shape),
    "Gaussian": lambda shape: np.random.normal(1, 0.5, shape),
    "Python's": lambda shape: np.full(shape, random.uniform(1, 2)),
    "ours": lambda shape: nd.random.uniform(shape=shape).asnumpy(),
    "unseeded": lambda shape: 2.0 * (np.random.default_rng().random(shape) < 0.5),
}


@pytest.mark.parametrize("factor", [1, 1.5, None], ids=["right", "scaled", "drawn again"])
@pytest.mark.parametrize("name", DRAWS)
def test_a_random_function_is_judged_by_its_backward(name, factor):
    net = around(noise_function(DRAWS[name], factor))
    before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()
    assert_judged(w.gradients(net, X), factor)
    assert before == (
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
        random.getstate(),
    )


def test_what_cannot_be_measured_is_not_ok_and_says_what_is_left():
    net = around(noise_function(lambda shape: np.random.default_rng().normal(size=shape), 1))
    report = w.gradients(net, X, against="numeric")
    assert not report.ok and report.first_divergence is None and report._status() == "warn"
    assert set(report.unchecked) == {"Noise", "a.weight", "a.bias", "x"}
    assert "4 could not be measured" in report.verdict
    assert "Noise, as it draws other random numbers" in str(report)
    with pytest.raises(mx.MXNetError, match="could not be measured"):
        report.check()


@pytest.mark.parametrize(
    ("middle", "against", "left"),
    [
        (lambda x: x * x.detach(), "numeric", "sets its own gradient"),
        (with_backward(nd.round, lambda dy, x, y: dy), "numeric", "sets its own gradient"),
        (nd.tanh, ["numeric", mx.gpu(99)], "gpu(99) was skipped"),
        (nd.tanh, {"b.bias": np.full(3, 6.0)}, "3 had no gradient to compare with"),
        (nd.tanh, [], "none compared"),
    ],
)
def test_anything_less_than_every_row_has_its_own_sign(middle, against, left):
    report = w.gradients(around(middle), X, loss=nd.sum, against=against)
    assert report.ok and not report.complete and report.unchecked
    assert report._status() == "warn" and left in report.verdict


def test_a_symbol_and_a_block_that_differentiates_are_checked_too():
    assert w.gradients(mx.sym.tanh(mx.sym.var("data")), X).complete

    def penalty(n, x):
        x.attach_grad()
        with autograd.record():
            (slope,) = autograd.grad(nd.tanh(n.a(x)), [x], create_graph=True)
            return slope**2

    report = w.gradients(ready(Net(penalty, a=nn.Dense(2))), X)
    assert report.rows["a.weight"]["numeric"].status == "ok", str(report)


def test_a_result_without_an_array_is_not_ok():
    report = w.gradients(around(sine(2), lambda y: y.sum().item()), X)
    assert not report.ok and "returns no array" in report.verdict


@right_or_wrong
def test_a_backward_that_gets_only_zeros_is_still_checked(factor):
    assert_judged(w.gradients(around(lambda x: 0 * sine(factor)(x)), X), factor)


def test_a_relu_without_its_mask_is_caught_though_every_unit_is_dead():
    dead = with_backward(nd.relu, lambda dy, x, y: dy)
    assert_judged(w.gradients(around(lambda x: dead(x - 50)), X), 2)


def test_a_saturated_float32_sigmoid_is_not_accused():
    sigmoid = with_backward(
        lambda x: nd.sigmoid(x + nd.zeros(x.shape)),
        lambda dy, x, y: dy * nd.exp(-x) / (1 + nd.exp(-x)) ** 2,
    )
    assert_judged(w.gradients(around(lambda x: sigmoid(x / 9 + 16)), X), 1)


def test_only_the_operand_whose_gradient_is_wrong_passes_that_on():
    class Product(autograd.Function):
        def forward(self, a, b):
            self.save_for_backward(a, b)
            return a * b

        def backward(self, dy):
            return dy * self.saved_tensors[1], -dy * self.saved_tensors[0]

    net = ready(Net(lambda n, x: Product()(n.a(x), n.b(x)), a=nn.Dense(2), b=nn.Dense(2)))
    rows = w.gradients(net, X).rows
    assert [rows[n]["numeric"].status for n in ("a.weight", "b.weight")] == ["ok", "inherited"]


def test_a_tape_that_adds_gradients_up_wrongly_is_caught(monkeypatch):
    go_back = reference.Run._go_back

    def loses_half(run, projected):
        go_back(run, projected)
        step = next(step for step in run.steps if step.id == "a.weight")
        step.grads = [step.grads[0] / 2]

    monkeypatch.setattr(reference.Run, "_go_back", loses_half)
    assert w.gradients(around(nd.tanh), X, against="numeric").first_divergence.node == "a.weight"


def test_the_verdict_does_not_depend_on_the_clock(monkeypatch):
    net, ticks = around(nd.tanh), iter(range(0, 10**12, 1000))
    calm = w.gradients(net, X).to_dict()
    for name in ("monotonic", "perf_counter", "thread_time", "process_time"):
        monkeypatch.setattr(time, name, lambda: next(ticks))
    assert w.gradients(net, X).to_dict() == calm and calm["complete"]


def test_every_row_of_resnet18_is_checked():
    net = ready(gluon.model_zoo.vision.resnet18_v1(), mx.init.Xavier())
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    report = w.gradients(net, data(4, 3, 32, 32), nd.arange(4), loss=loss)
    assert report.complete and len(report.rows) == 133 and not report.unchecked, str(report)


def test_a_huge_weight_is_checked_in_every_element_without_a_float64_copy():
    net, x = ready(nn.Dense(4100, in_units=4100, use_bias=False)), data(2, 4100)
    right = np.ones((4100, 2), "float32") @ x.asnumpy()
    tracemalloc.start()  # it sees NumPy's arrays
    try:
        assert w.gradients(net, x).complete
        assert tracemalloc.get_traced_memory()[1] < 2.5 * right.nbytes
    finally:
        tracemalloc.stop()
    assert w.gradients(net, x, loss=nd.sum, against={"weight": right}).ok
    right[4099, 17] += 3
    assert not w.gradients(net, x, loss=nd.sum, against={"weight": right}).ok


def test_the_quiz_asks_once_for_the_whole_gradient_of_a_square():
    predicted, label = nd.array([3, 2]), nd.array([1, 5])
    predicted.attach_grad()
    with autograd.record():
        loss = gluon.loss.L2Loss()(predicted, label)
    asked = [card["parts"] for card in w.backward(loss, quiz=True)._payload()["cards"]]
    assert [[part["answers"] for part in parts] for parts in asked] == [
        [[["0.5"]]],
        [[["2", "-3"]]],
        [[["2", "-3"]]],
    ]


class Scaled(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense, self.width = nn.Dense(5), 5

    def forward(self, x, *, scale=1, extra=None):
        y = self.dense(x) * scale
        y += x
        return Output(y[:, : self.width] if extra is None else nd.concat(y, extra), {})


def test_keywords_in_place_operators_and_any_loss_are_taken():
    net, entropy = ready(Scaled()), gluon.loss.L2Loss()
    call = {"loss": lambda out, y: entropy(out.scores, y).sum(), "scale": 3, "extra": data(6, 2)}
    label = nd.zeros((6, 7))
    assert w.shapes(net, (6, 5), (6, 7), **call).ok
    scores = net(X, scale=3).scores.asnumpy()
    expected = 3 * scores.T @ X.asnumpy() / 7
    np.testing.assert_allclose(
        w.backward(net, X, label, **call).grads["dense.weight"], expected, 1e-4, 1e-5
    )
    report = w.gradients(net, X, label, **call, against=["numeric", {"dense.weight": expected}])
    assert report.ok and not report.unchecked, str(report)
    trace = w.shapes(net, X, extra=data(6, 2))
    assert "6\u00d78" in trace._on_infer("(6, 5), (6, 3)")["verdict"]


@pytest.mark.parametrize("view", [w.gradients, w.backward])
def test_shapes_alone_are_filled_with_numbers_that_are_called_made_up(view):
    report = view(lambda x: x @ x.T, (3, 4))
    assert report.error is None and report._status() != "fail" and "made-up numbers" in str(report)


@three_views
def test_an_error_is_said_once_with_the_line_that_raised_it(view):
    def broken(x):
        return x + len(3)

    report = view(around(broken), X)
    assert report.verdict.count("TypeError") == 1 and "x + len(3)" in report.error.source


def test_a_built_in_layer_is_not_credited_to_the_line_of_the_view():
    trace = w.shapes(sequence(nn.Dense(3), nn.Dense(2, in_units=4)), (2, 5))
    assert "w.shapes(" not in str(trace)


@three_views
def test_a_view_is_out_of_date_once_what_it_shows_has_changed(view):
    net = ready(Scaled())
    net(X)
    report = view(net, X)
    assert report._outdated() == ""
    net.dense.weight.set_data(nd.ones((5, 5)))
    assert bool(report._outdated()) == (view is not w.shapes)
    net.width = 2
    assert report._outdated()


def test_refreshing_judges_the_network_as_it_is_now():
    net = ready(Scaled())
    net(X)
    shapes, gradients, overlay = w.shapes(net, X), w.gradients(net, X), w.gradients({"a": net}, X)
    net.width = 2
    for report in (shapes, gradients, overlay):
        report._renew()
        assert report._outdated() == ""
    assert shapes.rows[-1].outputs == [(6, 2)]
    assert gradients.norms == overlay.norms == w.gradients(net, X).norms


def test_a_tape_is_out_of_date_after_an_update():
    x = nd.array([2])
    x.attach_grad()
    with autograd.record():
        y = x * x
    trace = w.backward(y)
    assert trace._outdated() == ""
    x[:] = 3
    assert "changed" in trace._outdated()


def of_tape(net, x):
    with autograd.record():
        y = net(x)
    return w.backward(y)


@pytest.mark.parametrize("view", [w.shapes, w.gradients, w.backward, of_tape])
@pytest.mark.parametrize("backward", [lambda dy, x, y: dy, lambda dy, x, y: 1 / 0])
def test_a_report_keeps_no_dropped_network_alive(view, backward):
    net = ready(sequence(nn.Dense(3), layer(with_backward(lambda x: x + 1, backward))))
    report, alive = view(net, X), weakref.ref(net)
    assert report.widget is not None
    del net
    gc.collect()
    assert alive() is None and report.verdict in str(report)


def test_the_views_agree_with_a_network_that_is_being_trained():
    net = ready(sequence(nn.Dense(8), nn.BatchNorm(), nn.Dropout(0.3), nn.Dense(1)))
    trainer, started = gluon.Trainer(net.collect_params(), "adam"), threading.Event()
    net.hybridize()

    def step():
        with autograd.record():
            loss = (net(X * np.random.uniform(0.9, 1.1)) - 1) ** 2
        loss.backward()
        trainer.step(len(X))
        started.set()
        return loss

    run = w.train(step, net, trainer, steps=10**9)
    try:
        assert started.wait(120)
        for _ in range(3):
            assert w.gradients(net, X).complete and w.shapes(net, X).ok
            assert w.backward(net, X).first_nan is None
    finally:
        run.stop()
    assert run.error is None
