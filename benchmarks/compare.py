"""Time the same workloads in tinyhybrid and its peers, one process at a time.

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
import tempfile
from pathlib import Path

from results import (
    ADDED,
    COLUMNS,
    CORE,
    INSTRUCTION_SETS,
    LEVELS,
    MODELS,
    OTHER_SIZES,
    PROGRAMS,
    faults,
    figure,
    floor,
    is_ours,
    mean_ratio,
    ratio,
)

GROUPS = {"core": CORE, "sizes": OTHER_SIZES, "added": [*ADDED, "memory"], "programs": PROGRAMS}
GROUPS["levels"] = LEVELS
GROUPS["all"] = WORKLOADS = [name for group in GROUPS.values() for name in group]
PACKAGES = ["mxnet", "torch", "jax", "onnxruntime", "openvino", "tinyhybrid"]
THREAD_VARIABLES = ["OMP", "MKL", "OPENBLAS", "TINYHYBRID"]
IMPORT_TIMER = """
import json, sys, time
sys.modules["openvino_telemetry"] = None  # which would report over the network
start = time.perf_counter()
import {} as package
ms = (time.perf_counter() - start) * 1e3
print(json.dumps(dict(median=ms, min=ms, version=package.__version__.split("-")[0])))
"""
LEVEL_FINDER = """
import json
from tinyhybrid._cpu import machine
offered = machine.LEVELS[: machine.native.BEST_LEVEL + 1]
print(json.dumps(dict(offered=offered, used=machine.LEVELS[machine.level])))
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
    add("--compile", action="store_true", help="add torch.compile to the core (takes minutes)")
    add("--threads", type=int, help="cores for every framework; default: all")
    add("--seconds", type=float, default=1, help="window per cell; half outside the core")
    add("--rounds", type=int, default=1, help="of the core; each cell keeps its best")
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
    os.environ.update(JAX_PLATFORMS="cpu", ORT_DISABLE_TELEMETRY="1")
    return threads


def run(label, *command, **variables):
    """Return the JSON on the command's last line, or None after saying why it failed."""
    try:
        env = os.environ | variables
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=900, check=True
        )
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
    if workload in PROGRAMS:
        script = script.replace("bench", "programs")
    seconds = options.seconds if workload in CORE else options.seconds / 2
    variables = {"TINYHYBRID_KERNELS": column} if column in INSTRUCTION_SETS else {}
    command = [getattr(options, package), Path(__file__).with_name(script), package, mode]
    command += [workload.removesuffix("_levels"), str(seconds)]
    return run(f"{workload}, {column}", *command, **variables)


def takes_part(workload, column):
    package, _, mode = COLUMNS[column]
    if workload in LEVELS or column in INSTRUCTION_SETS:
        return workload in LEVELS and column in INSTRUCTION_SETS
    if mode == "runtime":
        return "infer" in workload or "chain" in workload
    if workload in ("op", "import"):  # nothing to hybridize or compile
        return mode not in ("hybrid", "compile")
    if workload in MODELS + OTHER_SIZES:
        return mode != "compile" or workload in MODELS
    return package == "tinyhybrid" or (column == "torch" and workload != "memory")


def run_row(workload, columns, options):
    """Return {column: result}; a cell that failed in any round holds None."""
    columns = [column for column in columns if takes_part(workload, column)]
    count = 3 if workload == "import" else options.rounds if workload in CORE else 1
    rounds = [{c: run_cell(workload, c, options) for c in columns} for _ in range(count)]
    cells = {c: [one[c] for one in rounds] for c in columns}
    return {
        c: min(runs, key=lambda run: run.get(options.stat, 0)) if all(runs) else None
        for c, runs in cells.items()
    }


