import re
from pathlib import Path

import nbformat
import pytest

from tinyhybrid.course import exercises
from tinyhybrid.course._grade import grade

ROOT = Path(__file__).parents[2]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def checked_in(path):
    code = [c.source for c in nbformat.read(path, as_version=4).cells if c.cell_type == "code"]
    return re.findall(r'\bcheck\(\s*"([\w.]+)"', "\n".join(code))


def test_every_exercise_is_in_a_lesson():
    assert {name for path in LESSONS for name in checked_in(path)} == set(exercises())


@each_lesson
def test_a_lesson_reads_well_without_running(path):
    text, notebook = path.read_text("utf-8"), nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert path.stat().st_size < 1_000_000
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert all(output.output_type != "error" for cell in code for output in cell.outputs)
    assert "vnd.jupyter.widget" not in text
    assert not re.search(r'[ "\'(]/(home|opt|tmp|Users|usr|root)/', text)
    assert "Not tried yet" in text


@each_lesson
def test_the_folded_solutions_pass_when_a_student_pastes_them(path, tmp_path, monkeypatch):
    notebook, cells = nbformat.read(path, as_version=4), []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cells.append(cell)
        elif found := re.search(r"<details>.*?```python\n(.*?)```", cell.source, re.DOTALL):
            cells.insert(-1, nbformat.v4.new_code_cell(found[1]))  # before the cell that checks
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / path.name)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    submission = grade(tmp_path / path.name, path.name, seconds=600)
    assert (submission.run, submission.errors) == ("finished", [])
    assert [result for result in submission.results.values() if not result] == []
    assert set(submission.results) == set(checked_in(path)) != set()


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
