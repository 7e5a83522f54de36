"""Run many more random programs than the test suite does, and list those that fail.

    python tools/run_random_programs.py --count 100000 [--first 0]
    python tools/run_random_programs.py --count 3000 --torch    # needs PyTorch
    python tools/run_random_programs.py --count 100000 --stateful    # Python's state changes

A program is made from its number, so a long run can be taken in parts. Each failure is
cut down to the lines that matter, and printed as a `Program(...)` for
`tests/generated/test_programs.py`.
"""

from __future__ import annotations

import argparse
import gc
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import five_ways
import stateful_programs
from random_programs import numbered


def failure(check: Callable[[Any], None], program: Any) -> str:
    try:
        check(program)
    except Exception as error:
        cause = error.__cause__ or error.__context__
        text = " ".join(str(error).replace(str(program), "").split())
        return f"{text[:400]} {type(cause).__name__ + ': ' + str(cause)[:300] if cause else ''}"
    return ""


def shrunk(check: Callable[[Any], None], program: Any) -> Any:
    for field in ("outputs", "lines"):
        for position in reversed(range(len(getattr(program, field)))):
            items = getattr(program, field)
            smaller = program._replace(**{field: items[:position] + items[position + 1 :]})
            try:
                if smaller.outputs and five_ways.eager_results(smaller) and failure(check, smaller):
                    program = smaller
            except (NameError, KeyError, AssertionError):  # a later line needed that one
                pass
    return program


def run_stateful(numbers: range) -> int:
    failed = 0
    for number in numbers:
        program = stateful_programs.numbered(number)
        if report := failure(stateful_programs.check, program):
            failed += 1
            print(f"FAILED {number}: {program}\n    {report}", flush=True)
    calls = ", ".join(f"{count:,} {way}" for way, count in stateful_programs.tally.items())
    print(f"{len(numbers)} programs, {failed} failed. Their calls: {calls}")
    return bool(failed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first program")
    parser.add_argument("--torch", action="store_true", help="compare with PyTorch instead")
    parser.add_argument("--stateful", action="store_true", help="read and write Python's state")
    options = parser.parse_args()
    gc.set_threshold(20_000)
    if options.stateful:
        return run_stateful(range(options.first, options.first + options.count))
    failed = 0
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None  # an export waits for the disk
    with tempfile.TemporaryDirectory(dir=in_memory) as folder:
        check: Any = partial(five_ways.check, folder=Path(folder))
        if options.torch:
            import against_torch

            check = against_torch.check
        for number in range(options.first, options.first + options.count):
            try:
                program = numbered(number, only_floats=options.torch)
            except AssertionError as error:
                failed += 1
                print(f"FAILED {number}: {error}\n    {error.__cause__!r}", flush=True)
                continue
            if first_report := failure(check, program):
                failed += 1
                program = shrunk(check, program)
                report = failure(check, program) or f"only the first time: {first_report}"
                print(f"FAILED {number}: {program}\n    {report}", flush=True)
            if sys.stdout.isatty():
                print(f"{number - options.first + 1:,} programs", end="\r", flush=True)
    for kind, count in sorted(five_ways.tally.items()):
        print(f"{count:9,} {kind}")
    print(f"{options.count} programs, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
