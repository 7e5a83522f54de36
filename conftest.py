"""How notebooks are compared: by their text, since pictures depend on the machine."""

import os
from unittest import mock

import pytest

_PICTURES = ("text/html", "image/svg+xml", "application/vnd.jupyter.widget-view+json")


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
    with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        return (yield)
