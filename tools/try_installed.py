"""Use the tinyhybrid that is installed for this Python as a student would, in an empty folder.

    python tools/try_installed.py [--without-kernels]

It runs `tinyhybrid doctor`, fetches the page of `tinyhybrid lab`, and runs the tour that the
command copied. The PATH has only this environment, so there is no compiler, `dot` or Node.
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.request
from importlib.metadata import version
from pathlib import Path

import nbformat
from nbclient import NotebookClient

SCRIPTS = sysconfig.get_path("scripts")
COMMAND = str(Path(SCRIPTS, "tinyhybrid"))
NOTICE = "on NumPy alone"
PATIENCE = 600  # seconds
_WIDGET = "application/vnd.jupyter.widget-view+json"


def require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {message}")


def try_doctor(has_kernels: bool) -> None:
    said = subprocess.run([COMMAND, "doctor"], capture_output=True, text=True).stdout
    problems = [line.split()[1] for line in said.splitlines() if line.startswith("PROBLEM")]
    require(problems == ([] if has_kernels else ["Kernels"]), f"the doctor says:\n{said}")
    require(sysconfig.get_path("purelib") in said, f"this is not the installed copy:\n{said}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def try_lab(folder: Path) -> None:
    token, log = secrets.token_hex(16), folder / "lab.log"
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            [COMMAND, "lab", "course", "--jupyter", *options],
            env={**os.environ, "JUPYTER_TOKEN": token},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while b"to stop this server" not in log.read_bytes():
            alive = server.poll() is None and time.monotonic() < deadline
            require(alive, f"JupyterLab did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.2)
        (record,) = (folder / "runtime").glob("jpserver-*.json")
        port = json.loads(record.read_bytes())["port"]
        while not is_listening(port):  # the server announces itself a little before
            require(server.poll() is None and time.monotonic() < deadline, "no server listens")
            time.sleep(0.2)
        address = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def fetch(path: str, data: bytes | None = None) -> str:
            request = urllib.request.Request(
                address + path, data, {"Authorization": f"token {token}"}
            )
            with direct.open(request, timeout=PATIENCE) as answer:
                return answer.read().decode()

        page = fetch("/lab/tree/index.ipynb")
        for needed in ("JupyterLab", '"anywidget"', "@jupyter-widgets/jupyterlab-manager"):
            require(needed in page, f"JupyterLab's page lacks {needed}")
        require("LeNet" in fetch("/api/contents/00-tour.ipynb"), "the tour is not served")
        fetch("/api/shutdown", b"")
        server.wait(PATIENCE)
    finally:
        server.kill()


def try_tour(folder: Path, has_kernels: bool) -> None:
    notebook = nbformat.read(folder / "course" / "00-tour.ipynb", as_version=4)
    client = NotebookClient(notebook, timeout=PATIENCE, extra_arguments=["--log-level=ERROR"])
    client.execute(cwd=str(folder / "course"))
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    require(any(_WIDGET in each.get("data", {}) for each in outputs), "the tour shows no widget")
    complaints = "".join(each.text for each in outputs if each.get("name") == "stderr")
    notices = 0 if has_kernels else 1
    counts = complaints.count(NOTICE), complaints.count("Warning: ")
    require(counts == (notices, notices), f"the tour's warnings are:\n{complaints}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-kernels", action="store_true", help="expect NumPy alone")
    has_kernels = not parser.parse_args().without_kernels
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        os.chdir(folder)
        for variable in ("PYTHONPATH", "TINYHYBRID_KERNELS"):
            os.environ.pop(variable, None)
        for kind in ("config", "data", "runtime"):
            os.environ[f"JUPYTER_{kind.upper()}_DIR"] = str(folder / kind)
        os.environ.update(PATH=SCRIPTS, IPYTHONDIR=str(folder / "ipython"))
        try_doctor(has_kernels)
        try_lab(folder)
        try_tour(folder, has_kernels)
        os.chdir(folder.parent)
    print(f"doctor, lab and tour work on Python {sys.version.split()[0]}, NumPy {version('numpy')}")


if __name__ == "__main__":
    main()
