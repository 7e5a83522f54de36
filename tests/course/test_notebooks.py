import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from solved import CHECK, GUESS, solved

from tinyhybrid.course import exercises
from tinyhybrid.course._exercise import Prediction
from tinyhybrid.course._registry import names

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
PREDICT = re.compile(r'\bpredict\(\s*"')  # with or without a guess
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def code_of(path):
    cells = nbformat.read(path, as_version=4).cells
    return "\n".join(cell.source for cell in cells if cell.cell_type == "code")


def test_every_exercise_and_prediction_is_in_a_lesson():
    code = "\n".join(map(code_of, LESSONS))
    assert set(CHECK.findall(code)) == set(exercises())
    assert {name for _, name in GUESS.findall(code)} == set(names(Prediction))


@each_lesson
def test_a_lesson_asks_the_reader_to_work(path):
    assert len(set(CHECK.findall(code_of(path)))) >= 3 and GUESS.search(code_of(path))


@each_lesson
def test_a_lesson_reads_well_without_running(path):
    text, notebook = path.read_text("utf-8"), nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert path.stat().st_size < 1_000_000
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert all(output.output_type != "error" for cell in code for output in cell.outputs)
    assert "vnd.jupyter.widget" not in text
    assert not re.search(r'[ "\'(]/(home|opt|tmp|Users|usr|root)/', text)
    assert "Not tried yet" in text and "✓ Correct" not in text and "Well predicted" not in text


@each_lesson
def test_a_solved_lesson_passes_with_each_cell_run_twice(path, tmp_path):
    can_compile = sys.platform == "linux" and shutil.which("cc") and shutil.which("c++")
    if path.stem.endswith("kernels") and not can_compile:
        pytest.skip("needs a C compiler, and for the simulator Linux and a C++ compiler")
    code = [cell.source for cell in solved(path).cells if cell.cell_type == "code"]
    cells = [nbformat.v4.new_code_cell(source) for source in code for _ in range(2)]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), timeout=600)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    for cell in client.execute(cwd=tmp_path, env=environment).cells:
        text = "\n".join(each.get("data", {}).get("text/plain", "") for each in cell.outputs)
        assert text.count("✓ Correct") == len(CHECK.findall(cell.source)), text
        assert text.count("✓ Well predicted") == len(PREDICT.findall(cell.source)), text
        assert "has been changed" not in text, text


@each_lesson
def test_every_output_is_compared(path):
    assert not re.search("nbval[-_](ignore|skip)", path.read_text("utf-8"), re.IGNORECASE)


@each_lesson
def test_the_source_that_a_lesson_points_to_is_there(path):
    last = nbformat.read(path, as_version=4).cells[-1].source
    links = re.findall(r"\[([^\]]+)\]\(([^)]+)\)", last)
    assert not any("`" in words for words, _ in links)  # JupyterLab would not colour it as a link
    texts = {target: (path.parent / target).read_text("utf-8") for _, target in links}
    source = "".join(text for target, text in texts.items() if not target.endswith(".ipynb"))
    names = {part for name in re.findall(r"`([\w.]+)`", last) for part in name.split(".")}
    assert source and [name for name in names if not re.search(rf"\b{name}\b", source)] == []


@each_lesson
def test_the_index_and_the_syllabus_list_a_lesson(path):
    for page in ("notebooks/index.ipynb", "docs/teaching.md"):
        assert f"{path.name})" in (ROOT / page).read_text("utf-8")
