"""Real JupyterLab in Chromium, for the browser tests and for the pictures in the docs.

with running_lab(folder) as lab, lab.open(["import tinyhybrid", "w.graph(net, x)"]) as notebook:
    notebook.run(0)
    view = notebook.view(1)  # runs the cell, and waits until its view has been drawn
"""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import nbformat

ROOT = Path(__file__).parent.parent
PATIENCE = int(os.environ.get("TINYHYBRID_BROWSER_PATIENCE", "180"))  # seconds, for a busy machine
#: A Python with a tinyhybrid of its own, which runs the server and the notebooks.
_INSTALLED = os.environ.get("TINYHYBRID_BROWSER_PYTHON")
_PYTHON = _INSTALLED or sys.executable
_FLAGS = "background-networking component-update sync quic gpu"
_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false"},
}
_PANEL = "window.jupyterapp?.shell.currentWidget"
_KERNEL = f"{_PANEL}?.sessionContext?.session?.kernel"


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def running_lab(folder):
    """A server and a browser."""
    with running_server(folder) as server, running_browser() as browser:
        yield Lab(browser, *server)


@contextlib.contextmanager
def running_server(folder):
    """On this machine alone, with its notebooks and all its settings in `folder`."""
    folder, token = Path(folder), secrets.token_hex(16)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            _command(port, token), cwd=folder, env=_environment(folder), stdout=log, stderr=log
        )
    try:
        address = f"http://127.0.0.1:{port}"
        _wait_for(server, f"{address}/api/status?token={token}", folder / "server.log")
        yield address, token, folder
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()


@contextlib.contextmanager
def running_browser():
    """Meanwhile Playwright's event loop counts as running, so `asyncio.run` cannot be used."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in _FLAGS.split()] + ["--no-first-run"]
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()


def _command(port, token):
    return [
        *[_PYTHON, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", f"--port={port}"],
        f"--IdentityProvider.token={token}",
        "--ServerApp.port_retries=0",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *["--allow-root"] * (getattr(os, "geteuid", lambda: 1)() == 0),
    ]


def _environment(folder):
    kinds = ["JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME"]
    kinds += ["JUPYTERLAB_SETTINGS", "JUPYTERLAB_WORKSPACES"]
    own = {f"{kind}_DIR": str(folder / f".{kind.lower()}") for kind in kinds}
    for name, settings in _SETTINGS.items():
        path = Path(own["JUPYTERLAB_SETTINGS_DIR"], f"@jupyterlab/{name}.jupyterlab-settings")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    return {
        **os.environ,
        **own,
        "IPYTHONDIR": str(folder / ".ipython"),
        "PATH": str(Path(_PYTHON).parent),  # so no `dot` and no Node
        "PYTHONPATH": os.pathsep.join([str(ROOT)] * (not _INSTALLED) + [str(ROOT / "tests")]),
    }


def _wait_for(server, url, log):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), opener.open(url, timeout=5):
            return
        time.sleep(0.3)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


class Lab:
    def __init__(self, browser, address, token, folder):
        self.browser, self.address, self.token, self.folder = browser, address, token, folder

    @contextlib.contextmanager
    def open(self, source, width=1200, scale=1):
        """A copy of a notebook file, or a new notebook with these cells, with an idle kernel."""
        name = secrets.token_hex(4)
        if isinstance(source, Path):
            shutil.copy(source, self.folder / f"{name}.ipynb")
        else:
            content = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, source)))
            content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(content, self.folder / f"{name}.ipynb")
        size = {"width": width, "height": 1000}
        page = self.browser.new_page(viewport=size, device_scale_factor=scale)
        notebook = Notebook(page, self.address, self.folder / f"{name}.ipynb")
        try:
            page.goto(f"{self.address}/doc/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
            notebook.wait_until_idle()
            page.evaluate("jupyterapp.shell.collapseLeft()")
            yield notebook
            page.evaluate(f"{_PANEL}.sessionContext.shutdown()")
        finally:
            page.close()


class Notebook:
    """`problems` collects script errors, and attempts to reach anything but the server."""

    def __init__(self, page, address, path):
        self.page, self.path, self.problems = page, path, []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self.problems.append(error.stack or str(error)))
        page.route(lambda url: not url.startswith((address, "blob:", "data:")), self._refuse)

    def _refuse(self, route):
        self.problems.append(f"requested {route.request.url}")
        route.abort()

    def wait_until_idle(self):
        ready = f"{_KERNEL}?.status === 'idle' && {_KERNEL}.connectionStatus === 'connected'"
        self.page.wait_for_function(ready)

    def command(self, name, wait=True, **arguments):
        call = "jupyterapp.commands.execute(name, given)"
        body = f"{{ {'await' * wait} {call}; }}"
        self.page.evaluate(f"async ([name, given]) => {body}", [name, arguments])

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def run(self, index, wait=True):
        """Run a cell, and return its element. It must not raise."""
        self.page.evaluate(f"({_PANEL}).content.activeCellIndex = {index}")
        self.command("notebook:run-cell", wait)
        outputs = self.page.evaluate(f"{_PANEL}.content.widgets[{index}].model.outputs?.toJSON()")
        errors = [each for each in outputs or [] if each["output_type"] == "error"]
        assert not errors, "\n".join(errors[0]["traceback"])
        return self.cell(index)

    def add(self, code, wait=True):
        """Run `code` in a new last cell, and return that cell's element."""
        index = self.page.evaluate(
            f"""source => {{
                const model = {_PANEL}.content.model.sharedModel;
                model.addCell({{ cell_type: "code", source }});
                return model.cells.length - 1;
            }}""",
            code,
        )
        return self.run(index, wait)

    def view(self, cell):
        """Run a cell, given by its number or its code, and return its view once it is drawn."""
        element = self.run(cell) if isinstance(cell, int) else self.add(cell)
        return settled(element.locator(".th-view").first)

    def printed(self, expression):
        """What Python says to an expression."""
        self.add(f"print({expression})")
        # From the model, since JupyterLab puts the text on the page some frames later.
        outputs = self.page.evaluate(f"{_PANEL}.content.widgets.at(-1).model.outputs.toJSON()")
        return "".join("".join(each["text"]) for each in outputs).strip()

    def restart_kernel(self):
        self.page.evaluate(f"{_PANEL}.sessionContext.restartKernel()")
        self.wait_until_idle()

    def reopen(self):
        """Save it, and open it with a new kernel, as on another day."""
        self.command("docmanager:save")
        self.restart_kernel()
        self.page.reload()
        self.wait_until_idle()

    def set_theme(self, name):
        """ "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_function(f"document.body.dataset.jpThemeName === 'JupyterLab {name}'")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


def settled(view):
    """Wait until a view has drawn all that it asked the kernel for, without meeting a bug."""
    view.and_(view.page.locator("[data-done]")).wait_for()
    bugs = view.locator(".th-bug").all_text_contents()
    assert not bugs, bugs[0]
    return view


def shows(element, words):
    """Wait until an element has these words, and return all its text."""
    element.filter(has_text=words).first.wait_for()
    return element.first.inner_text()
