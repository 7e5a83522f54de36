"""Export every operator's samples, and random programs, and run the files in real MXNet 1.9.1.

    MXNET_PYTHON=... python tools/compare_exports.py [--only REGEX] [--variants float32 int32]
    MXNET_PYTHON=... python tools/compare_exports.py --programs 1000

With --record, it only writes the table of dtypes with which MXNet's operators go wrong.

An export should be equal or refused. The others are listed.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
import exports_in_mxnet as exports

from tinyhybrid._mxnet.symbol_format import portable as symbol_portable


def record(folder: Path) -> None:
    """Failures with float16 are left out: a CPU lacks most of those kernels, but a GPU has them."""
    symbol_portable.faulty_dtypes().clear()
    cases = {case[0]: case for case in exports.operator_cases()}
    variants = [variant for variant in exports.VARIANTS if variant != "ties"]
    verdicts = exports.compare(cases.values(), variants, folder)
    table: dict[str, set[str]] = {}
    for (name, variant), verdict in verdicts.items():
        is_wrong = verdict.startswith("differs" if variant == "float16" else ("differs", "fails"))
        if is_wrong or verdict.startswith("breaks"):
            print(f"{name} | {variant} | {verdict}")
        if is_wrong and verdicts.get((name, "float32")) == "equal":
            dtypes = [x.dtype for x in exports.varied_inputs(variant, *cases[name][3:])]
            operator = exports.OPERATORS[name.partition("/")[0]].name
            has_ties = operator in ("argsort", "topk") and variant != "bool"
            if not (has_ties or operator.endswith(("_scalar", "arange_like"))):  # which have rules
                table.setdefault(operator, set()).add(symbol_portable.signature(dtypes))
    lines = [
        "# The dtypes of inputs with which an operator of MXNet 1.9.1 fails, or differs from ours.",
        "# Written by tools/compare_exports.py --record.",
        *[" ".join([name, *sorted(table[name])]) for name in sorted(table)],
    ]
    Path(symbol_portable.__file__).with_name("mxnet_dtypes.txt").write_text("\n".join(lines) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of cases")
    parser.add_argument("--variants", nargs="+", default=list(exports.VARIANTS))
    parser.add_argument("--programs", type=int, default=0)
    parser.add_argument("--refused", action="store_true", help="list what is refused, too")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    if options.programs:
        cases = list(exports.program_cases(range(1, 2 * options.programs, 2)))  # without writes
    else:
        cases = [*exports.operator_cases(), *exports.expression_cases()]
    chosen = [case for case in cases if re.search(options.only, case[0])]
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder:
        if options.record:
            record(Path(folder))
            return 0
        verdicts = exports.compare(chosen, options.variants, Path(folder))
    for (name, variant), verdict in verdicts.items():
        if verdict != "equal" and (options.refused or not verdict.startswith("refused")):
            print(f"{name} | {variant} | {verdict}")
    counts = Counter(verdict.partition(":")[0] for verdict in verdicts.values())
    print(dict(counts))
    return bool(counts.keys() - {"equal", "refused"})


if __name__ == "__main__":
    sys.exit(main())
