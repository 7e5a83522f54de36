"""Rewrite the list of operators at the end of docs/mxnet.md, from the registry."""

from __future__ import annotations

import textwrap
from pathlib import Path

import tinyhybrid as mx

PAGE = Path(__file__).parents[1] / "docs" / "mxnet.md"
HEADING = "## Operators\n"
NAMESPACES = "nd nd.contrib nd.image nd.linalg nd.random nd.sparse np np.linalg np.random npx"


def section() -> str:
    parts = [HEADING + "\n`tools/list_operators.py` writes this list. `mx.sym` mirrors `mx.nd`."]
    for path in NAMESPACES.split():
        module = mx
        for name in path.split("."):
            module = getattr(module, name)
        names = sorted(name for name in module.__all__ if callable(getattr(module, name)))
        parts.append(textwrap.fill(f"**{path}**: " + ", ".join(f"`{n}`" for n in names), 100))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text("utf-8").partition(HEADING)[0] + section(), "utf-8")
