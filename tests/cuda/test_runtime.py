"""Memory, threads, moving arrays, and what goes wrong."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import widgets
from tinyhybrid.cuda._backend import HostFallbackWarning
from tinyhybrid.widgets._graph.passes import generated_source


def python(code, **environment):
    base = {k: v for k, v in os.environ.items() if k != "TINYHYBRID_CUDA"}
    base["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-c", "import tinyhybrid as mx\n" + code]
    done = subprocess.run(command, env=base | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_arrays_move_there_and_back(gpu):
    x = mx.nd.array([[1, 2], [3, 4]])
    target = mx.nd.zeros((2, 2), ctx=gpu)
    x.copyto(target)
    moved = [x.as_in_context(gpu), x.as_np_ndarray().to_device(gpu), x.copyto(gpu), target]
    for each in [*moved, pickle.loads(pickle.dumps(target))]:
        assert each.context == gpu
        assert each.as_in_context(mx.cpu()).tolist() == [[1, 2], [3, 4]]
    assert mx.nd.zeros((0, 3), ctx=gpu).asnumpy().shape == (0, 3)


def test_overlapping_views_are_copied_as_a_whole(gpu):
    x = mx.nd.arange(6, ctx=gpu)
    x[:5].copyto(x[1:])
    assert x.tolist() == [0, 0, 1, 2, 3, 4]


def test_copies_keep_their_order(gpu):
    arrays = [mx.nd.full((300 + i // 6,), i, ctx=gpu) for i in range(12)]
    expected = list(range(12))
    for source, target in [
        (0, 1),
        (2, 3),
        (6, 7),
        (4, 5),
        (1, 2),
        (3, 0),
        (8, 7),
        (9, 10),
        (10, 11),
    ]:
        arrays[source].copyto(arrays[target])
        expected[target] = expected[source]
    arrays[9] += 50
    expected[9] += 50
    assert [set(each.tolist()) for each in arrays] == [{value} for value in expected]


def test_a_copy_into_an_array_that_was_lent_starts_at_once(gpu, calls):
    x, y = mx.nd.zeros(4, ctx=gpu), mx.nd.ones(4, ctx=gpu)
    assert x.__cuda_array_interface__
    y.copyto(x)
    assert calls[-1] == "cuMemcpyDtoDAsync_v2"


def test_the_same_seed_draws_what_the_cpu_draws(gpu):
    mx.random.seed(5)
    draws = [mx.nd.random.uniform(shape=(300,), ctx=ctx).tolist() for ctx in (gpu, mx.cpu())]
    assert draws[0] == draws[1]


def test_only_reading_waits(gpu, calls):
    y = (mx.nd.array([1, 2], ctx=gpu) * 2)[mx.nd.array([1], ctx=gpu)]
    assert "cuStreamSynchronize" not in calls
    assert y.tolist() == [4]


def test_memory_is_reused_and_can_be_given_back(simulator):
    simulator.empty_cache()
    free, total = mx.context.gpu_memory_info(0)
    for _ in range(3):
        mx.nd.zeros((12345,), ctx=simulator)
    assert mx.context.gpu_memory_info(0) == (free - 4 * 12345, total)
    simulator.empty_cache()
    assert mx.context.gpu_memory_info(0) == (free, 2**30)


def test_threads_share_a_card_and_a_compiled_block(gpu):
    net = mx.gluon.nn.HybridLambda(lambda F, x: F.sum(x * 2))
    net.hybridize()

    def work(n):
        return [net(mx.nd.full((9,), n, ctx=gpu)).asscalar() for _ in range(20)]

    work(0)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == [[18 * n] * 20 for n in range(6)]


def test_two_cards_keep_their_own_memory(simulator):
    first = mx.nd.ones((2,), ctx=simulator)
    second = first.as_in_context(mx.gpu(1)) * 3
    assert (mx.context.num_gpus(), (first + 1).tolist(), second.tolist()) == (2, [2, 2], [3, 3])
    with pytest.raises(mx.MXNetError, match=r"different devices, gpu\(0\) and gpu\(1\)"):
        first + second


def test_the_array_interface_describes_views(gpu):
    x = mx.nd.zeros((3, 4), ctx=gpu)
    whole, row = x.__cuda_array_interface__, x[1].__cuda_array_interface__
    assert (whole["version"], whole["typestr"], row["shape"]) == (3, "<f4", (4,))
    assert row["data"] == (whole["data"][0] + 16, False) and whole["stream"]
    assert not hasattr(mx.nd.zeros((1,)), "__cuda_array_interface__")


def test_a_rare_operator_goes_through_the_host_with_one_warning(gpu):
    net = mx.gluon.nn.HybridLambda(lambda F, x: F.np.linalg.inv(x * 2).sum() + 1)
    net.hybridize()
    x = mx.np.array([[2, 0], [0, 4]], ctx=gpu)
    with pytest.warns(HostFallbackWarning, match="inv has no CUDA kernel") as caught:
        assert [net(x).item() for _ in range(3)] == [1.375] * 3
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_bad_index_is_raised_at_the_next_read_with_its_own_line(gpu, hybridize):
    net = mx.gluon.nn.Embedding(5, 2)
    net.initialize(mx.init.One(), ctx=gpu)
    net.hybridize(hybridize)
    rows = net(mx.nd.array([1, 7], ctx=gpu))
    with pytest.raises(IndexError, match=r"(?s) 7 is out of range.*rows = net"):
        rows.asnumpy()
    assert net(mx.nd.array([4], ctx=gpu)).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda gpu: mx.nd.ones(1, ctx=mx.gpu(77)), r"there is no gpu\(77\).*only gpu\(0\)"),
        (lambda gpu: mx.nd.ones(1, ctx=gpu) + mx.nd.ones(1), "different devices.*as_in_context"),
        (lambda gpu: mx.nd.zeros((2**20, 2**20), ctx=gpu), "out of GPU memory.*smaller batch"),
        (lambda gpu: mx.cuda.use_simulator(devices=3), "already in use"),
        (lambda gpu: mx.cuda.use_simulator(memory="1G"), "memory must be an integer"),
    ],
)
def test_a_mistake_names_its_remedy_and_work_goes_on(gpu, mistake, message):
    x = mx.nd.ones(2, ctx=gpu)
    with pytest.raises(mx.MXNetError, match=f"(?s){message}") as caught:
        mistake(gpu)
    assert "test_runtime.py" in str(caught.value)
    assert (x + x).tolist() == [2, 2]


def test_without_a_driver_nothing_is_simulated_and_cpu_code_never_loads_cuda():
    code = """
