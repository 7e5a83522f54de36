"""Builds the course as a static web site: `python run.py site [package ...]` runs this."""

from __future__ import annotations

import argparse
import json
import shutil
from pathlib import Path

import lessons
import runtime
from places import HERE, ROOT, WORK, emptied, run

SITE = ROOT / "dist" / "site"
_PYTHON = "static/python"
_LAB_SETTINGS = {
    "@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 1},  # seconds
    # Each kernel is a Python of its own in the tab's memory, so it ends when its lesson is closed.
    "@jupyterlab/notebook-extension:tracker": {"kernelShutdown": True, "windowingMode": "none"},
}


def build(extras: list[str]) -> None:
    draft = emptied(WORK / "draft" / "site")
    packages = runtime.write(draft / "python", extras)
    stand_aside = lessons.write(draft / "lite" / "files")
    (draft / "python" / "stand-aside.json").write_text(json.dumps(stand_aside))
    print("Building JupyterLite", flush=True)
    site = _jupyterlite(draft / "lite", packages)
    (site / _PYTHON).parent.mkdir(exist_ok=True)
    (draft / "python").rename(site / _PYTHON)
    shutil.copy(HERE / "page.js", site / "static")
    page = site / "lab" / "index.html"
    start, rest = page.read_text("utf-8").split("<head>")
    page.write_text(f'{start}<head><script src="../static/page.js"></script>{rest}', "utf-8")
    (site / ".nojekyll").touch()  # or GitHub Pages hides names that begin with an underscore
    emptied(SITE).rmdir()
    shutil.move(site, SITE)
    print(f"The site is in {SITE}. To try it:\n    python -m http.server -b 127.0.0.1 -d {SITE}")


def _jupyterlite(folder: Path, packages: list[str]) -> Path:
    kernel = {
        "pyodideUrl": f"./{_PYTHON}/loader.mjs",
        "disablePyPIFallback": True,
        "loadPyodideOptions": {"packages": packages, "env": {"PYTHONSTARTUP": runtime.STARTUP}},
    }
    settings = {
        "appName": "tinyhybrid",
        "exposeAppInBrowser": True,  # for `page.js`
        "litePluginSettings": {"@jupyterlite/pyodide-kernel-extension:kernel": kernel},
    }
    whole = {"jupyter-lite-schema-version": 0, "jupyter-config-data": settings}
    (folder / "jupyter-lite.json").write_text(json.dumps(whole))
    (folder / "overrides.json").write_text(json.dumps(_LAB_SETTINGS))
    options = ["--apps=lab", "--no-sourcemaps", "--no-unused-shared-packages"]
    run("jupyter-lite", "build", "--output-dir=output", *options, folder=folder)
    return folder / "output"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python run.py site")
    parser.add_argument("package", nargs="*", help="more from Pyodide, such as matplotlib or scipy")
    build(parser.parse_args().package)
