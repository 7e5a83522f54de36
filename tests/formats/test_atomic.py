import itertools
import os
import stat
import subprocess
import sys

import pytest

import tinyhybrid as mx
from tinyhybrid._files.atomic import atomic_write, atomic_writes

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals, links and file limits")


def run(code, path):
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(mx.__path__[0])}
    command = [sys.executable, "-c", code, str(path)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.fixture
def old(tmp_path):
    (tmp_path / "net.params").write_bytes(b"old")
    return tmp_path / "net.params"


def test_a_kill_in_mid_write_leaves_the_old_file_whole(old):
    done = run(
        """
import os, sys
from tinyhybrid._files.atomic import atomic_write
with atomic_write(sys.argv[1]) as file:
    file.write(b"new" * 100_000)
    file.flush()
    os.kill(os.getpid(), 9)
""",
        old,
    )
    assert (done.returncode, old.read_bytes()) == (-9, b"old")


@pytest.mark.parametrize("save", ["mx.nd.save", "mx.npx.savez"])
def test_running_out_of_room_leaves_the_old_file_whole_and_names_it(old, save):
    done = run(
        f"""
import resource, sys, tinyhybrid as mx
save, x = {save}, mx.nd.ones(100_000)
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
save(sys.argv[1], x)
""",
        old,
    )
    assert f"File too large: '{old}'" in done.stderr.splitlines()[-1]
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", [old.name])


def test_a_full_disk_that_shows_only_on_syncing_is_noticed(old, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*net\.params"):
        mx.nd.save(old, mx.nd.ones(3))
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"old", [old.name])


def test_links_permissions_and_the_home_folder_are_respected(old, monkeypatch):
    old.chmod(0o640)
    (old.parent / "link").symlink_to(old)
    monkeypatch.setenv("HOME", str(old.parent))
    with atomic_write("~/link") as file:
        file.write(b"new")
    assert (old.parent / "link").is_symlink()
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", 0o640)


def test_a_missing_folder_is_reported_with_the_users_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/x\.params'"):
        mx.nd.save(tmp_path / "nowhere" / "x.params", [])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fail_at(monkeypatch, function, turn, error, afterwards=False):
    real, turns = getattr(os, function), itertools.count()

    def failing(*arguments):
        is_due = next(turns) == turn
        if afterwards or not is_due:
            real(*arguments)
        if is_due:
            raise error

    monkeypatch.setattr(os, function, failing)


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("afterwards", [False, True])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space")], ids=repr)
@pytest.mark.parametrize("function, turn", [(f, n) for f in ("fsync", "replace") for n in range(3)])
def test_files_that_belong_together_change_together(
    tmp_path, monkeypatch, function, turn, error, afterwards, has_links
):
    before = {"a": b"old", "c": b"old"}
    for name, content in before.items():
        (tmp_path / name).write_bytes(content)
    fail_at(monkeypatch, function, turn, error, afterwards)
    if not has_links:
        fail_at(monkeypatch, "link", 0, PermissionError())
    with pytest.raises(type(error)), atomic_writes(*[tmp_path / name for name in "abc"]) as files:
        for file in files:
            file.write(b"new")
    is_settled = (function, turn, afterwards) == ("replace", 2, True)
    assert contents(tmp_path) == (dict.fromkeys("abc", b"new") if is_settled else before)


def checkpoint(prefix, size):
    symbol = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=size, name="fc")
    mx.model.save_checkpoint(prefix, 0, symbol, {"fc_bias": mx.nd.ones(size)}, {})


def export(prefix, size):
    net = mx.gluon.nn.Dense(size)
    net.initialize(), net.hybridize(), net(mx.nd.ones((1, 2)))
    net.export(prefix)


@pytest.mark.parametrize("function, turn", [(f, n) for f in ("fsync", "replace") for n in range(2)])
@pytest.mark.parametrize("save", [checkpoint, export])
def test_a_graph_never_parts_from_its_arrays(tmp_path, monkeypatch, save, function, turn):
    save(tmp_path / "net", 2)
    before = contents(tmp_path)
    fail_at(monkeypatch, function, turn, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path / "net", 3)
    assert contents(tmp_path) == before


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reading = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    mx.nd.save(tmp_path / "pipe", mx.nd.array([7]))
    with open(reading, "rb") as file:
        assert mx.nd.load_frombuffer(file.read())[0].tolist() == [7]
    assert (tmp_path / "pipe").is_fifo()
