"""The `tinyhybrid` command, which is also `python -m tinyhybrid`."""

from __future__ import annotations

import argparse
import os
import runpy
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from . import _VERSION
from ._alias import alias_mxnet
from ._course_commands import add_grade, add_lab
from ._doctor import add_doctor


def _add_run(commands: Any) -> None:
    parser = commands.add_parser(
        "run", help="run a script in which `import mxnet` gives tinyhybrid"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module instead")
    parser.add_argument("script", nargs=argparse.PARSER, help="the script, then its arguments")
    parser.set_defaults(action=_run)


def _run(options: argparse.Namespace) -> None:
    sys.argv[:] = options.script
    name = sys.argv[0]
    if not options.is_module and not os.path.exists(name):
        sys.exit(f"tinyhybrid: there is no script or command {name!r}. Try --help.")
    sys.path.insert(
        0, os.getcwd() if options.is_module else os.path.dirname(os.path.realpath(name))
    )
    alias_mxnet()
    if options.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(name, run_name="__main__")


def _add_install_kernel(commands: Any) -> None:
    summary = "add a Jupyter kernel in which `import mxnet` gives tinyhybrid"
    parser = commands.add_parser("install-kernel", help=summary)
    parser.add_argument("--name", default="tinyhybrid", help="what notebook files call the kernel")
    parser.add_argument("--display-name", default="Python (tinyhybrid as mxnet)")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--user", action="store_true", help="for this user (the default)")
    place.add_argument(
        "--sys-prefix",
        dest="prefix",
        action="store_const",
        const=sys.prefix,
        help="for this environment",
    )
    place.add_argument("--prefix", help="under this folder")
    parser.set_defaults(action=_install_kernel)


def _install_kernel(options: argparse.Namespace) -> None:
    from ipykernel.kernelspec import write_kernel_spec
    from jupyter_client.kernelspec import KernelSpecManager

    alias_mxnet()  # says so now if the kernel will hide an installed MXNet
    source = write_kernel_spec(
        overrides={"display_name": options.display_name},
        extra_arguments=[
            "--IPKernelApp.extra_extensions=tinyhybrid",
            "--IPKernelApp.reraise_ipython_extension_failures=True",
        ],
    )
    try:
        place = KernelSpecManager().install_kernel_spec(
            source, options.name, user=not options.prefix, prefix=options.prefix
        )
    except (OSError, ValueError) as error:
        sys.exit(f"tinyhybrid: cannot install the kernel: {error}")
    finally:
        shutil.rmtree(os.path.dirname(source))
    print(f"Installed in {place}. In Jupyter, choose the kernel {options.display_name!r}.")


#: Each adds a subcommand, whose `action` is called with the options and returns the exit status.
_COMMANDS = [_add_run, add_lab, add_grade, add_doctor, _add_install_kernel]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tinyhybrid", epilog="`run` may be left out: tinyhybrid train.py --epochs 3"
    )
    parser.add_argument("--version", action="version", version=_VERSION)
    commands = parser.add_subparsers(required=True, metavar="command")
    for add in _COMMANDS:
        add(commands)
    parser.set_defaults(commands=list(commands.choices))
    return parser


def main(arguments: Sequence[str] | None = None) -> int | None:
    parser = _parser()
    words = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if words[0] not in (*parser.get_default("commands"), "-h", "--help", "--version"):
        words.insert(0, "run")
    options = parser.parse_args(words)
    return options.action(options)


if __name__ == "__main__":
    sys.exit(main())
