"""The doctor's checks. They import late, since any library may be the thing that is broken."""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .. import _VERSION

OK, NOTE, PROBLEM = "ok", "note", "PROBLEM"
_LIBRARIES = ["numpy", "scipy", "pillow", "matplotlib", "cloudpickle", "platformdirs", "tqdm"]
_LIBRARIES += ["requests", "safetensors"]
_FOR_NOTEBOOKS = ["jupyterlab", "ipykernel", "nbclient", "nbformat"]
#: The Python packages behind a view, and the part of each that runs in the browser.
_EXTENSIONS = {
    "anywidget": "anywidget",
    "ipywidgets": "",
    "jupyterlab_widgets": "@jupyter-widgets/jupyterlab-manager",
}


class Finding(NamedTuple):
    status: str
    topic: str
    text: str
    remedy: str = ""


def _reinstall(*packages: str) -> str:
    return f"Run `python -m pip install --force-reinstall {' '.join(packages)}`."


def _describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [""]
    return f"{type(error).__name__}: {lines[0]}"


def _packages(topic: str, names: list[str]) -> Iterator[Finding]:
    working = []
    for name in names:
        try:
            importlib.import_module("PIL.Image" if name == "pillow" else name)
            working.append(f"{name} {importlib.metadata.version(name)}")
        except Exception as error:
            text = f"{name} does not load ({_describe(error)})"
            yield Finding(PROBLEM, topic, text, _reinstall(name))
    if working:
        yield Finding(OK, topic, ", ".join(working))


def _versions() -> Iterator[Finding]:
    yield Finding(OK, "tinyhybrid", f"{_VERSION}, in {Path(__file__).parents[1]}")
    yield Finding(OK, "Python", f"{platform.python_version()}, {sys.executable}")
    yield Finding(OK, "System", platform.platform())
    yield from _packages("Libraries", _LIBRARIES)


def _kernels() -> Iterator[Finding]:
    try:
        from .._cpu import loading, machine
    except ValueError as error:
        if not str(error).startswith("TINYHYBRID_"):
            raise
        yield Finding(PROBLEM, "Kernels", str(error), "Correct that variable, or unset it.")
        return
    from .. import numpy as np

    if (total := float((np.ones((64, 64)) @ np.ones((64, 64))).sum())) != 64**3:
        raise ArithmeticError(f"a product of matrices sums to {total}, not {64**3}")
    try:
        best = machine.LEVELS[loading.import_native().BEST_LEVEL]
    except ImportError as error:
        problem, remedy = loading.diagnose(error)
        if loading.FAILURE_LOG.exists():
            problem += f"\nThe build's messages are in {loading.FAILURE_LOG}"
        yield Finding(PROBLEM, "Kernels", f"NumPy alone, which is slow: {problem}", remedy)
        return
    used = machine.LEVELS[machine.level] if machine.native else "numpy"
    if used == best:
        yield Finding(OK, "Kernels", f"native, with the instruction set {best}")
    else:
        text = f"{used}, though this processor offers the instruction set {best}"
        yield Finding(NOTE, "Kernels", text, "Unset TINYHYBRID_KERNELS for full speed.")
    cores = machine.usable_cores()
    text = f"{machine.threads}, and this process may use {cores} of {os.cpu_count()} cores"
    if machine.threads == cores:
        yield Finding(OK, "Threads", text)
    else:
        yield Finding(NOTE, "Threads", text, "Unset TINYHYBRID_NUM_THREADS for one on each core.")


def _gpu() -> Iterator[Finding]:
    from .._core.errors import DeviceError, Error
    from ..cuda._card import Card
    from ..cuda._platform import driver, is_simulated

    try:
        if is_simulated():  # starting it would compile it
            yield Finding(NOTE, "GPU", "the simulator", "Unset TINYHYBRID_CUDA to use a real card.")
            return
        version = f"{driver().version // 1000}.{driver().version % 1000 // 10}"
        for index in range(driver().device_count or 1):
            name = Card(driver(), index).name
            yield Finding(OK, "GPU", f"gpu({index}) is {name}, with a driver for CUDA {version}")
    except Error as error:
        absent = isinstance(error, DeviceError) and "no NVIDIA driver" in error.message
        remedy = error.hint or "Correct TINYHYBRID_CUDA, or unset it."
        yield Finding(NOTE if absent else PROBLEM, "GPU", error.message, remedy)


def _jupyter() -> Iterator[Finding]:
    yield from _packages("Jupyter", _FOR_NOTEBOOKS)


def _widgets() -> Iterator[Finding]:
    yield from _packages("Widgets", list(_EXTENSIONS))
    from jupyter_core.paths import jupyter_path
    from jupyterlab_server.config import get_page_config

    settings = str(Path(sys.prefix, "share", "jupyter", "lab", "settings"))
    page = get_page_config(jupyter_path("labextensions"), settings)
    found = [each["name"] for each in page["federated_extensions"]]
    for package, name in _EXTENSIONS.items():
        if name in page["disabledExtensions"]:
            remedy = f"Run `jupyter labextension enable {name}`, then restart JupyterLab."
            yield Finding(PROBLEM, "Widgets", f"the extension {name} is disabled", remedy)
        elif name in found:
            yield Finding(OK, "Widgets", f"JupyterLab finds the extension {name}")
        elif name:
            text = f"JupyterLab lacks the extension {name}, so views are only still pictures"
            remedy = f"{_reinstall(package)} Then restart JupyterLab, from this environment."
            yield Finding(PROBLEM, "Widgets", text, remedy)


def _layout() -> Iterator[Finding]:
    from .._core.errors import Error
    from .._files.dot import run_dot

    try:
        run_dot("digraph { a -> b }", "json0")
    except Error as error:
        text = f"{error.message}, so a graph's boxes stand in one column"
        yield Finding(PROBLEM, "Graph layout", text, error.hint)
    else:
        yield Finding(OK, "Graph layout", "Graphviz works")


#: Each check, and the remedy if it cannot finish.
CHECKS: dict[str, tuple[Callable[[], Iterator[Finding]], str]] = {
    "Libraries": (_versions, _reinstall(*_LIBRARIES)),
    "Kernels": (_kernels, "Install tinyhybrid again. TINYHYBRID_KERNELS=numpy does without them."),
    "GPU": (_gpu, "See whether `nvidia-smi` works, and install NVIDIA's driver again if not."),
    "Jupyter": (_jupyter, _reinstall(*_FOR_NOTEBOOKS)),
    "Widgets": (_widgets, _reinstall("jupyterlab", *_EXTENSIONS)),
    "Graph layout": (_layout, _reinstall("graphviz", "pygraphviz")),
}


def main() -> None:
    """Run the check that the first argument names, and write its findings to the second."""
    topic, answer = sys.argv[1:3]
    check, remedy = CHECKS[topic]
    findings = []
    try:
        for finding in check():
            findings.append(finding)
    except Exception as error:
        if isinstance(error, ImportError) or "TINYHYBRID_" in str(error):
            remedy = f"Mend any problem above first. Failing that: {remedy}"
        findings.append(Finding(PROBLEM, topic, f"not checked ({_describe(error)})", remedy))
    Path(answer).write_text(json.dumps(findings), "utf-8")
