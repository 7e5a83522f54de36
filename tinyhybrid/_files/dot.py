"""Running Graphviz: the copy that pygraphviz brings, or else the system's `dot`."""

from __future__ import annotations

import shutil
import subprocess

from .._core.errors import Error
from .._host import IN_BROWSER

_SYSTEM_LIBRARIES = "libx11-6 libxext6 libxrender1 libglib2.0-0 libexpat1"


def run_dot(source: str, format: str) -> str:
    if IN_BROWSER:
        from .._host.browser import libraries

        return libraries.run_dot(source, format)
    try:
        import pygraphviz

        return pygraphviz.AGraph(string=source).draw(format=format, prog="dot").decode()
    except (ImportError, OSError, ValueError) as error:
        if (program := shutil.which("dot")) is None:
            raise Error(f"Graphviz does not run ({error})", hint=_remedy(error)) from None
    command = [program, f"-T{format}"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise Error(f"Graphviz's `dot` failed ({done.stderr.strip()})")
    return done.stdout


def _remedy(error: Exception) -> str:
    remedy = "Run `python -m pip install --force-reinstall pygraphviz`."
    if "cannot open shared object file" in str(error):  # as in a slim container
        remedy = (
            "pygraphviz needs some of the system's libraries. "
            f"On Debian or Ubuntu, run `sudo apt install {_SYSTEM_LIBRARIES}`."
        )
    return f"{remedy} Or install Graphviz, with `dot` on the PATH."
