"""Count the lines of source in each part, and rewrite the README's table of them.

python tools/count_lines.py
"""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = ".py .pyx .pxd .pxi .c .h .cpp .hpp .cu .cuh .js .css".split()  # noqa: SIM905
ENGINE = "**The engine**"
#: Each part's files and folders in the package. The first part to name a file has it.
PARTS = {
    "- tensors, operators, autodiff, tracing and the compiler (`_core`)": "_core",
    "- choosing a CPU kernel (`_cpu`)": "_cpu",
    "- C kernels, threads and replay (`_cython`)": "_cython",
    "CUDA, and its simulator": "cuda rtc.py",
    "The views, with their JavaScript": "widgets ../widgets",
    "The course's checks and grading": "course _course_commands.py",
    "PyTorch and ONNX": "_foreign onnx.py",
    "Files, MPI, the browser and the doctor": "_files _parallel _host _doctor",
    "MXNet's interface: operators, arrays, Gluon, optimisers, models and the rest": ".",
}
TABLE = re.compile(r"(?<=\| Part \| Lines of source \|\n\|---\|---:\|\n)(?:\|.*\n)*")


def counts() -> dict[str, int]:
    """The lines of the engine, and then of each part."""
    owners: dict[Path, str] = {}
    for part, names in PARTS.items():
        for name in names.split():
            top = (ROOT / "tinyhybrid" / name).resolve(strict=True)
            for path in [top, *top.rglob("*")]:
                owners.setdefault(path, part)
    lines = Counter[str]()
    for path, part in owners.items():
        if path.suffix in SUFFIXES:
            lines[part] += path.read_bytes().count(b"\n")
    return {ENGINE: sum(count for part, count in lines.items() if part[0] == "-"), **lines}


if __name__ == "__main__":
    rows = "".join(f"| {part} | {round(count, -2):,} |\n" for part, count in counts().items())
    readme = ROOT / "README.md"
    readme.write_text(TABLE.sub(rows, readme.read_text("utf-8")), "utf-8")
    print(rows, end="")
