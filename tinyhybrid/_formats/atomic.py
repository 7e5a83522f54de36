"""Replace a file all at once, or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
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
    """Give a binary file that takes the place of `path` once the `with` block has succeeded.

    Until then the bytes go to a hidden file beside it, so a kill or a full disk leaves the old
    file whole. A symbolic link is followed, and an existing file's permissions are kept.
    """
    name = expand(path)
    if os.path.exists(name) and not os.path.isfile(name):
        with open(name, "wb") as stream:  # a pipe or a device, which must not be replaced
            yield stream
        return
    target = os.path.realpath(name)
    folder, base = os.path.split(target)
    temporary = os.path.join(folder, f".{base[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with open(temporary, "xb") as file:
            with contextlib.suppress(OSError):  # no old file, or a disk without permissions
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            error.filename = name
        raise
    _sync_folder(folder)


def _sync_folder(folder: str) -> None:
    """Make the new name survive a power cut, on the systems that offer this."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
