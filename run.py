"""Set tinyhybrid up in .venv, then open the tour or run the tests.

    python run.py tour      open the first lesson in JupyterLab
    python run.py site      build the course as a web site, in dist/site; see docs/teaching.md
    python run.py test      run the tests as CI does; further arguments go to pytest
    python run.py setup     only install, with the tools for development
    python run.py doctor    check the installation
    python run.py rebuild   install again, as after getting a compiler

It installs again only when something has changed. Only `site` needs more than Python: micromamba,
mamba or conda. Without a C compiler, tinyhybrid runs on NumPy, more slowly.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(SCRIPTS / ("python.exe" if os.name == "nt" else "python"))
NATIVE = ROOT / "tinyhybrid" / "_cython"
STAMP = ENVIRONMENT / "installed.txt"
IN_PARALLEL = ["-n", "2", "--dist", "loadscope"]  # a notebook's cells must stay together


def fingerprint() -> str:
    """Of everything that needs a new install when it changes. Most Python sources do not."""
    native = NATIVE.rglob("*")
    sources = [p for p in native if p.suffix in (".c", ".h", ".pyx", ".pxd", ".pxi", ".build")]
    for types in NATIVE.parent.rglob("*.pxd"):  # the engine's modules that are compiled too
        sources += types.parent.glob(f"{types.stem}.p[xy]*")
    files = [ROOT / "pyproject.toml", *sorted([*ROOT.glob("meson.*"), *sources])]
    return hashlib.sha256(bytes(ROOT) + b"".join(path.read_bytes() for path in files)).hexdigest()


def installed_extras() -> str | None:
    """None if a new install is needed."""
    stamp, current = STAMP.read_text() if STAMP.exists() else "", fingerprint()
    is_native = any(NATIVE.glob("native.*.*"))
    may_lack = os.environ.get("TINYHYBRID_REQUIRE_NATIVE") != "1" and any(NATIVE.glob("*.log"))
    return stamp[len(current) :] if stamp.startswith(current) and (is_native or may_lack) else None


def install(extras: str, again: bool = False) -> None:
    if not again and installed_extras() in (extras, "[dev]"):
        return
    print("Setting tinyhybrid up in .venv. The first time takes a few minutes.", flush=True)
    create = [sys.executable, "-m", "venv", str(ENVIRONMENT)]
    if not any(SCRIPTS.glob("pip*")) and subprocess.call(create):
        sys.exit("Python cannot make .venv. On Debian or Ubuntu: sudo apt install python3-venv")
    if call("-m", "pip", "install", "--disable-pip-version-check", "--editable", "." + extras):
        sys.exit("The install failed; pip's messages are above.")
    STAMP.write_text(fingerprint() + extras)


def call(*arguments: str) -> int:
    path = str(SCRIPTS) + os.pathsep + os.environ.get("PATH", "")
    environment = {"PYTHONUTF8": "1", **os.environ, "PATH": path}  # Windows has other defaults
    with subprocess.Popen([PYTHON, *arguments], cwd=ROOT, env=environment) as child:
        while True:
            try:
                return child.wait()
            except KeyboardInterrupt:
                continue  # the child got it too, and JupyterLab asks before it stops


def build_site(*packages: str) -> int:
    """Its tools, Emscripten above all, come from conda-forge into an environment of their own."""
    listed, tools = ROOT / "tools/site/environment.yml", ROOT / "build/site/tools"
    stamp = tools / listed.name
    environment = {**os.environ, "PYTHONPATH": "", "PYTHONNOUSERSITE": "1"}
    if not (stamp.exists() and stamp.read_bytes() == listed.read_bytes()):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            sys.exit("Building the site needs micromamba, mamba or conda: see docs/teaching.md.")
        print("Setting the site's tools up in build/site. They take 2 GB.", flush=True)
        shutil.rmtree(tools.parent, ignore_errors=True)  # with all that the last ones built
        create = [conda, "env", "create", "-q", "-y", "-p", str(tools), "-f", str(listed)]
        if subprocess.call(create, env={**environment, "PIP_QUIET": "2"}):
            sys.exit("The site's tools could not be installed; the messages are above.")
        shutil.copy(listed, stamp)
    command = [str(tools / "bin/python"), str(listed.with_name("assemble.py")), *packages]
    return subprocess.call(command, env=environment)


def main(command: str = "", *rest: str) -> int:
    if command == "tour":
        install("[course]")
        as_root = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        # It serves the whole clone, so that the lessons' links to the source open.
        first_page = "--LabApp.default_url=/lab/tree/notebooks/00-tour.ipynb"
        return call("-m", "jupyterlab", first_page, *as_root, *rest)
    if command == "test":
        install("[dev]")
        return call("-m", "pytest", "--nbval", "--nbval-current-env", *IN_PARALLEL, *rest)
    if command == "site":
        return build_site(*rest)
    if rest:
        sys.exit(__doc__)
    if command == "setup":
        install("[dev]")
        return call("-c", "import tinyhybrid.numpy")  # which says so if there are no kernels
    if command in ("doctor", "rebuild"):
        install(installed_extras() or "[course]", again=command == "rebuild")
        return call("-m", "tinyhybrid", "doctor")
    sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("tinyhybrid needs Python 3.10 or later.")
    sys.exit(main(*sys.argv[1:]))
