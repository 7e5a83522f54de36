"""Installs whose native build fails. `tools/check_install.py` tries whole installs."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tinyhybrid._cpu import loading

ROOT = Path(__file__).parents[1]
PROGRAM = """
import multiprocessing, tinyhybrid as mx
multiprocessing.set_start_method("spawn")
data = mx.gluon.data.ArrayDataset(mx.nd.arange(4))
loader = mx.gluon.data.DataLoader(data, 2, num_workers=1)
print(sum(float((x * 2).sum().asscalar()) for x in loader))
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="the compiler is a shell script")


@pytest.fixture
def clone(tmp_path):
    """A copy of the project that has not been built."""
    built = shutil.ignore_patterns("*.so", "*.pyd", "*.log", "*.gz")
    for name in ("tinyhybrid", "widgets", "tools"):
        shutil.copytree(ROOT / name, tmp_path / "clone" / name, ignore=built)
    for name in ("meson.build", "meson.options", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    (tmp_path / "clone" / "notebooks").mkdir()
    return tmp_path / "clone"


def python(folder, *arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TINYHYBRID_")}
    environment = {**inherited, "PYTHONPATH": "", **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def build(clone, hook, **variables):
    tools = sysconfig.get_path("scripts")
    settings = {"PYTHONPATH": "tools", "PATH": tools, "CC": "no-such-compiler", **variables}
    return python(clone, "-c", f"import build_backend; build_backend.{hook}('..')", **settings)


def test_without_a_compiler_the_wheel_works_and_says_so_once(clone, tmp_path):
    for name in ("notebooks/00.ipynb", "notebooks/net.params", "tinyhybrid/.DS_Store"):
        (clone / name).touch()
    done = build(clone, "build_wheel")
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(*tmp_path.glob("*-py3-none-any.whl")) as wheel:
        names = {Path(name).name for name in wheel.namelist()}
        wheel.extractall(tmp_path)
    assert "00.ipynb" in names and not names & {"net.params", ".DS_Store", "__pycache__"}
    assert b"no-such-compiler" in (tmp_path / "tinyhybrid/_cython/failed-build.log").read_bytes()

    done = python(tmp_path, "-W", "always", "-c", PROGRAM)
    assert done.stdout == "12.0\n", done.stderr
    assert done.stderr.count("could not be compiled") == 1 and "--force-reinstall" in done.stderr
    assert python(tmp_path, "-c", PROGRAM, TINYHYBRID_KERNELS="numpy").stderr == ""


@posix_only
@pytest.mark.compiler
def test_a_compiler_that_fails_half_way_leaves_no_stale_module(clone, tmp_path):
    compiler = tmp_path / "old-cc"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in *-DLEVEL*) echo "too old" >&2; exit 1;; esac\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    stale = clone / "tinyhybrid/_cython" / ("native" + sysconfig.get_config_var("EXT_SUFFIX"))
    stale.touch()
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = build(clone, "build_editable", CC=str(compiler), PATH=path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not stale.exists() and b"too old" in stale.with_name("failed-build.log").read_bytes()


@pytest.mark.parametrize(
    ("choice", "words"), [("1", "no-such-compiler"), ("yes", "must be 0 or 1")]
)
def test_the_native_build_can_be_demanded(clone, tmp_path, choice, words):
    done = build(clone, "build_wheel", TINYHYBRID_REQUIRE_NATIVE=choice)
    assert done.returncode and words in done.stdout + done.stderr
    assert not list(tmp_path.glob("*.whl"))


@pytest.mark.native
def test_a_clone_borrows_installed_kernels_only_if_their_source_is_the_same(clone):
    program = "from tinyhybrid._cpu import machine; print(machine.__file__, bool(machine.native))"
    done = python(clone, "-c", program, PYTHONPATH=str(ROOT))
    assert done.stdout.endswith("False\n")  # another clone's build may be older than its source
    installed = clone.parent / "site-packages"
    shutil.copytree(ROOT / "tinyhybrid/_cython", installed / "tinyhybrid/_cython")
    done = python(clone, "-c", program, PYTHONPATH=str(installed))
    assert done.stdout.startswith(str(clone)) and done.stdout.endswith("True\n") and not done.stderr
    (clone / "tinyhybrid/_cython/kernels/copy.c").write_text("/* changed */")
    done = python(clone, "-c", program, PYTHONPATH=str(installed))
    assert done.stdout.endswith("False\n") and "pip install -e ." in done.stderr


def test_a_damaged_module_is_reported(clone):
    (clone / "tinyhybrid/_cython" / ("native" + sysconfig.get_config_var("EXT_SUFFIX"))).touch()
    done = python(clone, "-c", "import tinyhybrid as mx; print(mx.np.ones(3).sum().item())")
    assert done.stdout == "3.0\n" and "its kernels do not load" in done.stderr


@pytest.mark.parametrize(
    ("platform", "words"),
    [("linux", "python3-dev"), ("darwin", "xcode-select"), ("win32", "64-bit")],
)
def test_the_remedy_suits_the_platform(monkeypatch, platform, words):
    monkeypatch.setattr(loading, "FAILURE_LOG", Path(__file__))
    monkeypatch.setattr(sys, "platform", platform)
    assert words in loading.diagnose(ImportError())[1]
