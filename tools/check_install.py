"""Install tinyhybrid in clean environments outside the clone, and use it there.

    python tools/check_install.py      # the wheel, with this Python and the newest libraries
    python tools/check_install.py --python 3.10 3.13 --source wheel sdist git \\
        --libraries oldest-numpy newest
    python tools/check_install.py --colab      # also among Google Colab's packages, in a browser

Each Python gets one environment, and each source is built once for it. The sdist and git hold
only what is committed. `try_installed.py` does the using.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 10_000_000
#: Where the clone's folders go in the wheel.
PLACES = {
    "tinyhybrid/": "tinyhybrid/",
    "widgets/": "tinyhybrid/widgets/static/",
    "notebooks/": "tinyhybrid/course/notebooks/",
}
IN_COLAB = ["tests/browser/test_every_view.py", "tests/browser/test_notebook_life.py"]
LICENCES = ["LICENSE", "CREDITS.md", "LICENSE-fashion-mnist.txt", "LICENSE-scikit-learn.txt"]


def run(*command: str | Path, **variables: str) -> str:
    environment = {**os.environ, "PYTHONPATH": "", **variables}
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nFAILED: {' '.join(map(str, command))}")
    return done.stdout.strip()


def uv(*arguments: str | Path) -> str:
    return run(find_uv_bin(), *arguments)


def compare(archive: Path, found: set[str], wanted: set[str]) -> None:
    if found != wanted:
        sys.exit(
            f"{archive.name} lacks {sorted(wanted - found)}, and has stray {sorted(found - wanted)}"
        )
    if (size := archive.stat().st_size) >= MOST_BYTES:
        sys.exit(f"{archive.name} has {size:,} bytes, and may have {MOST_BYTES:,}")
    print(f"{archive.name}: {size / 1e6:.1f} MB, with the right {len(found)} files", flush=True)


def check_wheel(wheel: Path, has_kernels: bool) -> None:
    """It has the package as git knows it, the kernels, the licences and nothing else."""
    wanted = {"tinyhybrid/py.typed", *LICENCES, "METADATA", "RECORD", "WHEEL", "entry_points.txt"}
    wanted.add("tinyhybrid/_cython/" + ("native" if has_kernels else "failed-build.log"))
    for folder, place in PLACES.items():
        names = run("git", "ls-files", folder).splitlines()
        wanted |= {place + name.removeprefix(folder) for name in names}
    if has_kernels:  # each of the engine's modules that has types is there compiled too
        typed = run("git", "ls-files", "tinyhybrid/*.pxd", ":!tinyhybrid/_cython").splitlines()
        wanted |= {"tinyhybrid/_cython/engine", *[name.removesuffix(".pxd") for name in typed]}

    def plain(name: str) -> str:
        if name.removesuffix(".txt").endswith((".so", ".pyd")):
            return name.partition(".")[0]
        return name.rpartition("/")[2] if ".dist-info/" in name else name

    with zipfile.ZipFile(wheel) as archive:
        compare(wheel, set(map(plain, archive.namelist())), wanted)


def check_sdist(sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        found = {name.partition("/")[2] for name in archive.getnames()}
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD").splitlines()
    compare(sdist, found, {"PKG-INFO", *committed})


def install_libraries(python: Path, which: str) -> None:
    """Only from wheels, which shows that none of them needs a compiler."""
    common = ["--python", str(python), "--only-binary", ":all:", "--upgrade", "pyproject.toml"]
    wanted = ["--resolution", "lowest-direct"] if which == "oldest" else []
    if which == "oldest-numpy":
        oldest = uv("pip", "compile", "--resolution", "lowest-direct", *common).splitlines()
        wanted = [line for line in oldest if line.startswith("numpy==")]
    uv("pip", "install", *wanted, *common[:-1], "-r", common[-1])


def build_settings(scripts: Path, has_compiler: bool) -> dict[str, str]:
    if has_compiler:
        return {"TINYHYBRID_REQUIRE_NATIVE": "1"}
    git = Path(shutil.which("git") or sys.exit("This needs git."))
    if not (scripts / git.name).exists():
        (scripts / git.name).symlink_to(git)
    return {"TINYHYBRID_REQUIRE_NATIVE": "0", "PATH": str(scripts), "CC": "cc"}


def check_in_colab(version: str, wheel: Path, folder: Path) -> None:
    """pip replaces none of Colab's packages, and with them the tour and the views work."""
    uv("venv", "--seed", "--no-python-downloads", "--python", version, folder)
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv("pip", "install", "--python", python, "-r", ROOT / "tools" / "colab-versions.txt")
    before = set(uv("pip", "freeze", "--python", python).splitlines())
    run(python, "-m", "pip", "install", "--no-compile", wheel)
    if replaced := before - set(uv("pip", "freeze", "--python", python).splitlines()):
        sys.exit(f"FAILED: installing the wheel replaces Colab's {', '.join(sorted(replaced))}")
    result = run(python, ROOT / "tools" / "try_installed.py")
    settings = {"TINYHYBRID_BROWSER_PYTHON": str(python), "TINYHYBRID_REQUIRE_BROWSER": "1"}
    tests = run(sys.executable, "-m", "pytest", "-q", *IN_COLAB, **settings)
    print(f"Colab's packages are kept: {result}; in a browser, {tests.splitlines()[-1]}")


def check(version: str, folder: Path, options: argparse.Namespace) -> None:
    uv("venv", "--seed", "--no-python-downloads", "--python", version, folder / "environment")
    scripts = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    python = scripts / ("python.exe" if os.name == "nt" else "python")
    pip = [str(python), "-m", "pip"]
    settings = build_settings(scripts, not options.no_compiler)
    libraries = list(options.libraries)
    install_libraries(python, libraries[0])
    for source in options.source:
        target: str | Path = f"git+{ROOT.as_uri()}"
        if source == "wheel":
            run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT, **settings)
            (target,) = folder.glob("*.whl")
            check_wheel(Path(target), not options.no_compiler)
            if options.colab:
                check_in_colab(version, Path(target), folder / "colab")
        elif source == "sdist":
            uv("build", "--sdist", "--python", python, "--out-dir", folder)
            (target,) = folder.glob("*.tar.gz")
            check_sdist(Path(target))
        run(*pip, "install", target, **settings)
        for which in libraries:
            if which != libraries[0]:
                install_libraries(python, which)
            expect = ["--without-kernels"] * options.no_compiler
            result = run(python, ROOT / "tools" / "try_installed.py", *expect)
            print(f"{source}, {which}: {result}", flush=True)
        libraries.reverse()  # so that the next source starts with what is installed
        uv("pip", "uninstall", "--python", python, "tinyhybrid")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--python", nargs="+", default=[sys.executable], help="versions or paths")
    parser.add_argument("--source", nargs="+", default=["wheel"], choices=["wheel", "sdist", "git"])
    parser.add_argument(
        "--libraries", nargs="+", default=["newest"], choices=["newest", "oldest-numpy", "oldest"]
    )
    parser.add_argument("--no-compiler", action="store_true", help="build with none on the PATH")
    parser.add_argument("--colab", action="store_true", help="try the wheel as Colab would have it")
    options = parser.parse_args()
    if options.colab and (options.no_compiler or "wheel" not in options.source):
        parser.error("--colab needs a wheel that has the kernels")
    for version in options.python:
        with tempfile.TemporaryDirectory() as folder:
            check(version, Path(folder), options)


if __name__ == "__main__":
    main()
