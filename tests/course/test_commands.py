import csv
import io
import re
import sys

import nbformat
import pytest

from tinyhybrid.__main__ import main

CHECK = "from tinyhybrid.course import check\n"
RIGHT = CHECK + "check('tape.diamond', dict(d=6, c=15, b=45, a=36))"
WRONG = CHECK + "check('tape.diamond', dict(d=6, c=9, b=45, a=36))"


def submit(path, *cells):
    path.parent.mkdir(exist_ok=True)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "only-on-my-laptop", "display_name": "Mine"}
    nbformat.write(notebook, path)


def rows_of(text):
    return {row["notebook"]: row for row in csv.DictReader(io.StringIO(text))}


def test_lab_copies_the_course_with_links_that_lead_somewhere(tmp_path):
    main(["lab", str(tmp_path), "--copy-only"])
    lessons = {path.name for path in tmp_path.glob("[0-9]*.ipynb")}
    assert {"00-tour.ipynb", "07-convolution.ipynb"} <= lessons
    for path in tmp_path.glob("*.ipynb"):
        cells = nbformat.read(path, as_version=4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        links = set(re.findall(r"\]\((?!https?:)([^)#]+)", text))
        assert [link for link in links if not (tmp_path / link).is_file()] == [], path.name
        assert path.name != "index.ipynb" or links >= lessons


def test_lab_keeps_edits_and_brings_back_what_is_missing(tmp_path, capsys):
    main(["lab", str(tmp_path), "--copy-only"])
    edited = [tmp_path / "01-arrays.ipynb", tmp_path / "source/_core/ops/conv.py"]
    for path in edited:
        path.write_text("my work")
    (tmp_path / "02-tape.ipynb").unlink()
    main(["lab", str(tmp_path), "--copy-only"])
    assert [path.read_text() for path in edited] == ["my work"] * 2
    assert (tmp_path / "02-tape.ipynb").is_file()
    assert f"{tmp_path}: 1." in capsys.readouterr().out


def test_lab_gives_jupyter_the_index_and_no_settings_of_its_own(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("jupyterlab.labapp.main", calls.append)
    monkeypatch.chdir(tmp_path)
    main(["lab"])
    main(["lab", "--jupyter", "--no-browser"])
    folder = str(tmp_path.resolve() / "tinyhybrid-course")
    given = [folder, "--LabApp.default_url=/lab/tree/index.ipynb"]
    assert calls == [given, [*given, "--no-browser"]]


def test_grade_gives_each_notebook_its_own_row(tmp_path, capfd):
    submit(tmp_path / "a-crash.ipynb", RIGHT, "import os; os._exit(1)", WRONG)
    submit(tmp_path / "=1+1.ipynb", "import os; os.system('echo noise'); 1 / 0", WRONG)
    submit(tmp_path / "zoë/work.ipynb", WRONG, "open('litter', 'w'); input()", RIGHT)
    submit(tmp_path / ".ipynb_checkpoints/old.ipynb", RIGHT)
    (tmp_path / "damaged.ipynb").write_text("{")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    main(["grade", str(tmp_path)])
    rows = rows_of(capfd.readouterr().out)
    assert {name: (r["run"], r["passed"], r["tape.diamond"]) for name, r in rows.items()} == {
        "a-crash.ipynb": ("crashed", "1", "passed"),
        "'=1+1.ipynb": ("finished", "0", "failed"),
        "damaged.ipynb": ("unreadable", "0", "not run"),
        "zoë/work.ipynb": ("finished", "1", "passed"),
    }
    assert "c is used twice" in rows["'=1+1.ipynb"]["feedback"]
    assert rows["'=1+1.ipynb"]["errors"].startswith("cell 1: ZeroDivisionError")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="asks whether a POSIX process lives")
def test_grade_ends_a_notebook_that_prints_for_ever(tmp_path):
    import os

    record = (
        f"import os, pathlib; pathlib.Path({str(tmp_path)!r}, 'id').write_text(str(os.getpid()))"
    )
    submit(tmp_path / "endless.ipynb", record, "while True: print('again')")
    submit(tmp_path / "next.ipynb", "1")
    main(["grade", str(tmp_path), "--timeout", "4", "-o", str(tmp_path / "marks.csv")])
    rows = rows_of((tmp_path / "marks.csv").read_text("utf-8-sig"))
    assert [row["run"] for row in rows.values()] == ["timed out", "finished"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "id").read_text()), 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lab work.ipynb", "cannot copy the course"),
        ("lab --copy-only --jupyter --no-browser", "leave out --jupyter"),
        ("grade nowhere", "not a folder"),
        ("grade empty", "no notebooks"),
        ("grade . --timeout 0", "above 0"),
        ("grade . -o work.ipynb", "should name a CSV file"),
        ("grade . -o nowhere/marks.csv", "cannot write"),
    ],
)
def test_a_wrong_command_says_why(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    submit(tmp_path / "work.ipynb", "1")
    with pytest.raises(SystemExit, match=message):
        main(words.split())
