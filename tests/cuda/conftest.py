"""These tests use the simulator, or with TINYHYBRID_TEST_CARD=1 a real card."""

import gpus
import pytest

from tinyhybrid._core.plan import forget_plans
from tinyhybrid.cuda._libraries import Libraries

gpu = gpus.gpu


@pytest.fixture
def simulator(gpu):
    """For faults that would crash a card."""
    if gpus.REAL:
        pytest.skip("only the simulator survives this")
    return gpu


@pytest.fixture
def card(gpu):
    if not gpus.REAL:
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
        forget_plans()
        return backend.libraries

    yield restart
    forget_plans()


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
