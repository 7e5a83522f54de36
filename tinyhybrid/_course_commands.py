"""The subcommands `lab` and `grade`.

They import late, so that a script under `tinyhybrid run` can set things up before NumPy loads.
"""

from __future__ import annotations

import argparse
import math
import os
import sys
from pathlib import Path
from typing import Any


def add_lab(commands: Any) -> None:
    parser = commands.add_parser("lab", help="copy the course to a folder, and open JupyterLab")
    parser.add_argument(
        "folder", nargs="?", help="default: tinyhybrid-course, or the copy that you are in"
    )
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    parser.add_argument(
        "--jupyter",
        nargs=argparse.REMAINDER,
        default=[],
        help="all that follows goes to JupyterLab, such as --no-browser",
    )
    parser.set_defaults(action=_lab)


def _lab(options: argparse.Namespace) -> None:
    from .course._lab import USUAL_FOLDER, choose_folder, copy_course, open_lab

    if options.copy_only and options.jupyter:
        sys.exit("tinyhybrid: --copy-only starts no JupyterLab, so leave out --jupyter.")
    try:
        folder = choose_folder(options.folder)
        added, index = copy_course(folder)
    except (OSError, ValueError) as error:
        wanted = options.folder or USUAL_FOLDER
        sys.exit(f"tinyhybrid: cannot copy the course to {wanted!r}: {error}")
    print(f"Lessons added to {folder}: {len(added)}. Files already there were kept as they are.")
    print("For a fresh or newer copy of a lesson, rename yours and run this again.")
    print(f"Start with {index}, which lists every lesson.", flush=True)
    if not options.copy_only:
        open_lab(folder, index, options.jupyter)


def add_grade(commands: Any) -> None:
    parser = commands.add_parser(
        "grade",
        help="run a folder of notebooks, and give their exercises' results as CSV",
        epilog="The notebooks run as you, with your access to files and to the network.",
    )
    parser.add_argument("folder", type=_path, help="the submissions; subfolders are included")
    parser.add_argument("-o", "--output", type=_path, help="a file to write, in place of printing")
    parser.add_argument(
        "--timeout", type=float, default=300, help="seconds for each notebook (default: 300)"
    )
    parser.add_argument(
        "--memory", type=float, default=2, help="gigabytes for each notebook (default: 2)"
    )
    parser.add_argument(
        "--exercises",
        type=_path,
        action="append",
        default=[],
        metavar="FILE.py",
        help="a file of your own exercises; give the option once for each file",
    )
    parser.set_defaults(action=_grade)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _grade(options: argparse.Namespace) -> None:
    for name in ("timeout", "memory"):
        if not 0 < (value := getattr(options, name)) < math.inf:
            sys.exit(f"tinyhybrid: --{name} must be a number above 0, not {value:g}.")
    try:
        from .course._grade_folder import grade_folder

        limits = options.timeout, options.memory
        grade_folder(options.folder, options.output, *limits, options.exercises)
    except (OSError, ValueError) as error:
        sys.exit(f"tinyhybrid: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # as a shell reports Ctrl-C
