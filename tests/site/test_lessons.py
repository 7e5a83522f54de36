"""Every lesson, with its solutions. TINYHYBRID_SCREENSHOTS names a folder for pictures."""

import os
from pathlib import Path

import nbformat
import pytest
from jupyter_lab import ROOT, settled
from solved import CHECK, GUESS, solved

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


def stands_aside(cell):
    return any(tag.startswith("needs-") for tag in cell.metadata.get("tags", ()))


def run(tab, index):
    """A cell's outputs, and how many views it has, once they are drawn."""
    element = tab.run(index)
    outputs = tab.cells()[index]["outputs"]
    views = sum(_WIDGET in each.get("data", {}) for each in outputs)
    for number in range(views):
        settled(element.locator(".th-view").nth(number))
    return outputs, views


def run_as_handed_out(tab, index, cell):
    outputs, views = run(tab, index)
    if stands_aside(cell):
        stored = [each for each in cell.outputs if not as_text([each]).startswith("○")]
        assert "does not run in a browser" in as_text(outputs[:1])
        assert as_text(outputs[1:]) == as_text(stored)
        return
    if "varying-output" not in cell.metadata.get("tags", ()):
        assert printed(outputs) == printed(cell.outputs), cell.source
    assert views == str(cell.outputs).count('class="th-static-'), cell.source
    assert as_text(outputs).count("○ Predict first") == len(GUESS.findall(cell.source))


def run_solved(tab, index, cell, source):
    has_guesses = len(GUESS.findall(cell.source))
    if source != cell.source and (has_guesses or not stands_aside(cell)):
        tab.rewrite(index, source)
    text = as_text(run(tab, index)[0])
    if stands_aside(cell):
        assert "does not run in a browser" in text
        return
    assert text.count("✓ Correct") == len(CHECK.findall(source)), text
    assert text.count("✓ Well predicted") == has_guesses and "has been changed" not in text, text


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_prints_what_it_stores_has_live_views_and_passes_when_solved(tab, path):
    cells, answers = nbformat.read(path, as_version=4).cells, solved(path).cells
    code = [index for index, cell in enumerate(cells) if cell.cell_type == "code"]
    for index in code:
        run_as_handed_out(tab, index, cells[index])
    for index in code:
        run_solved(tab, index, cells[index], answers[index].source)
    if folder := os.environ.get("TINYHYBRID_SCREENSHOTS"):
        size = tab.page.viewport_size
        height = tab.page.locator(".jp-WindowedPanel-viewport").evaluate("e => e.scrollHeight")
        tab.page.set_viewport_size({**size, "height": height + 200})
        tab.cell(0).scroll_into_view_if_needed()
        tab.page.screenshot(path=Path(folder, f"{path.stem}.png"))
        tab.page.set_viewport_size(size)
