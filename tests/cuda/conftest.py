"""These tests use the simulator, or with TINYHYBRID_TEST_CARD=1 a real card."""

import gc
import os
import shutil
import sys

import pytest

import tinyhybrid as mx
from tinyhybrid._core.device import Device
from tinyhybrid._core.ops import random, source
from tinyhybrid._core.plan import forget_plans
from tinyhybrid.cuda import _platform
from tinyhybrid.cuda._libraries import Libraries

REAL = os.environ.get("TINYHYBRID_TEST_CARD") == "1"


def forget_kernels():
    forget_plans()


def forget_gpus():
    """Leave the process as other tests expect it: with no GPU."""
    forget_kernels()
    source._stored_scalar.cache_clear()
    cards = [device for device in Device.started() if device.kind == "gpu"]
    for device in cards:
        random._counters.pop(device, None)
    gc.collect()
    for device in cards:
        device.backend.empty_cache()
        device._backend = None
    _platform._driver = _platform._settings = None


@pytest.fixture(scope="module")
def gpu():
    if not REAL:
        if sys.platform != "linux" or not shutil.which("c++"):
            pytest.skip("the simulator needs Linux and a C++ compiler")
        mx.cuda.use_simulator(devices=2)
    assert mx.cuda.is_simulated() != REAL
    yield mx.gpu(0)
    forget_gpus()


@pytest.fixture
def simulator(gpu):
    """For faults that would crash a card."""
    if REAL:
        pytest.skip("only the simulator survives this")
    return gpu


@pytest.fixture
def card(gpu):
    if not REAL:
        pytest.skip("this needs a real card")
    return gpu


@pytest.fixture
def restart_libraries(gpu, monkeypatch):
    """Call it with the variables that the card should have started with."""

    def restart(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        backend = gpu._device.backend
        monkeypatch.setattr(backend, "libraries", Libraries(backend))
        forget_kernels()
        return backend.libraries

    yield restart
    forget_kernels()


@pytest.fixture
def own_kernels(restart_libraries):
    restart_libraries(TINYHYBRID_CUDA_LIBRARIES="0")


@pytest.fixture
def calls(gpu, monkeypatch):
    """The names of the driver's functions, as they are called."""
    driver, names = gpu._device.backend.driver, []

    def spy(name, function):
        return lambda *arguments: names.append(name) or function(*arguments)

    for name, function in list(vars(driver).items()):
        if name.startswith("cu"):
            monkeypatch.setattr(driver, name, spy(name, function))
    return names
