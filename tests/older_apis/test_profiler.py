import json
import time
from pathlib import Path

import pytest

import tinyhybrid as mx
from tinyhybrid import profiler
from tinyhybrid._core.state import state
from tinyhybrid._mxnet.operators import OPERATORS


@pytest.fixture(autouse=True)
def afresh(monkeypatch):
    monkeypatch.setattr(profiler, "_profile", profiler._Profile())
    yield
    profiler.pause()
    assert not state.observers and "run" not in vars(OPERATORS["dot"])


def counts(category="operator"):
    found = json.loads(profiler.dumps(format="json"))["Time"][category]
    return {name: row["Count"] for name, row in found.items()}


@pytest.mark.parametrize("hybridize", [False, True])
def test_each_operator_counts_once_forwards_and_once_backwards(hybridize):
    net, x, weights = mx.gluon.nn.Dense(3, "tanh", in_units=2), mx.nd.ones((4, 2)), []
    net.hybridize(hybridize)
    for mode in "stop", "run":
        net.initialize(mx.init.Constant(0.1), force_reinit=True)
        trainer = mx.gluon.Trainer(net.collect_params(), "adam")
        profiler.set_state(mode)
        for _ in range(5):
            with mx.autograd.record():
                y = net(x)
            y.backward()
            trainer.step(4)
        weights.append(net.weight.data().asnumpy())
    names = "FullyConnected", "Activation", "_backward_FullyConnected", "_backward_Activation"
    assert [counts()[name] for name in names] == [5] * 4 and "matmul" not in counts()
    assert weights[0] == pytest.approx(weights[1])


def test_time_between_operators_is_no_operators(monkeypatch):
    now, x = [0.0], mx.nd.ones(2)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    profiler.set_state("run")
    task = profiler.Domain("mine").new_task("waiting")
    task.start()
    now[0] += 2
    x.sin()
    task.stop()
    found = json.loads(profiler.dumps(format="json"))["Time"]
    assert (found["operator"]["sin"]["Total"], found["mine"]["waiting"]["Total"]) == (0, 2000)
    assert "waiting" in profiler.dumps(reset=True) and "waiting" not in profiler.dumps()


def test_the_timeline_has_what_ran_while_it_was_on():
    x, domain = mx.nd.ones((2, 2)), profiler.Domain("mine")
    sparse = x.tostype("csr")
    profiler.set_config(profile_all=True, filename="out.json")
    profiler.set_state("run")
    counter = domain.new_counter("steps", 2)
    counter += 3
    profiler.pause()
    x.cos()
    profiler.resume()
    mx.nd.dot(sparse, x)
    domain.new_marker("here").mark()
    profiler.set_state("stop")
    x.cos()
    profiler.dump()
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert [x["name"] + x["ph"] for x in events] == ["stepsC", "stepsC", "dotX", "herei"]
    assert events[1]["args"] == {"steps": 5}


def test_an_operator_hook_sees_values_and_survives_an_error():
    net, seen = mx.gluon.nn.Dense(1, in_units=2, prefix="d_"), {}
    net.initialize("ones")
    net.register_op_hook(lambda name, op, array: seen.update({name: array.tolist()}))
    with pytest.raises(ValueError):
        net(mx.nd.ones((1, 3)))
    assert not state.observers
    net(mx.nd.ones((1, 2)))
    net.register_op_hook(None)
    net(mx.nd.zeros((1, 2)))
    assert seen == {"d_fwd_output": [[2]]}
