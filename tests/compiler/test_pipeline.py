"""What each pass and the memory plan achieve."""

import numpy as np
import pytest

from tinyhybrid._core import ops
from tinyhybrid._core.assign import assign
from tinyhybrid._core.compiler.pipeline import finish, passes_off, simplify
from tinyhybrid._core.compiler.schedule import Arena, schedule
from tinyhybrid._core.device import CPU
from tinyhybrid._core.jit import jit_graph
from tinyhybrid._core.spec import Spec
from tinyhybrid._core.tensor import from_numpy
from tinyhybrid._core.trace import trace_function
from tinyhybrid._cpu.launch import is_native

SQUARE = Spec((16, 16))


def traced(function, count=1, lowering=True):
    return trace_function(function, [SQUARE] * count, lowering)[0]


def names(graph):
    return [node.op.name for node in graph.nodes]


def wasteful(x):
    ops.tanh(x)
    return [(ops.exp(x) + ops.exp(x)) * ops.sqrt(ops.full(shape=(16,), value=4))]


def test_constants_fold_duplicates_merge_and_dead_code_goes():
    graph = simplify(traced(wasteful))
    assert names(graph) == ["exp", "add", "full", "multiply"]
    assert graph.nodes[2].attrs["value"] == 2


def test_a_pass_can_be_switched_off():
    with passes_off("cse"):
        assert names(simplify(traced(wasteful))).count("exp") == 2
    with pytest.raises(ValueError, match="no pass 'fast'"), passes_off("fast"):
        pass


def test_negative_zero_is_not_merged_with_zero():
    graph = traced(lambda x: [1 / (x * 0.0), 1 / (x * -0.0)], lowering=False)
    results = jit_graph(graph)([from_numpy(np.ones((16, 16), "float32"))])
    assert [result.numpy()[0, 0] for result in results] == [np.inf, -np.inf]


@pytest.mark.native
def test_a_long_chain_needs_two_buffers_and_one_native_call():
    def chain(x):
        for _ in range(50):
            x = ops.transpose(ops.reshape(x, shape=(16, 16)), axes=(1, 0))
        return [x]

    with passes_off("all"):
        program = schedule(finish(traced(chain)), CPU)
    assert (len(program.instructions), program.arena_bytes) == (50, 2 * SQUARE.nbytes)
    assert is_native(CPU.backend.load(program))


def test_updates_are_stored_after_every_read():
    def swap(a, b):
        old = ops.reshape(ops.copy(a), shape=(16, 16))
        assign(a, b)
        assign(b, old)
        return []

    a, b = (from_numpy(np.full((16, 16), value, "float32")) for value in (1, 2))
    jit_graph(traced(swap, 2, lowering=False))([a, b])
    assert (a.numpy().mean(), b.numpy().mean()) == (2, 1)


def test_live_blocks_of_an_arena_never_overlap():
    rng, arena, live, most = np.random.default_rng(0), Arena(), [], 0
    for _ in range(2000):
        if live and rng.random() < 0.5:
            arena.give_back(*live.pop(rng.integers(len(live))))
        else:
            size = int(rng.integers(1, 5000))
            start = arena.take(size)
            assert all(start + size <= other or other + n <= start for other, n in live)
            live.append((start, size))
            most = max(most, sum(n for _, n in live))
    assert arena.size < 1.5 * most
