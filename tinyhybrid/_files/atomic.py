"""Replace files all at once, or not at all. The package writes every file through here."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from .._core.errors import ArgumentError

PathLike = str | os.PathLike[str]


def expand(path: PathLike) -> str:
    """A user's path as text, with `~` spelt out."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise ArgumentError(f"a file name must be a string or a Path, not {type(path).__name__}")
    return os.path.expanduser(os.fsdecode(path))


@contextlib.contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` once the `with` block has succeeded."""
    with atomic_writes(path) as (file,):
        yield file


@contextlib.contextmanager
def atomic_writes(*paths: PathLike) -> Iterator[list[BinaryIO]]:
    """Give a binary file for each path. If the `with` block succeeds, all are replaced; else none.

    Until then the bytes go to hidden files beside them, so a kill or a full disk leaves the old
    files whole. A symbolic link is followed, and an existing file's permissions are kept.
    """
    drafts = [_Draft(expand(path)) for path in paths]
    try:
        yield [draft.open() for draft in drafts]
        for draft in drafts:
            draft.finish()
        _replace_all([draft for draft in drafts if not draft.is_stream])
    except OSError as error:
        meant = [each.name for each in drafts if error.filename in (None, *each.real_names)]
        if error.errno and meant:
            raise type(error)(error.errno, error.strerror, " and ".join(meant)) from None
        raise
    finally:
        for draft in drafts:
            draft.clear_away()


def replace_file(src: PathLike, dst: PathLike) -> None:
    """Rename the file `src` to `dst`, which it replaces all at once."""
    os.replace(expand(src), expand(dst))


class _Draft:
    """The next contents of one file."""

    def __init__(self, name: str) -> None:
        self.name, self.target = name, os.path.realpath(name)
        self.is_stream = os.path.exists(name) and not os.path.isfile(name)  # a pipe or a device
        self.folder, base = os.path.split(self.target)
        hidden = os.path.join(self.folder, f".{base[:40]}.{os.urandom(6).hex()}")
        self.new, self.old = f"{hidden}.tmp", f"{hidden}.old.tmp"
        self.real_names = self.target, self.new, self.old
        self._file: BinaryIO | None = None
        self._process, self._was_missing = os.getpid(), not os.path.exists(name)

    def open(self) -> BinaryIO:
        if os.path.exists(self.target) and not os.access(self.target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), self.target)
        self._file = open(self.name, "wb") if self.is_stream else open(self.new, "xb")  # noqa: SIM115
        with contextlib.suppress(OSError):  # no old file, or a disk without permissions
            status = os.stat(self.target)
            os.chmod(self.new, stat.S_IMODE(status.st_mode))
            if os.name == "posix":
                os.chown(self.new, -1, status.st_gid)
        return self._file

    def finish(self) -> None:
        assert self._file is not None
        self._file.close()  # a wrapper, such as a text stream, may have done so already
        if not self.is_stream:
            _sync(self.new, os.O_WRONLY)

    def keep_old(self) -> None:
        if os.path.exists(self.target):
            try:
                os.link(self.target, self.old)
            except OSError:  # a disk without links
                shutil.copy2(self.target, self.old)

    def undo(self) -> None:
        if os.path.exists(self.old):
            os.replace(self.old, self.target)
        elif self._was_missing:
            os.remove(self.target)

    def clear_away(self) -> None:
        if self._process != os.getpid():  # a forked child must leave its parent's work alone
            return
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
        for name in (self.new, self.old):
            with contextlib.suppress(OSError):
                os.remove(name)


def _replace_all(drafts: Sequence[_Draft]) -> None:
    """Replacing the last file settles it. If that is not reached, the others are put back."""
    for draft in drafts[:-1]:
        draft.keep_old()
    try:
        for draft in drafts:
            os.replace(draft.new, draft.target)
    except BaseException:
        replaced = [draft for draft in drafts if not os.path.exists(draft.new)]
        if len(replaced) < len(drafts):
            for draft in replaced:
                draft.undo()
        raise
    for folder in {draft.folder for draft in drafts}:
        with contextlib.suppress(OSError):  # not every system can sync a folder
            _sync(folder, os.O_RDONLY)


def _sync(name: str, mode: int) -> None:
    """Make a file or a folder survive a power cut. Some disks only say now that they are full."""
    descriptor = os.open(name, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
