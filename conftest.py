"""What can run on this machine, and how notebooks are compared: by their text, not pictures."""

import importlib.util
import os
import shutil
import sys
from unittest import mock

import pytest

from tinyhybrid._cpu import machine

_PICTURES = ("text/html", "image/svg+xml", "application/vnd.jupyter.widget-view+json")
_KERNEL_LESSONS = ("13-kernels", "20-build-kernels")
_SIMULATED = sys.platform == "linux" and os.environ.get("TINYHYBRID_TEST_CARD") != "1"


def pytest_ignore_collect(collection_path):
    if collection_path.name == "pytorch-bugs.ipynb":
        return not all(map(importlib.util.find_spec, ("torch", "onnx", "onnxruntime"))) or None


def pytest_configure():
    if not machine.native:
        os.environ["TINYHYBRID_KERNELS"] = "numpy"  # so that child processes give no notice


def pytest_collection_modifyitems(items):
    """Skip what this machine lacks the means for, unless the native build is demanded."""
    if os.environ.get("TINYHYBRID_REQUIRE_NATIVE") == "1":
        return
    has_compiler = shutil.which("cc") and shutil.which("c++")
    for item in items:
        if not machine.native and item.get_closest_marker("native"):
            item.add_marker(pytest.mark.skip("needs the native kernels: see `tinyhybrid doctor`"))
        needs_compiler = item.get_closest_marker("compiler") or item.path.stem in _KERNEL_LESSONS
        if needs_compiler and not has_compiler:
            item.add_marker(pytest.mark.skip("needs a C and a C++ compiler"))


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += _PICTURES
        # nbval keeps no history, so its kernel calls every cell "cell 1".
        collector.sanitize_patterns[r"cell \d+, line"] = "cell, line"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """A notebook's kernel starts here. It may use weights that it has, but never downloads any."""
    if item.path.suffix != ".ipynb":
        return (yield)
    settings = {"HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}  # a bar depends on the speed
    if item.path.stem in _KERNEL_LESSONS and _SIMULATED:
        settings["TINYHYBRID_CUDA"] = "simulator"  # even beside a card, as in tests/cuda
    if not _SIMULATED and "simulator-output" in item.cell.metadata.get("tags", ()):
        item.options["check"] = False  # it still runs, and says what it ran on instead
    if "varying-output" in item.cell.metadata.get("tags", ()):  # by the model at hand, or rounding
        item.options["check"] = False  # it still runs, and its asserts check what the text claims
    with mock.patch.dict(os.environ, settings):
        return (yield)
