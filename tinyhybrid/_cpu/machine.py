"""What this computer offers: the native module, an instruction set and some cores."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

from .._core.errors import warn
from . import loading

LEVELS = ("baseline", "avx2", "avx512")  # baseline is SSE2 on x86, and NEON on Arm


def _load_native() -> Any:
    if os.environ.get("TINYHYBRID_KERNELS") == "numpy":
        return None
    try:
        return loading.import_native()
    except ImportError as error:
        problem, remedy = loading.diagnose(error)
        warn(
            f"tinyhybrid works, but slowly, on NumPy alone: {problem}. {remedy} "
            "`tinyhybrid doctor` tells more, and TINYHYBRID_KERNELS=numpy hides this notice.",
            RuntimeWarning,
        )
        return None


def _chosen_level(best: int) -> int:
    name = os.environ.get("TINYHYBRID_KERNELS") or LEVELS[best]
    if name not in LEVELS[: best + 1]:
        choices = ", ".join(("numpy", *LEVELS[: best + 1]))
        raise ValueError(f"TINYHYBRID_KERNELS is {name!r}, but this processor offers {choices}")
    return LEVELS.index(name)


def _quota(groups: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> float:
    """The cores' worth of time that Linux allows: the least of our group's and its parents'."""
    least = math.inf
    for line in ["0::/", "1:cpu:/", *_text(Path(groups)).splitlines()]:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        parts = group.split("/")
        for depth in range(len(parts)):
            folder = Path(root, "cpu" if controllers else "", *parts[: depth + 1])
            words = " ".join(_text(folder / name) for name in names).split()
            if len(words) == 2 and words[0].isdecimal():  # not "max" or -1
                least = min(least, math.ceil(int(words[0]) / int(words[1])))
    return least


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, _quota()))


def _chosen_threads() -> int:
    if text := os.environ.get("TINYHYBRID_NUM_THREADS"):
        if not (text.strip().isdecimal() and 1 <= int(text) <= 1024):
            raise ValueError(f"TINYHYBRID_NUM_THREADS must be from 1 to 1024, not {text!r}")
        return int(text)
    return usable_cores()


#: The compiled module, or None if every operator runs its NumPy reference.
native = _load_native()
level = _chosen_level(native.BEST_LEVEL) if native else 0
threads = _chosen_threads()
if native:
    native.start_threads(threads)
