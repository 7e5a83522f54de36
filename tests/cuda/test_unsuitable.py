"""Cards, compilers and libraries that do not suit each other, played by mocks."""

from unittest import mock

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.cuda import _libraries, _nvrtc, _platform
from tinyhybrid.cuda._libraries import cudnn


def pretend_cards(monkeypatch, *architectures):
    driver = mock.Mock(simulated=False, version=13000, device_count=len(architectures))
    driver.identify = lambda index: (f"card {index}", architectures[index])
    monkeypatch.setattr(_platform, "_driver", driver)


def test_a_card_without_a_compiler_is_not_counted(monkeypatch):
    pretend_cards(monkeypatch, 75)
    monkeypatch.setattr(_nvrtc, "installed", list)
    with pytest.warns(UserWarning, match=r"is 0, since card 0 needs NVRTC.*pip install"):
        assert mx.context.num_gpus() == 0


def test_counting_stops_at_a_card_that_is_too_old(monkeypatch):
    pretend_cards(monkeypatch, 90, 75, 37)
    compiler = mock.Mock(version=(12, 9), architectures=[50, 75, 90])
    monkeypatch.setattr(_nvrtc, "installed", lambda: [compiler])
    with pytest.warns(UserWarning, match="card 2 .* is too old"):
        assert mx.context.num_gpus() == 2


@pytest.fixture
def start_cudnn(simulator, restart_libraries, monkeypatch):
    """Starts a cuDNN that offers all eight algorithms, and runs `launch` for a convolution."""
    card = simulator._device.backend

    def offer(*arguments):
        count, estimates = arguments[-2:]
        count._obj.value = 8
        for place in range(8):
            estimates[place].algo, estimates[place].determinism = 7 - place, 1

    def start(architecture, version, launch):
        api = mock.Mock(cudnnConvolutionForward=launch, cudnnGetVersion=lambda: version)
        for each in cudnn.PASSES.values():
            setattr(api, f"cudnnGetConvolution{each.name}Algorithm_v7", offer)
        monkeypatch.setattr(cudnn, "declared", lambda *_: api)
        monkeypatch.setattr(_libraries, "load_cudnn", lambda newest: api)
        monkeypatch.setattr(card, "architecture", architecture)
        libraries = restart_libraries()
        libraries.wanted = True
        return libraries.cudnn

    answer = card.upload(np.float32([4 * 4 * 2 * 3]))
    start.right = lambda *arguments: card.copy_bytes(arguments[-1], answer.address, 4)
    return start


@pytest.mark.parametrize("architecture, version", [(70, 9_10_02), (75, 9_19_00)])
def test_a_cudnn_that_works_is_used_but_not_its_transforms(start_cudnn, architecture, version):
    library = start_cudnn(architecture, version, start_cudnn.right)
    spec, window = mx.nd.ones((1, 1, 1))._tensor.spec, cudnn.Window((1,), (1,), (0,), (0,), (1,))
    passes = [
        cudnn.Convolution(library, name, dict.fromkeys("xwy", spec), window, 1)
        for name in cudnn.PASSES
    ]
    assert [[x.number for x in each.algorithms()] for each in passes] == [[3, 2, 1, 0], [1], [1]]


@pytest.mark.parametrize(
    "architecture, launch, cause",
    [
        (61, None, "from 9.11 on"),
        (90, mock.Mock(side_effect=cudnn.DeviceError("the launch failed")), "the launch failed"),
        (90, mock.Mock(), "gave 0.0, not 96"),
    ],
)
def test_a_cudnn_that_cannot_run_is_left_out(start_cudnn, architecture, launch, cause):
    with pytest.warns(UserWarning, match=f"cuDNN cannot be used.*{cause}"):
        assert start_cudnn(architecture, 9_11_00, launch) is None


def test_a_borrower_that_ignores_our_stream_sees_finished_values(gpu, calls):
    y = mx.nd.ones(4, ctx=gpu) * 2
    assert "cuStreamSynchronize" not in calls
    assert y.__cuda_array_interface__
    launches = [place for place, name in enumerate(calls) if name == "cuLaunchKernel"]
    assert "cuStreamSynchronize" in calls[launches[-1] :]
