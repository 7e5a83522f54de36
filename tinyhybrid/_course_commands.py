"""The subcommands `lab` and `grade`.

They import late, so that a script under `tinyhybrid run` can set things up before NumPy loads.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import sys
from pathlib import Path
from typing import Any


def add_lab(commands: Any) -> None:
    parser = commands.add_parser("lab", help="copy the course to a folder, and open JupyterLab")
    parser.add_argument("folder", nargs="?", default="tinyhybrid-course", help="%(default)s")
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.add_argument(
        "--jupyter",
        nargs=argparse.REMAINDER,
        default=[],
        help="all that follows goes to JupyterLab, such as --no-browser",
    )
    parser.set_defaults(action=_lab)


def _lab(options: argparse.Namespace) -> None:
    from ._core.errors import Error
    from .course._lab import INDEX, copy_course, open_lab

    folder = Path(options.folder).expanduser()
    if options.copy_only and options.jupyter:
        sys.exit("tinyhybrid: --copy-only starts no JupyterLab, so leave out --jupyter.")
    try:
        added = copy_course(folder)
    except (OSError, Error) as error:
        sys.exit(f"tinyhybrid: cannot copy the course to {options.folder!r}: {error}")
    print(f"Notebooks added to {folder}: {len(added)}. Files already there were kept as they are.")
    print(f"Start with {INDEX}.", flush=True)
    if not options.copy_only:
        open_lab(folder, options.jupyter)


def add_grade(commands: Any) -> None:
    parser = commands.add_parser(
        "grade",
        help="run a folder of notebooks, and give their exercises' results as CSV",
        epilog="The notebooks run as you, with your access to files and to the network.",
    )
    parser.add_argument("folder", type=Path, help="the submissions; subfolders are included")
    parser.add_argument("-o", "--output", type=Path, help="a file to write, in place of printing")
    parser.add_argument(
        "--timeout", type=float, default=300, help="seconds for each notebook (default: 300)"
    )
    parser.set_defaults(action=_grade)


def _grade(options: argparse.Namespace) -> None:
    from ._core.errors import Error
    from ._files.atomic import atomic_write
    from .course._grade import find_notebooks, grade, table

    folder, output = options.folder, options.output
    if not 0 < options.timeout < math.inf:
        sys.exit(f"tinyhybrid: --timeout must be a number above 0, not {options.timeout:g}.")
    if not folder.is_dir():
        sys.exit(f"tinyhybrid: {str(folder)!r} is not a folder.")
    if not (paths := find_notebooks(folder)):
        sys.exit(f"tinyhybrid: there are no notebooks in {str(folder)!r}.")
    if output and (output.is_dir() or output.suffix == ".ipynb"):
        sys.exit(f"tinyhybrid: --output should name a CSV file, not {str(output)!r}.")
    try:
        # Opened first, so that a wrong path shows before the long part.
        with atomic_write(output) if output else contextlib.nullcontext() as file:
            submissions = []
            for number, path in enumerate(paths, 1):
                name = path.relative_to(folder).as_posix()
                print(f"{number} of {len(paths)}: {name!r}", file=sys.stderr, flush=True)
                submissions.append(grade(path, name, options.timeout))
            if file is None:
                print(table(submissions).replace("\r\n", "\n"), end="")
            else:
                file.write(table(submissions).encode("utf-8-sig"))  # so that Excel reads UTF-8
    except (OSError, Error) as error:
        sys.exit(f"tinyhybrid: cannot write the results: {error}")
