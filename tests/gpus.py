"""The fixture `gpu`: the simulator, or with TINYHYBRID_TEST_CARD=1 a real card."""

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

REAL = os.environ.get("TINYHYBRID_TEST_CARD") == "1"


def forget_gpus():
    """Leave the process as other tests expect it: with no GPU."""
    forget_plans()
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
