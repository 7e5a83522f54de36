"""The files that a visitor sees: the lessons, and the source that they link to."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Any

from places import ROOT

#: A cell with one of these tags does not run in a browser.
_NEEDS = {"needs-compiler": "a compiler", "needs-download": "a download"}
_NOTICE = "This cell needs {}, so it does not run in a browser. {}"
#: How `check` and `predict` ask for an attempt, which a cell that stands aside could not take.
_INVITATION = "○"
_STYLE = "border-left:4px solid #888;background:#88888818;padding:.5em .8em"


def write(folder: Path) -> dict[str, list[Any]]:
    """Returns what to show in place of each cell that stands aside, by its code."""
    stand_aside = {}
    for path in [*ROOT.glob("notebooks/[0-9]*.ipynb"), ROOT / "notebooks/index.ipynb"]:
        notebook = json.loads(path.read_text("utf-8"))
        notebook["metadata"]["kernelspec"] |= {"name": "python", "display_name": "Python (Pyodide)"}
        for cell in notebook["cells"]:
            source = "".join(cell["source"])
            for link in re.findall(r"\]\(\.\./([^)#]+)", source):
                shutil.copy(ROOT / link, _made_room_for(folder / link))
            needs = [_NEEDS[tag] for tag in cell["metadata"].get("tags", ()) if tag in _NEEDS]
            if needs and cell["cell_type"] == "code":
                cell["outputs"] = [each for each in cell["outputs"] if not _invites(each)]
                shown = stand_aside[source] = _in_place_of(cell["outputs"], " and ".join(needs))
                cell["outputs"].insert(
                    0, {"output_type": "display_data", "data": shown[0], "metadata": {}}
                )
        _made_room_for(folder / "notebooks" / path.name).write_text(json.dumps(notebook, indent=1))
    return stand_aside


def _invites(output: dict[str, Any]) -> bool:
    return "".join(output.get("data", {}).get("text/plain", "")).startswith(_INVITATION)


def _in_place_of(outputs: list[Any], need: str) -> list[dict[str, str]]:
    words = _NOTICE.format(need, "Below is its stored output." if outputs else "").strip()
    shown = [{"text/plain": words, "text/html": f'<div style="{_STYLE}">{words}</div>'}]
    for output in outputs:
        data = output.get("data") or {"text/plain": output["text"]}
        shown.append({kind: "".join(lines) for kind, lines in data.items()})
    return shown


def _made_room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
