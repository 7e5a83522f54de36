"""A verdict as the student sees it: a coloured box in a notebook, and otherwise a line of text."""

from __future__ import annotations

import html
import sys

GREEN, ORANGE, BLUE, GREY = "#009E73", "#D55E00", "#0072B2", "#888888"


def show(title: str, message: str, colour: str) -> None:
    """What stands between backticks is shown as code."""
    text, ipython = f"{title} {message}".strip(), sys.modules.get("IPython")
    if ipython is None or ipython.get_ipython() is None:
        print(text)
        return
    parts = html.escape(message).split("`")
    words = "".join(f"<code>{part}</code>" if i % 2 else part for i, part in enumerate(parts))
    style = f"border-left:4px solid {colour};background:{colour}18;padding:.5em .8em"
    box = f'<div style="{style};white-space:pre-wrap"><b>{html.escape(title)}</b> {words}</div>'
    ipython.display.display({"text/plain": text, "text/html": box}, raw=True)
