"""Run notebooks and store their outputs: `python tools/run_notebooks.py [notebook ...]`.

The stored form has each view's static picture and no widget, so it reads well anywhere.
It prints what each notebook cost, and fails if one is over the limits that the course promises.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
MOST_SECONDS, MOST_BYTES = 90, 2e9
_WIDGET = "application/vnd.jupyter.widget-view+json"
# A last cell asks the kernel about itself and its children, such as the C compiler.
_USAGE = """
def _usage():
    import resource, sys
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    unit = 1 if sys.platform == "darwin" else 1024
    print(sum(u.ru_utime + u.ru_stime for u in both), unit * max(u.ru_maxrss for u in both))
_usage()
"""


class Cost(NamedTuple):
    seconds: float  # from starting the kernel to stopping it
    cpu_seconds: float
    peak_bytes: float  # resident, in the largest process


def run(path: Path) -> Cost:
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(_USAGE))
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    client.extra_arguments = ["--log-level=ERROR"]  # or the kernel's notices break up the table
    with tempfile.TemporaryDirectory() as empty:  # so that `%%cython` compiles, as for a student
        environment = {**os.environ, "PYTHONPATH": str(ROOT), "IPYTHONDIR": empty}
        environment["TQDM_DISABLE"] = "1"
        start = time.perf_counter()
        client.execute(cwd=str(path.parent), env=environment)
        seconds = time.perf_counter() - start
    cpu_seconds, peak_bytes = map(float, notebook.cells.pop().outputs[0].text.split())
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if _WIDGET not in each.get("data", {})]
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    partial = path.with_suffix(".partial")
    nbformat.write(notebook, partial)
    partial.replace(path)
    return Cost(seconds, cpu_seconds, peak_bytes)


def main(paths: list[Path]) -> str | None:
    print(f"{'notebook':26}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'file kB':>9}")
    costly = []
    for path in paths:
        cost = run(path)
        sizes = f"{cost.peak_bytes / 1e6:9.0f}{path.stat().st_size / 1e3:9.0f}"
        print(f"{path.name:26}{cost.seconds:8.1f}{cost.cpu_seconds:8.1f}{sizes}", flush=True)
        if cost.seconds > MOST_SECONDS or cost.peak_bytes > MOST_BYTES:
            costly.append(path.name)
    limits = f"{MOST_SECONDS} s or {MOST_BYTES / 1e9:.0f} GB"
    return f"Stored, but over {limits}: {', '.join(costly)}" if costly else None


if __name__ == "__main__":
    sys.exit(
        main(list(map(Path, sys.argv[1:])) or sorted((ROOT / "notebooks").glob("[0-9]*.ipynb")))
    )
