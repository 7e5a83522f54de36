"""The package writes files only through `_files/atomic.py`: each is whole or untouched."""

import ast
import re
from pathlib import Path

import pytest

import tinyhybrid as mx

PACKAGE = Path(mx.__file__).parent
#: By file, the calls that are no danger to anything stored, and why.
ALLOWED = {
    ("_cython/engine.py", "open"): "the build's record of checksums, in the build folder",
    ("_doctor/checks.py", "write_text"): "an answer to the parent process, in a temporary folder",
    ("course/_check.py", "open"): "results for the grading process, in a temporary folder",
    ("cuda/_simulator/__init__.py", "write_text"): "a compiler's input, in a temporary folder",
    ("test_utils/_helpers.py", "open"): "the null device",
    ("tensorboard.py", "EventsWriter"): "a log that only grows, under a name that is new",
}
BY_NAME = re.compile(
    r"(.*\.)?(write_text|write_bytes|tofile|to_csv|savefig|urlretrieve|extractall|save_file"
    r"|EventsWriter|open_memmap)|os\.(replace|rename|truncate)|shutil\.(copy\w*|move)"
)
#: These write to their first argument, which must be a file that is open already.
TO_FIRST = re.compile(r"(np|numpy)\.save\w*|(image|picture)\.save")
OPENERS = re.compile(r"(.*\.)?(open|ZipFile|GzipFile|BZ2File|LZMAFile|memmap)")


def writes(source):
    for call in ast.walk(ast.parse(source)):
        if not isinstance(call, ast.Call):
            continue
        name, keywords = ast.unparse(call.func), {each.arg: each.value for each in call.keywords}
        words = [ast.unparse(each) for each in (*call.args, *keywords.values())]
        target = ast.unparse(keywords["fileobj"]) if "fileobj" in keywords else "".join(words[:1])
        is_open_already = re.match(r"\(?(file|stream)\b", target)
        has_mode = any(re.search(r"'([wax][bt+]*|rb?\+b?)(:\w+)?'|O_(WR|RDWR)", x) for x in words)
        opens = OPENERS.fullmatch(name) and has_mode and name != "archive.open"
        if BY_NAME.fullmatch(name) or ((opens or TO_FIRST.fullmatch(name)) and not is_open_already):
            yield name.rpartition(".")[2]


def test_nothing_else_writes_a_file():
    found = {
        (path.relative_to(PACKAGE).as_posix(), call)
        for path in PACKAGE.rglob("*.py")
        if path.name != "atomic.py"
        for call in writes(path.read_text("utf-8"))
    }
    assert found - ALLOWED.keys() == set()


@pytest.mark.parametrize(
    "line",
    [
        "open(name, 'wb')",
        "path.open(mode='a')",
        "gzip.open(name, 'wt' if text else 'rb')",
        "Path(name).write_text(text)",
        "np.savetxt(name, x)",
        "zipfile.ZipFile(name, 'w')",
        "os.open(name, os.O_WRONLY)",
        "shutil.copyfile(a, b)",
    ],
)
def test_the_search_finds_a_write(line):
    assert len(list(writes(line))) == 1
