"""The lessons as the web site gets them. The tests in `tests/site` need the whole site built."""

import json
import runpy

import nbformat
from handed_in import ROOT
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output


def test_a_cell_that_stands_aside_says_so_once_and_asks_for_no_guess(tmp_path, monkeypatch):
    code, tags = 'predict("a.b", experiment, guess=...)', ["needs-compiler", "needs-download"]
    outputs = [
        new_output("stream", text="stored\n"),
        new_output("display_data", {"text/plain": "○ Predict first. Replace `...`."}),
    ]
    cells = [
        new_markdown_cell("[The source](../a.py)", metadata={"tags": tags}),
        new_code_cell(code, outputs=outputs, metadata={"tags": tags}),
        new_code_cell(code.replace("a.b", "a.c"), outputs=outputs),
    ]
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "a.py").write_text("")
    lesson = new_notebook(cells=cells, metadata={"kernelspec": {"name": "", "display_name": ""}})
    nbformat.write(lesson, tmp_path / "notebooks/03b-more.ipynb")
    nbformat.write(new_notebook(metadata=lesson.metadata), tmp_path / "notebooks/index.ipynb")
    monkeypatch.syspath_prepend(ROOT / "tools/site")
    monkeypatch.setattr("places.ROOT", tmp_path)
    stand_aside = runpy.run_path(str(ROOT / "tools/site/lessons.py"))["write"](tmp_path / "site")

    notice = "This cell needs a compiler and a download, so it does not run in a browser."
    assert list(stand_aside) == [code] and (tmp_path / "site/a.py").is_file()
    shown = [each["text/plain"] for each in stand_aside[code]]
    assert shown == [f"{notice} Below is its stored output.", "stored\n"]
    _, aside, live = json.loads((tmp_path / "site/notebooks/03b-more.ipynb").read_text())["cells"]
    assert "Predict first" not in str(aside) and "Predict first" in str(live)
