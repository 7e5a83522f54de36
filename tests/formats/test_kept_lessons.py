"""`kept/lessons.json` has the code and solutions of the lessons of 0.1. Never rewrite it.

Students hold copies of those lessons, which must run and be graded for ever.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from handed_in import ROOT, submit
from solved import CHECK, SOLUTION

from tinyhybrid.course import exercises
from tinyhybrid.course._grade import grade

LESSONS = json.loads((Path(__file__).with_name("kept") / "lessons.json").read_text("utf-8"))
#: By code cell, the claims that `forward` runs only as it is traced. It now runs whenever it has an
#: effect to repeat, as the counters in these cells do. No mark depends on them.
NO_LONGER_TRUE = {
    "08-hybridize.ipynb": {2: "(before[-1], after[-1]) == (9, 3)", 3: "len(live.retraces) == 1"},
    "10-dynamic-shapes.ipynb": {3: "miner.runs == 1"},
}


@pytest.fixture(autouse=True)
def _offline_and_compiled_once(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    if sys.dont_write_bytecode:  # then each kernel would compile the whole package
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))


def with_solutions(cells):
    """A solution follows its check, and a student pastes it before that."""
    code = []
    for cell in cells:
        if "code" in cell:
            code.append(cell["code"])
        else:
            code.insert(-1, SOLUTION.search(cell["markdown"])[1])
    return code


@pytest.mark.parametrize("name", LESSONS)
def test_a_solved_lesson_gets_full_marks(name, tmp_path):
    if name == "13-kernels.ipynb" and not (shutil.which("cc") and shutil.which("c++")):
        pytest.skip("needs a C and a C++ compiler")
    code = with_solutions(LESSONS[name])
    submission = grade(submit(tmp_path / name, *code), name, seconds=600)
    claims = NO_LONGER_TRUE.get(name, {})
    assert all(f"assert {claim}" in code[number - 1] for number, claim in claims.items())
    assert submission.run == "finished"
    assert submission.errors == [f"cell {number}: AssertionError:" for number in claims]
    assert [result for result in submission.results.values() if not result] == []
    assert set() != set(CHECK.findall("\n".join(code))) == set(submission.results)
    assert set(submission.results) <= set(exercises())  # so each has a column


def test_what_they_import_comes_with_the_course():
    code = "\n".join(source for cells in LESSONS.values() for source in with_solutions(cells))
    imported = set(re.findall(r"^\s*(?:import|from|%load_ext) (\w+)", code, re.MULTILINE))
    project = (ROOT / "pyproject.toml").read_text("utf-8")
    lists = re.findall(r"^(?:dependencies|course) = \[(.*?)\]$", project, re.MULTILINE | re.DOTALL)
    installed = set(re.findall(r'"(\w+)', "".join(lists)))
    assert "matplotlib" in imported
    assert imported - installed - sys.stdlib_module_names == {"tinyhybrid"}
