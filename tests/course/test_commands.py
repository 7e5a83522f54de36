import re
import sys
from pathlib import Path

import nbformat
import pytest
from handed_in import ROOT, submit

from tinyhybrid.__main__ import main


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def links_of(path):
    cells = nbformat.read(path, as_version=4).cells
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return set(re.findall(r"\]\((?!https?:)([^)#]+)", text))


def test_lab_copies_the_course_with_links_that_lead_somewhere(tmp_path):
    main(["lab", str(tmp_path), "--copy-only"])
    lessons = {path.name for path in tmp_path.glob("[0-9]*.ipynb")}
    assert {"00-tour.ipynb", "07-convolution.ipynb"} <= lessons
    for path in tmp_path.glob("*.ipynb"):
        links = links_of(path)
        assert [link for link in links if not (tmp_path / link).is_file()] == [], path.name
        assert path.name != "index.ipynb" or links >= lessons


def test_lab_keeps_edits_and_brings_back_what_is_missing(tmp_path, capsys):
    main(["lab", str(tmp_path), "--copy-only"])
    edited = [tmp_path / "01-arrays.ipynb", min(files_in(tmp_path / "source"))]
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


@pytest.mark.parametrize(
    ("name", "inside", "words"),
    [
        ("tinyhybrid-course", ".", []),
        ("tinyhybrid-course", "source", []),
        ("tinyhybrid-course", ".", ["."]),
        ("mine", ".", []),
        ("mine", ".", ["mine"]),
        ("mine", "source", ["./mine/"]),
    ],
)
def test_lab_inside_a_copy_uses_that_copy(name, inside, words, tmp_path, monkeypatch):
    main(["lab", str(tmp_path / name), "--copy-only"])
    before = files_in(tmp_path)
    (tmp_path / name / "02-tape.ipynb").unlink()
    monkeypatch.chdir(tmp_path / name / inside)
    main(["lab", *words, "--copy-only"])
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    ("inside", "words"),
    [
        ("notebooks", []),
        ("notebooks", ["."]),
        (".", ["notebooks"]),
        (".", ["tinyhybrid"]),
        ("tinyhybrid/course", []),
    ],
)
@pytest.mark.parametrize("clone", ["this", "another"])
def test_lab_writes_nothing_among_the_originals(clone, inside, words, tmp_path, monkeypatch):
    for name in ("tinyhybrid/course/_lab.py", "notebooks/index.ipynb"):
        submit(tmp_path / name)
    monkeypatch.setattr("tinyhybrid.course._lab._add", lambda path, _: pytest.fail(str(path)))
    monkeypatch.chdir((ROOT if clone == "this" else tmp_path) / inside)
    with pytest.raises(SystemExit, match="among tinyhybrid's own files"):
        main(["lab", *words, "--copy-only"])


def test_an_older_copy_gets_new_lessons_with_their_index_and_source(tmp_path, monkeypatch):
    main(["lab", str(tmp_path), "--copy-only"])
    new = tmp_path / "16-language-models.ipynb"
    new.unlink()
    submit(tmp_path / "index.ipynb", "# [0. A tour](00-tour.ipynb)")
    for path in files_in(tmp_path / "source"):
        path.write_text("as it was once")
    before, calls = files_in(tmp_path), []
    monkeypatch.setattr("jupyterlab.labapp.main", calls.append)
    main(["lab", str(tmp_path)])
    after = files_in(tmp_path)
    assert before.items() < after.items() and new.name in links_of(tmp_path / "index-2.ipynb")
    sources = [Path(link) for link in links_of(new) if link.startswith("source")]
    assert sources
    for link in sources:
        assert after[tmp_path / link] == ROOT.joinpath("tinyhybrid", *link.parts[1:]).read_bytes()
    main(["lab", str(tmp_path)])
    assert files_in(tmp_path) == after
    assert [call[1] for call in calls] == ["--LabApp.default_url=/lab/tree/index-2.ipynb"] * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lab work.ipynb", "cannot copy the course"),
        ("lab --copy-only --jupyter --no-browser", "leave out --jupyter"),
        ("grade nowhere", "not a folder"),
        ("grade empty", "no notebooks"),
        ("grade . --timeout 0", "--timeout must be a number above 0"),
        ("grade . --memory nan", "--memory must be a number above 0"),
        ("grade . -o work.ipynb", "should name a CSV file"),
        ("grade . -o WORK.IPyNB", "should name a CSV file"),
        ("grade . -o Untitled0", "should name a CSV file"),
        ("grade . -o marks.XLSX", "should name a CSV file"),
        ("grade . -o empty", "should name a CSV file"),
        ("grade . -o nowhere/marks.csv", "cannot write"),
        ("grade . --exercises absent.py", "no file"),
        ("grade . --exercises week-3.py", "a name like week_3.py"),
        ("grade . --exercises numpy.py", "another module is called numpy"),
        ("grade . --exercises wave.py", "another module is called wave"),
        ("grade . --exercises plain_file.py", "no function under `@exercise`"),
        ("grade . --exercises faulty_file.py", r"ZeroDivisionError.*faulty_file.py, line 2"),
    ],
)
def test_a_wrong_command_says_why_and_changes_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("path", "meta_path"):
        monkeypatch.setattr(sys, name, list(getattr(sys, name)))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "empty").mkdir()
    for name in ("work.ipynb", "Untitled0"):
        submit(tmp_path / name, "1")
    for name in ("week-3", "numpy", "wave", "plain_file", "faulty_file"):
        (tmp_path / f"{name}.py").write_text("x = 1\n" + "x / 0" * (name == "faulty_file"))
    before = files_in(tmp_path)
    with pytest.raises(SystemExit, match=message) as caught:
        main(words.split())
    assert files_in(tmp_path) == before and "\n" not in str(caught.value)