def print_line(label, cells):
    print(f"{label:<20}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def print_header(title, columns):
    print(f"\n{title}")
    print_line("", [*columns, "ratio", "eager ratio"])


def print_row(workload, row, columns, key):
    values = [(row.get(c) or {}).get(key) for c in columns]
    values += [ratio(row, key), ratio(row, key, eager=True)]
    if any(values):
        print_line("op (us)" if workload == "op" else workload, map(figure, values))


def processor():
    """A virtual machine's name for it may not tell the generation, which family and model do."""
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(.*?)\s*: (.*)", info.read_text() if info.exists() else ""))
    if not {"model name", "cpu family", "model"} <= fields.keys():
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def measure_limits(threads, options):
    models = [name for name in options.only if name in MODELS]
    command = [options.tinyhybrid, Path(__file__).with_name("limits.py"), str(threads)]
    return (run("the machine's limits", *command, *models) if models else None) or {}


def comparable(path, setting):
    """The file's results, unless the machine, the method or some framework's version differs."""
    if not path.exists():
        return None
    earlier = json.loads(path.read_text())
    old, new = (each | each["versions"] for each in (earlier["setting"], setting))
    same = all(old[key] == new[key] for key in (old.keys() & new.keys()) - {"versions"})
    return earlier if same else None


def save(path, setting, rows, limits):
    """Add to the rows of earlier runs, so that a run can be made in parts and with other peers."""
    earlier = comparable(path, setting) or {"setting": setting, "rows": {}}
    setting = setting | {"versions": earlier["setting"]["versions"] | setting["versions"]}
    results = {"setting": setting, "rows": earlier["rows"] | rows}
    results["limits"] = earlier.get("limits", {}) | limits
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
        if options.max_ratio is not None and workload not in ("memory", *LEVELS):
            value = ratio(row, options.stat)
            if value is None or value > options.max_ratio:
                print(f"MISSED {workload}: ratio {figure(value)}, limit {options.max_ratio}")
                failed = True
    return failed


def run_all(columns, setting, options):
    limits, rows = measure_limits(setting["threads"], options), {}
    levels = [column for column in columns if column in INSTRUCTION_SETS]
    others = [column for column in columns if column not in INSTRUCTION_SETS]
    shown = None
    for workload in options.only:
        own = levels if workload in LEVELS else others
        if own is not shown:
            print_header(
                f"{options.stat} ms per step, {setting['threads']} thread(s)", shown := own
            )
        rows[workload] = run_row(workload, own, options)
        print_row(workload, rows[workload], own, options.stat)
        if options.json:
            save(options.json, setting, rows, limits)
    for key, title in ("first", "first call, ms"), ("rss", "peak resident memory, MB"):
        print_header(title, others)
        for workload in [workload for workload in rows if workload != "op"]:
            print_row(workload, rows[workload], others, key)
    print()
    for name, limit in limits.items():
        if cell := rows[name]["th-hybrid"]:
            ms, cause = floor(limit)
            print(f"{name}: {figure(cell[options.stat] / ms)} times the limit of {cause}")
    for column, cell in rows.get("memory", {}).items():
        if cell:
            print(f"MB after each 1,000 steps, {column}:", *[f"{n:.1f}" for n in cell["sizes"]])
    print(f"geometric-mean ratio of the core models: {figure(mean_ratio(rows, options.stat))}")
    return rows


def main():
    options = parse_options()
    threads = share_cores(options.threads)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each import may be timed compiling
    versions = find_versions(options)
    levels = run("tinyhybrid's kernels", options.tinyhybrid, "-c", LEVEL_FINDER)
    if "tinyhybrid" not in versions or not levels:
        sys.exit("tinyhybrid could not be imported with its kernels")
    columns = [
        column
        for column, (package, _, mode) in COLUMNS.items()
        if package in versions and (mode != "compile" or options.compile)
        if column not in INSTRUCTION_SETS or column in levels["offered"]
    ]
    setting = {"processor": processor(), "kernels": levels["used"], "system": platform.system()}
    setting |= {"threads": threads, "stat": options.stat, "versions": versions}
    if options.json and options.json.exists() and not comparable(options.json, setting):
        aside = options.json.replace(options.json.with_suffix(".old.json"))
        print(f"The earlier results have another setting, and are now in {aside}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EXPORTED_MODELS"] = folder  # for bench_onnx.py
        return int(judge(run_all(columns, setting, options), options))


if __name__ == "__main__":
    sys.exit(main())
