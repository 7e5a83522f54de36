"""The built site on loopback, below a sub-path, and a first-time visitor with no other network."""

import contextlib
import functools
import http.server
import os
import threading

from jupyter_lab import PATIENCE, ROOT, Notebook

SITE, SUB_PATH = ROOT / "dist" / "site", "/someone/course/"


class _Handler(http.server.SimpleHTTPRequestHandler):
    """As plain as a server can be: it compresses nothing, and sets no special header."""

    def translate_path(self, path):
        inside = path.startswith(SUB_PATH)
        return super().translate_path(path[len(SUB_PATH) - 1 :]) if inside else "/absent"

    def copyfile(self, source, output):
        self.server.sent += os.fstat(source.fileno()).st_size
        with contextlib.suppress(ConnectionError):
            super().copyfile(source, output)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def served():
    """The server has the `address` of the site, and counts the bytes `sent`."""
    assert SITE.exists(), "Build it first: python run.py site"
    handler = functools.partial(_Handler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.sent, server.address = 0, f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Visitor(Notebook):
    """Has a new profile, so nothing is cached or stored."""

    def __init__(self, browser, address):
        context = browser.new_context(viewport={"width": 1300, "height": 1000})
        self.page, self.address, self.problems = context.new_page(), address, []
        context.set_default_timeout(PATIENCE * 1000)
        self.page.on("pageerror", lambda error: self.problems.append(error.stack or str(error)))
        own = (address.removesuffix(SUB_PATH) + "/", "blob:", "data:")
        context.route(lambda url: not url.startswith(own), self._refuse)  # workers' requests too

    def go(self, lesson=None):
        self.page.goto(self.address + (f"lab/index.html?path=notebooks/{lesson}" if lesson else ""))
        self.wait_until_ready()

    def wait_until_ready(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        )
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.info")
        self.wait_until_idle()

    def cells(self):
        return self.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")

    def cell_with(self, words):
        cells = enumerate(self.cells())
        return next(i for i, c in cells if c["cell_type"] == "code" and words in c["source"])

    def rewrite(self, index, code):
        self.page.evaluate(
            "([index, code]) => jupyterapp.shell.currentWidget.model.cells.get(index)"
            ".sharedModel.setSource(code)",
            [index, code],
        )

    def drop(self, path):
        """Drag a file from the computer onto the file browser."""
        box = self.page.locator(".jp-DirListing-content").first.bounding_box()
        place = {"x": box["x"] + 50, "y": box["y"] + box["height"] - 30}
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        mouse = self.page.context.new_cdp_session(self.page)
        for kind in ("dragEnter", "dragOver", "drop"):
            mouse.send("Input.dispatchDragEvent", {"type": kind, "data": data, **place})
        self.page.locator(".jp-DirListing-item", has_text=path.name).wait_for()
