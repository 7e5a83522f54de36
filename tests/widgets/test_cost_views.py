"""The memory plan and the profile. No test here depends on how long anything takes."""

from itertools import combinations

import pytest
from view_models import Recurrent, SmallResNet, data, ready, sequence

from tinyhybrid import autograd, nd
from tinyhybrid import widgets as w
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid._cpu import machine
from tinyhybrid.gluon import nn
from tinyhybrid.widgets._network.capture import examine
from tinyhybrid.widgets._network.look import borrowed
from tinyhybrid.widgets._profile.timing import time_calls


def chain(x):
    for _ in range(6):
        x = nd.flip(x, 1)
    return x


def test_a_chain_takes_turns_in_two_buffers():
    plan = w.memory(chain, (16, 16), training=False)
    assert [each.kind for each in plan.buffers] == ["temporary"] * 5 + ["output"]
    assert [(each.first, each.last) for each in plan.buffers[:5]] == [(i, i + 1) for i in range(5)]
    assert (plan.peak, plan.unshared, plan.peak_step) == (3 * 1024, 6 * 1024, 1)
    assert "6.14 kB" in plan.verdict
    assert "12.3 kB" in plan._on_plan(False, True, 32)["verdict"]
    assert len({each[1] for each in plan._on_plan(False, False, 16)["buffers"]}) == 6
    with pytest.raises(ValueError, match="batch size"):
        plan._on_plan(False, True, "many")


def test_training_saves_what_the_rules_read():
    plan = w.memory(lambda x: nd.sum(nd.exp(nd.flip(x, 1))), (16, 16))
    (saved,) = [each for each in plan.buffers if each.kind == "saved"]
    assert (saved.node, saved.nbytes) == ("exp", 1024)
    assert saved.first < plan.backward_from <= saved.last


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(("make", "shape"), [(SmallResNet, (2, 1, 8, 8)), (Recurrent, (3, 2, 4))])
def test_live_buffers_never_overlap(make, shape, training):
    plan = w.memory(make(), shape, training=training)
    for a, b in combinations(plan.buffers, 2):
        if a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes:
            assert a.last < b.first or (a.last == b.first and a.offset == b.offset), (a, b)
    assert max(each.offset + each.nbytes for each in plan.buffers) <= plan.peak <= plan.unshared


def test_the_plan_is_that_of_a_real_hybridized_call():
    class Programs(Observer, list):
        program = list.append

    net, x, programs = ready(SmallResNet()), data(2, 1, 8, 8), Programs()
    net(x)
    net.hybridize()
    with observing(programs):
        with autograd.record():
            y = net(x)
        y.backward()
    plan, (forward, backward) = w.memory(net, x), programs[-2:]
    assert plan.backward_from == len(forward.instructions)
    assert len(plan.steps) == len(forward.instructions) + len(backward.instructions)
    kept = [each.nbytes for each in plan.buffers if each.kind in ("saved", "output")]
    assert sorted(kept) == sorted(spec.nbytes for spec in forward.outputs)


def masked(x):
    return nd.contrib.boolean_mask(nd.exp(x), x[:, 0] > 0) * 2 + 1


def test_what_cannot_be_planned_says_so():
    assert "sized at run time" in str(w.memory(masked, data(8, 2)))
    assert "nothing to plan" in w.memory(nn.Embedding(5, 2, sparse_grad=True), nd.ones(2)).verdict
    assert "stays eager" in w.memory(lambda x: x * x.sum().asscalar(), data(2)).verdict
    assert "No input seen yet" in w.memory(SmallResNet()).verdict


def dense_then_relu():
    net = nn.HybridSequential()
    net.add(nn.Dense(8), nn.Activation("relu"), nn.Dense(2, use_bias=False))
    return ready(net)