import sys
mx.gluon.nn.Dense(1), mx.nd.ones(1) + 1, mx.gpu(0), mx.nd.waitall()
assert "tinyhybrid.cuda" not in sys.modules
mx.cuda._driver.LIBRARY = "no-such-library"
try:
    mx.nd.ones(1, ctx=mx.gpu(0))
except mx.MXNetError as error:
    print(error)
assert mx.context.num_gpus() == 0 and not mx.cuda.is_simulated()
"""
    said = python(code)
    assert "cannot use gpu(0): there is no NVIDIA driver" in said and "use_simulator()" in said


def test_the_variable_chooses_the_simulator_and_a_forked_child_is_refused(simulator):
    code = """
import os
print(mx.cuda.is_simulated(), mx.nd.ones(1, ctx=mx.gpu(0)).tolist(), flush=True)
if os.fork() == 0:
    try:
        mx.nd.ones(1, ctx=mx.gpu(0))
    except mx.MXNetError as error:
        print(error.message, flush=True)
    os._exit(0)
os.wait()
"""
    said = python(code, TINYHYBRID_CUDA="simulator")
    assert said == "True [1.0]\ngpu(0) cannot be used in a forked process\n"


def test_idle_memory_is_given_up_before_running_out(simulator):
    code = """
mx.cuda.use_simulator(memory=2**20)
print([mx.nd.ones(size, ctx=mx.gpu(0)).size for size in (200_000, 200_001)])
"""
    assert python(code) == "[200000, 200001]\n"


def test_the_views_show_cuda_source_and_compare_gradients_with_a_gpu(gpu):
    net = mx.gluon.nn.Dense(3, activation="tanh")
    net.initialize()
    x = mx.nd.array(np.linspace(-1, 1, 8).reshape(2, 4))
    assert widgets.gradients(net, x, against=[gpu]).ok
    (node,) = [n for n in widgets.graph(net, x).passes[-1]._after.values() if n.op == "fused"]
    assert 'extern "C" __global__ void fused(' in generated_source(node)


def test_the_graph_inspector_does_not_time_the_simulator(simulator):
    net = mx.gluon.nn.Dense(3)
    net.initialize(ctx=simulator)
    with pytest.raises(mx.MXNetError, match="simulator is not timed"):
        widgets.graph(net, (2, 4))._on_colours("time")


@pytest.mark.parametrize("hybridize", [False, True])
def test_no_weight_learns_from_a_bad_index(gpu, hybridize):
    net = mx.gluon.nn.Embedding(5, 1)
    net.initialize(mx.init.One(), ctx=gpu)
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    with mx.autograd.record():
        rows = net(mx.nd.array([1, 7], ctx=gpu))
    rows.backward()
    with pytest.raises(IndexError, match="7 is out of range"):
        trainer.step(1)
    assert net.weight.data().tolist() == [[1]] * 5
