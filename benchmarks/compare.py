"""Time the same workloads in tinyhybrid, MXNet, PyTorch and JAX, one process at a time.

Exit status 1: tinyhybrid failed a workload, computed other numbers than its peers, or
exceeded --max-ratio. See docs/performance.md for what each figure means.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from results import ADDED, COLUMNS, CORE, faults, figure, is_ours, mean_ratio, ratio

WORKLOADS = [*CORE, *ADDED, "memory"]
GROUPS = {"all": WORKLOADS, "core": CORE, "added": [*ADDED, "memory"]}
PACKAGES = ["mxnet", "torch", "jax", "tinyhybrid"]
THREAD_VARIABLES = ["OMP", "MKL", "OPENBLAS", "TINYHYBRID"]
IMPORT_TIMER = """
import json, time
start = time.perf_counter()
import {} as package
ms = (time.perf_counter() - start) * 1e3
print(json.dumps(dict(median=ms, min=ms, version=package.__version__)))
"""


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    for package in PACKAGES:
        variable = f"{package.upper()}_PYTHON"
        default = os.environ.get(variable, sys.executable)
        add(
            f"--{package}",
            default=default,
            metavar="PYTHON",
            help=f"default: ${variable}, or this one",
        )
    add("--only", default="all", help=f"comma-separated, from {', '.join([*GROUPS, *WORKLOADS])}")
    add("--against", choices=["mxnet", "torch", "best"], default="best", help="peers to run")
    add("--max-ratio", type=float, metavar="R", help="fail if any workload's ratio exceeds R")
    add("--compile", action="store_true", help="add torch.compile (minutes on a cold cache)")
    add("--threads", type=int, help="cores for every framework; default: all")
    add("--seconds", type=float, default=1, help="timing window per cell")
    add("--rounds", type=int, default=1, help="interleaved rounds; each cell keeps its best")
    add("--stat", choices=["median", "min"], default="median", help="use min on a busy machine")
    add("--json", type=Path, help="write the results here, for report.py")
    options = parser.parse_args()
    options.only = [each for name in options.only.split(",") for each in GROUPS.get(name, [name])]
    if unknown := set(options.only) - set(WORKLOADS):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    return options


def share_cores(threads):
    """Give all children the same cores. (Left alone, MXNet would use only half of them.)"""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))[:threads]
        os.sched_setaffinity(0, cores)  # XLA sizes its pool from this
        threads = len(cores)
    threads = threads or os.cpu_count()
    os.environ.update({f"{name}_NUM_THREADS": str(threads) for name in THREAD_VARIABLES})
    os.environ["JAX_PLATFORMS"] = "cpu"
    return threads


def run(label, *command):
    """Return the JSON on the command's last line, or None after saying why it failed."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=True)
        return json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        reason = (str(getattr(error, "stderr", "") or "").strip() or repr(error)).splitlines()[-1]
        print(f"{label}: {reason[:200]}", file=sys.stderr)
        return None


def time_import(package, options):
    return run(f"import {package}", getattr(options, package), "-c", IMPORT_TIMER.format(package))


def find_versions(options):
    """Of the frameworks that were asked for and can be imported."""
    wanted = PACKAGES if options.against == "best" else [options.against, "tinyhybrid"]
    found = {package: time_import(package, options) for package in wanted}
    return {package: result["version"] for package, result in found.items() if result}


def run_cell(workload, column, options):
    package, script, mode = COLUMNS[column]
    if workload == "import":
        return time_import(package, options)
    command = [getattr(options, package), "-B", Path(__file__).with_name(script), package, mode]
    return run(f"{workload}, {column}", *command, workload, str(options.seconds))


def takes_part(workload, column):
    package, _, mode = COLUMNS[column]
    if workload in ("op", "import"):  # nothing to hybridize or compile
        return mode not in ("hybrid", "compile")
    return workload in CORE or package == "tinyhybrid" or (column == "torch" and workload in ADDED)


