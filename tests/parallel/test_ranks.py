"""Real MPI jobs on this machine. The comparisons with one process are in job.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tinyhybrid as mx


def run(count, scenario, folder):
    python = Path(sys.executable)
    command = [python.with_name("mpiexec"), "-hosts", "127.0.0.1", "-n", str(count), python]
    settings = {
        "PYTHONPATH": str(Path(mx.__file__).parents[1]),
        "TINYHYBRID_NUM_THREADS": "1",
        "UCX_TLS": "self,sm",
        "FI_TCP_IFACE": "lo",
        "MPIEXEC_TIMEOUT": "120",
    }
    command += [Path(__file__).with_name("job.py"), scenario, folder]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


@pytest.mark.parametrize("count", [2, 4])
def test_ranks_on_slices_end_with_the_parameters_of_one_process(count, tmp_path):
    job = run(count, "equal", tmp_path)
    assert job.returncode == 0, job.stderr
    assert job.stdout.count(f"equal on {count} ranks") == count


@pytest.mark.parametrize(
    ("scenario", "message"),
    [("models", "the ranks have different models"), ("batches", "unequal numbers of batches")],
)
def test_ranks_that_differ_are_told_how(scenario, message, tmp_path):
    job = run(2, scenario, tmp_path)
    assert job.returncode != 0
    assert message in job.stderr


@pytest.mark.parametrize(("scenario", "message"), [("raise", "a bad batch"), ("kill", "Killed")])
def test_one_failing_rank_ends_the_job_and_the_checkpoint_is_whole(scenario, message, tmp_path):
    job = run(2, scenario, tmp_path)
    output = job.stdout + job.stderr
    assert job.returncode != 0
    assert message in output and "TIMED OUT" not in output
    assert mx.nd.load(str(tmp_path / "net.params"))["0.weight"].shape == (8, 6)


def test_a_rank_that_fails_before_it_joins_ends_the_job(tmp_path):
    job = run(2, "early", tmp_path)
    assert job.returncode != 0
    assert "before MPI has started" in job.stderr
    assert "TIMED OUT" not in job.stdout + job.stderr
