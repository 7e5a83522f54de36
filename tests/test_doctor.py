"""`tinyhybrid doctor` names each problem and its remedy, however broken things are."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import tinyhybrid as mx
from tinyhybrid import _doctor
from tinyhybrid.__main__ import main
from tinyhybrid._doctor import checks

ROOT = Path(__file__).parents[1]


@pytest.fixture
def doctor(monkeypatch, tmp_path, capsys):
    """Run some of the checks, with the given source in the place of some modules."""

    def run(*topics, **modules):
        for name, source in modules.items():
            (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(_doctor, "CHECKS", {topic: checks.CHECKS[topic] for topic in topics})
        return main(["doctor"]), capsys.readouterr().out

    return run


@pytest.mark.native
def test_a_sound_installation_has_no_problem(doctor, monkeypatch):
    monkeypatch.setenv("TINYHYBRID_CUDA", "simulator")
    monkeypatch.setenv("TINYHYBRID_NUM_THREADS", "1000")
    status, said = doctor(*checks.CHECKS)
    assert status == 0 and said.endswith("No problems found.\n"), said
    for fact in (
        f"numpy {version('numpy')}",
        f"jupyterlab {version('jupyterlab')}",
        "instruction set",
        "1000, and",
        "Unset TINYHYBRID_NUM_THREADS",
        "the simulator",
        "finds the extension anywidget",
        "Graphviz works",
    ):
        assert fact in said


def test_it_starts_without_numpy_and_prints_on_any_terminal(tmp_path):
    for name in ("numpy", "ipykernel", "nbclient", "nbformat", "jupyterlab", "anywidget"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('\\u574f')")
    settings = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "tinyhybrid", "doctor"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "numpy does not load (ImportError: ?)" in done.stdout
    assert "pip install --force-reinstall numpy`" in done.stdout


def test_it_outlives_a_crash(doctor):
    status, said = doctor("GPU", numpy="import os; os._exit(11)")
    assert status == 1 and "crashed Python, with status 11" in said and "nvidia-smi" in said


def test_it_gives_up_on_a_hang(doctor, monkeypatch):
    monkeypatch.setattr(_doctor, "_GPU_PATIENCE", 0.5)
    status, said = doctor("GPU", numpy="import time; time.sleep(3600)")
    assert status == 1 and "no answer in 0.5 seconds" in said


@pytest.mark.parametrize(
    ("topic", "variable"), [("Kernels", "TINYHYBRID_NUM_THREADS"), ("GPU", "TINYHYBRID_CUDA")]
)
def test_a_wrong_variable_is_named(doctor, monkeypatch, topic, variable):
    monkeypatch.setenv(variable, "many")
    status, said = doctor(topic)
    assert status == 1 and f"{variable} must be" in said and "or unset it" in said


def test_a_disabled_extension_is_found(doctor, monkeypatch, tmp_path):
    (tmp_path / "labconfig").mkdir()
    settings = {"disabledExtensions": {"anywidget": True}}
    (tmp_path / "labconfig" / "page_config.json").write_text(json.dumps(settings))
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    status, said = doctor("Widgets")
    assert status == 1 and "jupyter labextension enable anywidget" in said


def test_a_missing_extension_is_found(monkeypatch):
    monkeypatch.setattr("jupyter_core.paths.jupyter_path", lambda *parts: [])
    remedies = [each.remedy for each in checks._widgets() if each.status == checks.PROBLEM]
    assert len(remedies) == 2 and "--force-reinstall anywidget" in remedies[0]


def test_a_missing_graphviz_is_found(doctor, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, said = doctor("Graph layout", pygraphviz="raise ImportError")
    assert status == 1 and "one column" in said and "pygraphviz" in said


NO_LIBRARY = "raise ImportError('libXrender.so.1: cannot open shared object file: No such file')"


def test_a_system_library_that_graphviz_lacks_is_named(doctor, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, said = doctor("Graph layout", pygraphviz=NO_LIBRARY)
    assert status == 1 and "libXrender.so.1" in said and "apt install libx11-6" in said
    assert "reinstall" not in said


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_plot_network_turns_to_dot_and_else_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "pygraphviz.py").write_text(NO_LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pygraphviz", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    picture = mx.viz.plot_network(mx.sym.relu(mx.sym.var("x")))
    with pytest.raises(RuntimeError, match="apt install libx11-6"):
        picture._repr_mimebundle_()
    (tmp_path / "dot").write_text('#!/bin/sh\nread first\necho "$1 $first"')
    (tmp_path / "dot").chmod(0o755)
    assert picture._repr_mimebundle_() == {"image/svg+xml": "-Tsvg digraph plot {\n"}