def run_row(workload, columns, options):
    """Return {column: result}; a cell that failed in any round holds None."""
    columns = [column for column in columns if takes_part(workload, column)]
    count = {"import": 3, "lenet_epoch": 1, "memory": 1}.get(workload, options.rounds)
    rounds = [{c: run_cell(workload, c, options) for c in columns} for _ in range(count)]
    cells = {c: [one[c] for one in rounds] for c in columns}
    return {
        c: min(runs, key=lambda run: run.get(options.stat, 0)) if all(runs) else None
        for c, runs in cells.items()
    }


def print_line(label, cells):
    print(f"{label:<16}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def print_header(title, columns):
    print(f"\n{title}")
    print_line("", [*columns, "ratio", "eager ratio"])


def print_row(workload, row, columns, key):
    values = [(row.get(c) or {}).get(key) for c in columns]
    values += [ratio(row, key), ratio(row, key, eager=True)]
    if any(values):
        print_line("op (us)" if workload == "op" else workload, map(figure, values))


def processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def comparable(path, setting):
    """The file's results, unless the machine, the method or some framework's version differs."""
    if not path.exists():
        return None
    earlier = json.loads(path.read_text())
    old, new = (each | each["versions"] for each in (earlier["setting"], setting))
    same = all(old[key] == new[key] for key in (old.keys() & new.keys()) - {"versions"})
    return earlier if same else None


def save(path, setting, rows):
    """Add to the rows of earlier runs, so that a run can be made in parts and with other peers."""
    earlier = comparable(path, setting) or {"setting": setting, "rows": {}}
    setting = setting | {"versions": earlier["setting"]["versions"] | setting["versions"]}
    results = {"setting": setting, "rows": earlier["rows"] | rows}
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(results, indent=1) + "\n")
    draft.replace(path)


def judge(rows, options):
    """Print what went wrong, and return whether it was tinyhybrid's doing."""
    failed = False
    for workload, row in rows.items():
        for column, reason in faults(row):
            print(f"FAULT {workload}, {column}: {reason}")
            failed |= is_ours(column)
        if options.max_ratio is not None and workload != "memory":
            value = ratio(row, options.stat)
            if value is None or value > options.max_ratio:
                print(f"MISSED {workload}: ratio {figure(value)}, limit {options.max_ratio}")
                failed = True
    return failed


def main():
    options = parse_options()
    threads = share_cores(options.threads)
    versions = find_versions(options)
    if "tinyhybrid" not in versions:
        sys.exit("tinyhybrid could not be imported")
    columns = [
        column
        for column, (package, _, mode) in COLUMNS.items()
        if package in versions and (mode != "compile" or options.compile)
    ]
    setting = {"processor": processor(), "system": platform.system(), "threads": threads}
    setting |= {"stat": options.stat, "versions": versions}
    if options.json and options.json.exists() and not comparable(options.json, setting):
        aside = options.json.replace(options.json.with_suffix(".old.json"))
        print(f"The earlier results have another setting, and are now in {aside}")
    rows = {}
    print_header(f"{options.stat} ms per step, {threads} thread(s)", columns)
    for workload in options.only:
        rows[workload] = run_row(workload, columns, options)
        print_row(workload, rows[workload], columns, options.stat)
        if options.json:
            save(options.json, setting, rows)
    for key, title in ("first", "first call, ms"), ("rss", "peak resident memory, MB"):
        print_header(title, columns)
        for workload in [workload for workload in rows if workload != "op"]:
            print_row(workload, rows[workload], columns, key)
    print()
    for column, cell in rows.get("memory", {}).items():
        if cell:
            print(f"MB after each 1,000 steps, {column}:", *[f"{n:.1f}" for n in cell["sizes"]])
    print(f"geometric-mean ratio of the core models: {figure(mean_ratio(rows, options.stat))}")
    return int(judge(rows, options))


if __name__ == "__main__":
    sys.exit(main())
