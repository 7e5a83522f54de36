"""Attempts at the exercises, which the files in `course/answers` list, a lesson to a file.

right("arrays.standardise", lambda x: ..., another, a_third)
wrong("arrays.standardise", "a phrase of the hint", lambda x: ...)
"""

import functools
import runpy
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path
from unittest import mock

from tinyhybrid.gluon import nn

RIGHT, WRONG = defaultdict(list), defaultdict(list)
ON_A_GPU = set()  # the exercises whose checks need one


class Made:
    """An attempt that is made afresh for its test, such as a network."""

    def __init__(self, make, *arguments, **keywords):
        self.make = lambda: make(*arguments, **keywords)


class Compiled(Made):
    """A function in Cython. All of them share one module, which is compiled when first needed."""

    sources = []  # noqa: RUF012

    def __init__(self, parameters, body):
        name, body = f"attempt_{len(self.sources)}", textwrap.indent(textwrap.dedent(body), " ")
        self.sources.append(f"def {name}({parameters}):\n{body}")
        self.make = lambda: getattr(_compiled_attempts(), name)


@functools.cache
def _compiled_attempts():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        lines = ["# distutils: extra_compile_args=-O0 -g0", "import numpy", *Compiled.sources]
        Path(folder, "compiled_attempts.pyx").write_text("\n".join(lines))
        command = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "compiled_attempts.pyx"]
        subprocess.run(command, cwd=folder, check=True)
        with mock.patch.object(sys, "path", [folder, *sys.path]):
            return __import__("compiled_attempts")


class Several:
    """The arguments of a check that takes more than one."""

    def __init__(self, *arguments):
        self.arguments = arguments


def right(name, *attempts):
    RIGHT[name] += attempts


def wrong(name, phrase, *attempts):
    """The hint for each of these must contain `phrase`, and be true of that very mistake."""
    WRONG[name] += [(phrase, attempt) for attempt in attempts]


def arguments_of(attempt):
    attempt = attempt.make() if isinstance(attempt, Made) else attempt
    return attempt.arguments if isinstance(attempt, Several) else (attempt,)


def load():
    for path in sorted(Path(__file__).parent.glob("course/answers/*.py")):
        runpy.run_path(str(path))


def chain(*layers, init="xavier"):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize(init)
    return net
