"""Run many more random programs than the test suite does, and list those that fail.

    python tools/run_random_programs.py --count 100000 [--seconds 3600] [--seed 1]
    python tools/run_random_programs.py --count 3000 --torch    # needs PyTorch

Each failure is cut down to the lines that matter, and printed as a `Program(...)` for
`tests/generated/test_programs.py`.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import hypothesis

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import five_ways
from random_programs import programs

_BATCH = 50


def failure(check: Callable[[Any], None], program: Any) -> str:
    try:
        check(program)
    except AssertionError as error:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--torch", action="store_true", help="compare with PyTorch instead")
    options = parser.parse_args()
    deadline, failed = time.monotonic() + options.seconds, []
    seen: set[str] = set()

    def attempt(program: Any) -> None:
        if repr(program) in seen or len(seen) >= options.count or time.monotonic() > deadline:
            return
        seen.add(repr(program))
        if failure(check, program):
            failed.append(shrunk(check, program))
            print(f"{failed[-1]}\n    {failure(check, failed[-1])}", flush=True)

    settings = hypothesis.settings(
        max_examples=_BATCH,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    with tempfile.TemporaryDirectory() as folder:
        check: Any = partial(five_ways.check, folder=Path(folder))
        if options.torch:
            import against_torch

            check = against_torch.check
        strategy = programs(only_floats=options.torch)
        while len(seen) < options.count and time.monotonic() < deadline:
            seed = hypothesis.seed(f"{options.seed} {len(seen)}")
            seed(settings(hypothesis.given(strategy)(attempt)))()
            print(f"{len(seen):,} different programs, {len(failed)} failed", end="\r", flush=True)
    print()
    for kind, count in sorted(five_ways.tally.items()):
        print(f"{count:9,} {kind}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
