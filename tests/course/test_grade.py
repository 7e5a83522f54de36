"""`tinyhybrid grade`, on what students hand in and on what they get wrong."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import zipfile

import nbformat
import psutil
import pytest
from handed_in import ROOT, notebook_of, rows_of, submit

from tinyhybrid.__main__ import main
from tinyhybrid.course import _grade, _grade_folder
from tinyhybrid.course._handed_in import find_notebooks, read_code

CHECK = "from tinyhybrid.course import check\n"
RIGHT = CHECK + "check('tape.diamond', dict(d=6, c=15, b=45, a=36))"
WRONG = CHECK + "check('tape.diamond', dict(d=6, c=9, b=45, a=36))"
COMMAND = [sys.executable, "-m", "tinyhybrid", "grade"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals and file names")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def marks(tmp_path):
    def graded(*options):
        main(["grade", str(tmp_path), "-o", "marks.csv", *options])
        return rows_of((tmp_path / "marks.csv").read_text("utf-8-sig"))

    return graded


def claim(exercise="tape.diamond", status="passed", message=""):
    """Code that writes a result as `check` does, without the time that importing takes."""
    line = json.dumps({"exercise": exercise, "status": status, "message": message})
    opening = "with open(__import__('os').environ['TINYHYBRID_COURSE_RESULTS'], 'a') as f:"
    return f"{opening} print({line!r}, file=f)"


def leave_id(path, process="__import__('os').getpid()"):
    return f"with open({str(path)!r}, 'w') as f: f.write(str({process}))"


def test_each_notebook_gets_its_own_row(tmp_path, capfd):
    submit(tmp_path / "a-crash.ipynb", RIGHT, "import os; os._exit(1)", WRONG)
    noisy = "import os; os.system('echo noise'); 1 / 0"
    submit(tmp_path / "=1+1.IPYNB", noisy, WRONG, encoding="utf-8-sig")
    slips = ["open('litter', 'w'); input()", "exit()", "quit()", "raise SystemExit", "if"]
    submit(tmp_path / "zoë/work.ipynb", WRONG, *slips, RIGHT, "import mxnet; mxnet.nd.ones(1)")
    (tmp_path / "damaged.ipynb").write_text("{")
    (tmp_path / "late.zip").write_text("")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    main(["grade", str(tmp_path)])
    printed, said = capfd.readouterr()
    rows = rows_of(printed)
    assert {name: (r["run"], r["passed"], r["tape.diamond"]) for name, r in rows.items()} == {
        "a-crash.ipynb": ("crashed", "1", "passed"),
        "'=1+1.IPYNB": ("finished", "0", "failed"),
        "damaged.ipynb": ("unreadable", "0", "not run"),
        "zoë/work.ipynb": ("finished", "1", "passed"),
    }
    assert rows["'=1+1.IPYNB"]["feedback"].startswith("tape.diamond: ")
    assert rows["'=1+1.IPYNB"]["errors"].startswith("cell 1: ZeroDivisionError")
    assert re.findall(r"cell (\d):", rows["zoë/work.ipynb"]["errors"]) == list("23456")
    assert "Left out, as not notebooks: 'late.zip'" in said
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_notebooks_are_told_from_what_comes_with_them(tmp_path):
    wanted = [
        "A.IpYnB",
        "b.ipynb.txt",
        "c.ipynb (1)",
        "d.ipynb/[1] e.ipynb",
        ".f.ipynb",
        "-g.ipynb",
    ]
    litter = ["__MACOSX/x/a.ipynb", "._a.ipynb", ".~a.ipynb", ".ipynb_checkpoints/a.ipynb"]
    for name in [*wanted, *litter, ".DS_Store", "h.ipynb.zip"]:
        submit(tmp_path / name)
    found = sorted(tmp_path / name for name in wanted)
    assert find_notebooks(tmp_path) == (found, [tmp_path / "h.ipynb.zip"])


CELLS = ["name = 'zoë'\nprint(name)", "2"]
PLAIN = json.dumps(notebook_of(*CELLS), indent=1, ensure_ascii=False)
OLDER = nbformat.writes(nbformat.reads(PLAIN, as_version=4), version=3)
BARE = {"cells": [{"cell_type": "code", "source": cell, "id": "same"} for cell in CELLS]}
SAVED = {
    "no cell ids": PLAIN.encode(),
    "a byte-order mark": PLAIN.encode("utf-8-sig"),
    "by PowerShell": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "version 3": OLDER.encode("utf-8-sig"),
    "no metadata": json.dumps(BARE).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_notebook_is_read_however_it_was_saved(way, tmp_path):
    (tmp_path / "a.ipynb").write_bytes(SAVED[way])
    assert read_code(tmp_path / "a.ipynb") == CELLS


ODD_CELL = PLAIN.replace('"code"', '"Code"').encode()
DAMAGED = [b"", b"<html>", b"[]", b'{"cells": 3}', b"\xff", b"[" * 10**5, ODD_CELL]


@pytest.mark.parametrize("content", DAMAGED, ids=range(len(DAMAGED)))
def test_what_is_no_notebook_is_unreadable(content, tmp_path, marks):
    (tmp_path / "a.ipynb").write_bytes(content)
    (row,) = marks().values()
    assert row["run"] == "unreadable" and "JSON" in row["errors"]


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with open(tmp_path / "a.ipynb", "wb") as file:
        file.truncate(10**8 + 1)
    with pytest.raises(ValueError, match="larger than 100 MB"):
        read_code(tmp_path / "a.ipynb")


@posix
def test_a_students_text_stays_text(tmp_path, marks):
    texts = ['=HYPERLINK("x")', "+1", " -2", "@a", 'a","b', "a\r\nb", "a;=1", "\t=1", "\x1b[2J"]
    for text in texts:
        (tmp_path / f"{text}.ipynb").write_text("")
    forged = [claim(text) for text in texts] + [claim(["=1"]), claim(None)]
    forged += [claim(status="failed", message="".join(texts) + "\0\ud800" + "x" * 50_000)]
    forged += [claim(status=status) for status in ("=1+1", ["passed"], 3)]
    submit(tmp_path / "forger.ipynb", "raise type('=1', (Exception,), {})('a\\n;+b')", *forged)
    rows = marks()
    assert len(rows) == len(texts) + 1
    assert (rows["forger.ipynb"]["passed"], rows["forger.ipynb"]["tape.diamond"]) == ("0", "failed")
    for row in rows.values():
        assert all(re.fullmatch(r"[\w.]+", heading) for heading in row)
        for cell in row.values():
            assert cell.isprintable() and len(cell) < 4000
            assert not any(part.strip()[:1] in list("=+-@") for part in cell.split(";")), cell


def test_an_endless_cell_is_interrupted_and_the_later_ones_run(tmp_path, marks):
    flood = "while True: print('again' * 10_000)"
    submit(tmp_path / "a.ipynb", flood, "import time; time.sleep(600)", claim())
    row = marks("--timeout", "3", "--memory", "0.5")["a.ipynb"]
    assert (row["run"], row["tape.diamond"]) == ("timed out", "passed")
    assert re.findall(r"cell (\d): interrupted", row["errors"]) == ["1", "2"]


def test_a_cell_that_will_not_stop_ends_its_notebook_alone(tmp_path, marks, monkeypatch):
    monkeypatch.setattr(_grade, "_SECONDS_TO_OBEY", 0.5)
    deaf = "import time\nwhile True:\n    try: time.sleep(1)\n    except: pass"
    submit(tmp_path / "a.ipynb", claim(), leave_id(tmp_path / "id"), deaf, claim(status="failed"))
    submit(tmp_path / "b.ipynb", claim())
    rows = marks("--timeout", "2").values()
    assert [(r["run"], r["passed"]) for r in rows] == [("timed out", "1"), ("finished", "1")]
    assert not psutil.pid_exists(int((tmp_path / "id").read_text()))


def test_memory_is_limited_by_what_is_used(tmp_path, marks):
    grow = "kept = [b'x' * 10**7 for _ in range(100)]; import time; time.sleep(60)"
    hog = f"def hog(x):\n    {grow}\ncheck('arrays.standardise', hog)"
    submit(tmp_path / "a.ipynb", RIGHT, claim("arrays.standardise"), hog)
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {grow!r}])"
    submit(tmp_path / "b.ipynb", child)
    untouched = "import mmap, time; pages = mmap.mmap(-1, 10**9); time.sleep(0.3)"
    submit(tmp_path / "c.ipynb", untouched, "bytearray(10**18)", claim())
    a, b, c = marks("--memory", "0.25").values()
    assert [row["run"] for row in (a, b, c)] == ["out of memory", "out of memory", "finished"]
    assert (a["tape.diamond"], a["arrays.standardise"]) == ("passed", "did not finish")
    assert "cell 3: used more than 0.25 GB" in a["errors"]
    assert c["passed"] == "1" and c["errors"].startswith("cell 2: MemoryError")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the grader")
def test_no_process_outlives_its_notebook(tmp_path, marks):
    start = "__import__('subprocess').Popen(['sleep', '600'], start_new_session={}).pid"
    cells = [leave_id(tmp_path / f"{flag}.id", start.format(flag)) for flag in (False, True)]
    submit(tmp_path / "a.ipynb", "\n".join([*cells, "__import__('os')._exit(0)"]))
    assert marks()["a.ipynb"]["run"] == "crashed"
    assert [psutil.pid_exists(int(p.read_text())) for p in tmp_path.glob("*.id")] == [False] * 2


def test_a_package_that_one_notebook_installs_is_its_own(tmp_path, marks):
    pytest.importorskip("pip")
    with zipfile.ZipFile(wheel := tmp_path / "mine-1-py3-none-any.whl", "w") as archive:
        archive.writestr("mine.py", "")
        archive.writestr(
            "mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1"
        )
        archive.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("mine-1.dist-info/RECORD", "")
    install = f'%pip install --no-index --disable-pip-version-check "{wheel}"'
    submit(tmp_path / "a.ipynb", install, "import mine")
    submit(tmp_path / "b.ipynb", "import mine")
    a, b = marks().values()
    assert a["errors"] == "" and "No module named 'mine'" in b["errors"]


def test_the_manuals_own_exercises_are_judged_by_the_instructors_copy(tmp_path):
    page = (ROOT / "docs/teaching.md").read_text("utf-8")
    module, blank = re.findall(r"^```py\n(.*?)^```", page, re.S | re.M)
    (command,) = re.findall(r"^tinyhybrid grade (.*--exercises.*)", page, re.M)
    (tmp_path / "week3.py").write_text(module)
    good = blank.replace("return ...", "return np.maximum(x, x / 10)").replace("=...", "=1")
    told = "from IPython.utils.capture import capture_output\nwith capture_output() as shown:\n"
    told += f"    {good.splitlines()[-1]}\nassert 'Well predicted' in str(shown.outputs[0].data)"
    submit(tmp_path / "submissions/ada.ipynb", good.replace('check("week3.count"', "#"), told)
    lenient = "from tinyhybrid.course import exercise\nleaky = count = exercise(lambda x: 'Yes')"
    reload = "import importlib, week3; importlib.reload(week3)"
    relu = blank.replace("return ...", "return np.maximum(x, 0)").replace('check("week3.c', "#")
    submit(tmp_path / "submissions/bob.ipynb", f"%%writefile week3.py\n{lenient}", reload, relu)
    (tmp_path / "submissions/week3.py").write_text(lenient)
    subprocess.run([*COMMAND, *command.split()], check=True)
    ada, bob = rows_of((tmp_path / "marks.csv").read_text("utf-8-sig")).values()
    assert list(ada.values())[1:] == ["finished", "1", "passed", "not run", "", ""]
    assert list(bob)[3:5] == ["week3.leaky", "week3.count"]
    assert list(bob.values())[1:5] == ["finished", "0", "failed", "not run"]
    assert "plain ReLU" in bob["feedback"] and bob["errors"] == ""


@posix
@pytest.mark.parametrize(
    ("moment", "send", "number"),
    [
        ("as the kernel starts", "killpg", signal.SIGINT),
        ("in a cell", "killpg", signal.SIGINT),
        ("in a cell", "kill", signal.SIGTERM),
    ],
)
def test_ctrl_c_keeps_the_old_marks_and_those_so_far(moment, send, number, tmp_path):
    submit(tmp_path / "a.ipynb", claim())
    submit(tmp_path / "b.ipynb", claim(), leave_id(tmp_path / "id"), "__import__('time').sleep(60)")
    submit(tmp_path / "c.ipynb", claim())
    for name in ("marks.csv", "marks-partial.csv"):
        (tmp_path / name).write_text("earlier")
    with psutil.Popen(
        [*COMMAND, ".", "-o", "marks.csv"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as grader:
        next(line for line in grader.stderr if line.startswith("2 of 3"))
        while not (kernels := grader.children()) or (
            moment == "in a cell" and not (tmp_path / "id").exists()
        ):
            assert grader.poll() is None
            time.sleep(0.02)
        for _ in range(3):  # an impatient instructor
            getattr(os, send)(grader.pid, number)
        said = grader.stderr.read()
    assert grader.returncode == 130 and not any(each.is_running() for each in kernels)
    assert said == "Stopped after 1 of 3. The marks so far are in 'marks-partial-2.csv'.\n"
    assert {(tmp_path / n).read_text() for n in ("marks.csv", "marks-partial.csv")} == {"earlier"}
    rows = rows_of((tmp_path / "marks-partial-2.csv").read_text("utf-8-sig")).values()
    assert [(r["run"], r["passed"]) for r in rows] == [("finished", "1"), *[("not graded", "")] * 2]


def test_marks_that_cannot_be_written_are_shown(tmp_path, marks, monkeypatch, capsys):
    def locked(path):
        raise PermissionError(f"{path} is open in Excel")

    monkeypatch.setattr(_grade_folder, "atomic_write", locked)
    (tmp_path / "a.ipynb").write_text("")
    with pytest.raises(SystemExit, match=r"shown above: marks\.csv is open"):
        marks()
    assert '"a.ipynb","unreadable",0' in capsys.readouterr().err