def test_an_epilogue_stores_the_value_of_its_last_step():
    plan = w.memory(dense_then_relu(), (4, 8))
    assert plan.steps[0] == "0/FullyConnected: with_epilogue"
    written = [(b.node, b.kind) for b in plan.buffers if b.first == 0 and b.kind != "scratch"]
    assert written == [("1/Activation", "saved")]


@pytest.mark.native
def test_an_epilogue_leads_to_its_kernel_and_to_what_it_replaced():
    net, x = dense_then_relu(), data(4, 8)
    graph = w.graph(net, x)
    number = [each.name for each in graph.passes].index("epilogue")
    (name,) = graph.passes[number].fused
    assert ">  matmul add relu<" in graph._on_scene(f"{number} after")["svg"]
    (kernel,) = graph._on_kernels(name, f"{number} after")
    assert kernel.name == "matmul_with_epilogue"
    assert "KERNEL_WITH_EPILOGUE(matmul)" in kernel.code.splitlines()[kernel.line - 1]
    row = next(row for row in w.profile(net, x, repeats=1).rows if row.mode == "hybrid")
    assert (row.fused, row.kernels) == (["1/Activation"], [kernel.name])


def test_a_fused_kernel_knows_what_it_replaced():
    profile = w.profile(lambda x: nd.tanh(nd.exp(x) + x), data(8, 8), repeats=3)
    found = [(row.mode, row.node, row.calls, row.fused) for row in profile.rows]
    eager = [("eager", name, 1, []) for name in ("exp", "broadcast_add", "tanh")]
    assert found == [*eager, ("hybrid", "tanh", 1, ["exp", "broadcast_add"])]
    assert profile.speedup == profile.totals["eager"] / profile.totals["hybrid"]
    assert min(row.seconds for row in profile.rows) > 0
    assert repr(profile) == "Profile of function: 3 kernels eager, 1 hybridized."


@pytest.mark.parametrize(
    ("make", "shape"), [(lambda: masked, (8, 2)), (lambda: ready(Recurrent()), (3, 2, 4))]
)
def test_training_profiles_both_phases_in_both_modes(make, shape):
    rows = w.profile(make(), data(*shape), training=True, repeats=1).rows
    assert len({(row.mode, row.phase) for row in rows}) == 4


def test_only_the_eager_mode_runs_the_python_code_each_time():
    class Counter(Observer):
        calls = 0

        def block(self, block, inputs, outputs):
            self.calls += isinstance(block, nn.Dense)

    def count_calls(repeats):
        net, counter = ready(sequence(nn.Dense(2))), Counter()
        with borrowed(net):
            model = examine(net, [data(2, 2)], y=None, loss=None, training=False)
            with observing(counter):
                time_calls(model, repeats)
        return counter.calls

    assert 20 <= count_calls(21) - count_calls(1) + 2 <= 24  # warming up may take two more


@pytest.mark.parametrize(
    ("hybrid", "spread", "overhead", "words"),
    [
        (9, 2, 1, "no clear difference"),
        (5, 1, 1, "less Python"),
        (5, 1, 5, "less time in kernels"),
        (20, 1, 1, "slower"),
    ],
)
def test_the_verdict_follows_from_the_numbers(hybrid, spread, overhead, words):
    profile = w.profile(nd.exp, data(2), repeats=1)
    profile.totals, profile.spread = {"eager": 10, "hybrid": hybrid}, {"eager": spread, "hybrid": 0}
    profile.overhead = {"eager": 6, "hybrid": overhead}
    assert words in profile._judge()


@pytest.mark.native
def test_the_text_that_a_notebook_stores_of_a_plan_is_the_same_on_any_number_of_cores(monkeypatch):
    def plan(threads):
        monkeypatch.setattr(machine, "threads", threads)
        return w.memory(ready(nn.Dense(64, in_units=64)), (4096, 64), training=False)

    few, many = plan(machine.threads), plan(machine.threads + 8)
    assert few.peak < many.peak and str(few) != str(many)
    assert repr(few) == repr(many) and "1.05 MB" in repr(few)
