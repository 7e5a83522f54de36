"""`tinyhybrid doctor`: what works in this installation, and what to do about the rest.

Each check runs in a process of its own, so the doctor outlives a library that is missing, that
crashes or that hangs.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from .checks import CHECKS, PROBLEM, Finding

_PATIENCE, _GPU_PATIENCE = 60, 15  # seconds: a first import can be slow, and a driver can hang
_CHILD = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__}.checks import main; main()"


def add_doctor(commands: Any) -> None:
    parser = commands.add_parser(
        "doctor",
        help="check the installation, and say what to do about each problem",
        epilog="The exit status is 1 if there is a problem. Having no GPU is not one.",
    )
    parser.set_defaults(action=_doctor)


def _doctor(options: argparse.Namespace) -> int:
    problems = 0
    for finding in _examine():
        encoding = sys.stdout.encoding or "utf-8"  # which may lack the letters of a path
        print(_lines(finding).encode(encoding, "replace").decode(encoding), flush=True)
        problems += finding.status == PROBLEM
    print(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    return int(problems > 0)


def _lines(finding: Finding) -> str:
    front = f"{finding.status:9}{finding.topic:14}"
    lines = [*finding.text.splitlines(), *[f"-> {line}" for line in finding.remedy.splitlines()]]
    return front + textwrap.indent("\n".join(lines), " " * len(front)).lstrip()


def _examine() -> Iterator[Finding]:
    path = [*sys.path, str(Path(__file__).parents[2])]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        children = {}
        for topic in CHECKS:
            command = [sys.executable, "-c", _CHILD, topic, str(Path(folder, topic)), *path]
            children[topic] = subprocess.Popen(command, stdout=DEVNULL, stderr=DEVNULL)
        start = time.monotonic()
        try:
            for topic, child in children.items():
                yield from _findings(topic, child, Path(folder, topic), start)
        finally:
            for child in children.values():
                child.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):  # stuck inside a driver
                    child.wait(1)


def _findings(topic: str, child: Any, answer: Path, start: float) -> list[Finding]:
    patience = _GPU_PATIENCE if topic == "GPU" else _PATIENCE
    try:
        status = child.wait(max(start + patience - time.monotonic(), 0))
        return [Finding(*each) for each in json.loads(answer.read_bytes())]
    except subprocess.TimeoutExpired:
        text = f"the check gave no answer in {patience} seconds. If the computer is busy, try again"
    except (OSError, ValueError):
        text = f"the check crashed Python, with status {status}"
    return [Finding(PROBLEM, topic, text, CHECKS[topic][1])]
