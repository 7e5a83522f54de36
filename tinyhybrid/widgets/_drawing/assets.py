"""The hand-written scripts and styles."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

_WIDGETS = Path(__file__).parents[1]
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.-]+)";\n', re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*\*[^/]*\*/")


@cache
def asset(name: str) -> str:
    """An installed package has them in `static`, and a checkout in `widgets` at its top."""
    for folder in (_WIDGETS / "static", _WIDGETS.parents[1] / "widgets"):
        if (folder / name).is_file():
            return (folder / name).read_text(encoding="utf-8")
    raise FileNotFoundError(f"the view's file {name} is missing: reinstall tinyhybrid")


@cache
def script(name: str) -> str:
    """A module with all that it imports in front of it, since a widget gets just one string."""
    joined: dict[str, str] = {}

    def add(module: str) -> None:
        if module not in joined:
            for needed in _IMPORT.findall(asset(module)):
                add(needed)
            joined[module] = _IMPORT.sub("", asset(module))

    add(name)
    lines = map(str.lstrip, "\n".join(joined.values()).splitlines())
    # Without indents and comments, since every widget saves its own copy.
    return "\n".join(line for line in lines if not _COMMENT.fullmatch(line))
