"""A process that is one of several never trains as if it were the whole job, in silence."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tinyhybrid as mx
from tinyhybrid._parallel import ranks


@pytest.mark.parametrize(
    "variables, count",
    [
        ({}, 1),
        ({"SLURM_NTASKS": "8", "WORLD_SIZE": "", "PMI_RANK": "none"}, 1),
        ({"SLURM_STEP_NUM_TASKS": "8"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "3", "OMPI_COMM_WORLD_SIZE": "2"}, 2),
        ({"SLURM_STEP_NUM_TASKS": "1", "PMI_SIZE": "1", "WORLD_SIZE": "4"}, 4),
        ({"DMLC_NUM_WORKER": "3"}, 3),
        ({"FLUX_JOB_SIZE": "16"}, 16),
        ({"PMIX_RANK": "2"}, 3),
    ],
)
def test_the_size_of_the_job_is_read_from_its_launcher(monkeypatch, variables, count):
    monkeypatch.setattr(os, "environ", variables)
    assert ranks.launched()[0] == count


@pytest.mark.parametrize("call", ["mx.kv.create('dist_sync')", "mx.gluon.data.ShardSampler(9)"])
@pytest.mark.parametrize("variable", ["SLURM_STEP_NUM_TASKS", "WORLD_SIZE", "DMLC_NUM_WORKER"])
def test_ranks_that_mpi_has_not_connected_stop(call, variable):
    settings = {"PYTHONPATH": str(Path(mx.__file__).parents[1]), variable: "3"}
    command = [sys.executable, "-c", f"import tinyhybrid as mx; {call}"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode and f"({variable}=3), but MPI has connected only 1" in done.stderr


def test_a_trainer_that_ignores_the_other_ranks_says_so(monkeypatch, recwarn):
    parameters = mx.gluon.nn.Dense(1).collect_params()
    mx.gluon.Trainer(parameters, "sgd")
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    mx.gluon.Trainer(parameters, "sgd", kvstore=None)
    assert not recwarn
    with pytest.warns(UserWarning, match="4 processes.*a model of its own") as caught:
        mx.gluon.Trainer(parameters, "sgd")
    assert caught[0].filename == __file__
