import pytest
from jupyter_lab import running_browser
from web_site import Visitor, served


@pytest.fixture(scope="module")
def server():
    with served() as running:
        yield running


@pytest.fixture(scope="module")
def visitor(server):
    with running_browser() as browser:
        yield Visitor(browser, server.address)


@pytest.fixture(autouse=True)
def no_script_fails_and_no_other_host_is_asked(visitor):
    yield
    problems, visitor.problems[:] = list(visitor.problems), []
    assert problems == []
