"""Every lesson, with its solutions. TINYHYBRID_SCREENSHOTS names a folder for pictures."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_lab import ROOT, settled

LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
_WIDGET = "application/vnd.jupyter.widget-view+json"


def printed(outputs):
    return "".join("".join(each["text"]) for each in outputs if each["output_type"] == "stream")


def as_text(outputs):
    shown = (each.get("text") or each["data"].get("text/plain", "") for each in outputs)
    return "".join(map("".join, shown))


@pytest.fixture
def tab(visitor, path):
    if visitor.page.url == "about:blank":
        visitor.go(path.name)
    else:
        visitor.command("docmanager:open", path=f"notebooks/{path.name}")
        visitor.wait_until_ready()
    yield visitor
    visitor.page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    visitor.command("application:close-all")
    visitor.page.locator(".jp-Notebook").wait_for(state="detached")


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_prints_what_it_stores_has_live_views_and_passes_its_checks(tab, path):
    cells, checks = nbformat.read(path, as_version=4).cells, []
    for index, cell in enumerate(cells):
        if cell.cell_type == "markdown":
            if solution := re.search(r"<details>.*?```python\n(.*?)```", cell.source, re.DOTALL):
                for check in checks:
                    tab.add(solution[1])
                    tab.run(check)
                    marks = as_text(tab.cells()[check]["outputs"])
                    assert marks.count("✓ Correct") == cells[check].source.count("check(")
                checks = []
            continue
        element = tab.run(index)
        outputs = tab.cells()[index]["outputs"]
        tags = cell.metadata.get("tags", ())
        if any(tag.startswith("needs-") for tag in tags):
            assert "does not run in a browser" in as_text(outputs[:1])
            assert as_text(outputs[1:]) == as_text(cell.outputs)
            continue
        assert "varying-output" in tags or printed(outputs) == printed(cell.outputs), cell.source
        views = sum(_WIDGET in each.get("data", {}) for each in outputs)
        assert views == str(cell.outputs).count('class="th-static-'), cell.source
        for number in range(views):
            settled(element.locator(".th-view").nth(number))
        checks += [index] * ("check(" in cell.source and "Not tried" in as_text(outputs))
    assert not checks
    if folder := os.environ.get("TINYHYBRID_SCREENSHOTS"):
        size = tab.page.viewport_size
        height = tab.page.locator(".jp-WindowedPanel-viewport").evaluate("e => e.scrollHeight")
        tab.page.set_viewport_size({**size, "height": height + 200})
        tab.cell(0).scroll_into_view_if_needed()
        tab.page.screenshot(path=Path(folder, f"{path.stem}.png"))
        tab.page.set_viewport_size(size)
