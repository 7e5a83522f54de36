import importlib.util
import os

import pytest
from jupyter_lab import find_chromium, running_lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """One JupyterLab server and one browser for all the tests."""
    if not (find_chromium() and importlib.util.find_spec("playwright")):
        required = os.environ.get("TINYHYBRID_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("needs Playwright, and chromium on the PATH")
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running
