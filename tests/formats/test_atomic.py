import os
import stat
import subprocess
import sys

import pytest

import tinyhybrid as mx
from tinyhybrid._formats.atomic import atomic_write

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
from tinyhybrid._formats.atomic import atomic_write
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
