"""What a view's script starts from, in a notebook or in a page of its own."""

from __future__ import annotations

import base64
import json
import traceback
import zlib
from typing import TYPE_CHECKING

from .._drawing.assets import asset, script
from .._drawing.svg import escape
from .plain import plain

if TYPE_CHECKING:
    from .report import Report


def styles(report: Report) -> str:
    return "\n".join(map(asset, ["picture.css", "view.css", f"{report._script}.css"]))


def packed(report: Report) -> bytes:
    """Compressed, since it is saved with the widget's state."""
    try:
        payload = report._payload()
    except Exception as error:
        payload = {"bug": str(error), "traceback": traceback.format_exc()}
    payload = {"verdict": report.verdict, "status": report._status(), **payload}
    payload["can_renew"] = hasattr(report, "_renew")
    return zlib.compress(json.dumps(plain(payload, finite=True), separators=(",", ":")).encode())


def page(report: Report) -> str:
    """An HTML file in which all that needs no kernel still works."""
    module = base64.b64encode(script(f"{report._script}.js").encode()).decode()
    return f"""<!doctype html>
<meta charset="utf-8">
<title>{escape(report.verdict)}</title>
<style>{styles(report)}</style>
{report._static_output("th-static")}
<div id="view"></div>
<script type="module">
import view, {{ withoutKernel }} from "data:text/javascript;base64,{module}";
const model = withoutKernel("{base64.b64encode(packed(report)).decode()}");
view.render({{ model, el: document.getElementById("view") }});
</script>
"""
