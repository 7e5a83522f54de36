"""The number of threads keeps within the processor time that Linux's control groups allow."""

import math

import pytest

from tinyhybrid._cpu import machine

QUOTA, PERIOD = "cpu.cfs_quota_us", "cpu.cfs_period_us"


@pytest.mark.parametrize(
    "groups, files, cores",
    [
        (None, {}, math.inf),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300 100", "a/b/cpu.max": "max 100"}, 3),
        ("0::/a/b", {"a/cpu.max": "800 100", "a/b/cpu.max": "50 100"}, 1),
        ("0::/a", {"b/cpu.max": "100 100"}, math.inf),
        ("0::/hidden/by/the/container", {"cpu.max": "400 100"}, 4),
        (
            "5:cpuset:/b\n4:cpu,cpuacct:/a\n0::/",
            {f"cpu/{QUOTA}": "-1", f"cpu/a/{QUOTA}": "500", f"cpu/b/{QUOTA}": "100"}
            | {f"cpu/{group}{PERIOD}": "100" for group in ("", "a/", "b/")},
            5,
        ),
    ],
)
def test_the_least_quota_on_the_way_to_our_group_counts(tmp_path, groups, files, cores):
    for name, text in ({"groups": groups, **files} if groups else files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine._quota(tmp_path / "groups", tmp_path) == cores
