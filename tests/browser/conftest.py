import importlib.util
import os

import pytest
from jupyter_lab import Lab, find_chromium, running_browser, running_server


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    if not (find_chromium() and importlib.util.find_spec("playwright")):
        required = os.environ.get("TINYHYBRID_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("needs Playwright, and chromium on the PATH")
    with running_server(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def lab(lab_server):
    """A browser lasts only for its file's tests, since it occupies the thread's event loop."""
    with running_browser() as browser:
        yield Lab(browser, *lab_server)
