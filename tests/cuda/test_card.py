"""What is too large for the simulator, or needs another library beside ours."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import values

import tinyhybrid as mx
from tinyhybrid import gluon
from tinyhybrid.gluon.model_zoo import vision


@pytest.mark.parametrize("libraries", ["0", "1"])
@pytest.mark.parametrize("name", ["resnet18_v2", "mobilenet0.25", "squeezenet1.1"])
def test_a_real_model_gives_the_cpus_gradients_on_every_run(
    card, restart_libraries, name, libraries
):
    """In float64, where rounding does not decide which side of a ReLU a number falls."""
    restart_libraries(TINYHYBRID_CUDA_LIBRARIES=libraries)
    net = vision.get_model(name, classes=10)
    net.initialize(mx.init.Xavier(magnitude=6))
    images = np.random.default_rng(0).normal(size=(2, 3, 224, 224))
    net(mx.nd.array(images))
    net.cast("float64")
    net.hybridize()

    def gradients(ctx):
        mx.random.seed(0)
        x = mx.nd.array(images, ctx=ctx, dtype="float64")
        with mx.autograd.record():
            loss = net(x).square().sum()
        loss.backward()
        trained = [each for each in net.collect_params().values() if each.grad_req != "null"]
        return np.concatenate([each.grad(ctx).asnumpy().ravel() for each in trained])

    expected = gradients(mx.cpu())
    net.collect_params().reset_ctx(card)
    runs = [gradients(card) for _ in range(4)]
    assert np.linalg.norm(runs[0] - expected) < 1e-9 * np.linalg.norm(expected)
    assert all(np.array_equal(run, runs[0]) for run in runs)


def test_threads_share_the_libraries(card, restart_libraries):
    restart_libraries(TINYHYBRID_CUDA_LIBRARIES="1")
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv2D(64, 3), gluon.nn.Dense(512))
    net.initialize(ctx=card)
    x = mx.nd.array(values(64, 64, 12, 12), ctx=card)
    expected = net(x).asnumpy()
    net.hybridize()
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda _: net(x).asnumpy(), range(30)):
            np.testing.assert_array_equal(result, expected)


def test_pytorch_reads_and_writes_our_arrays(card):
    torch = pytest.importorskip("torch")
    x = mx.nd.arange(6, ctx=card) * 2
    mx.nd.waitall()
    borrowed = torch.as_tensor(x, device="cuda")
    assert borrowed.tolist() == [0, 2, 4, 6, 8, 10]
    borrowed += 1
    torch.cuda.synchronize()
    assert x.tolist() == [1, 3, 5, 7, 9, 11]
