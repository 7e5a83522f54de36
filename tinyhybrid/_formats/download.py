"""Fetching a file: with a progress bar, a checksum and retries, and never half of it."""

from __future__ import annotations

import hashlib
import os
import time
from urllib.parse import quote, unquote, urlsplit

from .._core.errors import ArgumentError, Error, warn
from .atomic import PathLike, atomic_write, expand
from .progress import progress

_CHUNK = 1 << 16
_PATIENCE = 30  # seconds of silence from the server
_FIRST_PAUSE = 0.25  # seconds before a retry; it doubles each time


class DownloadError(Error, OSError):
    """A file that could not be fetched, or that arrived damaged."""


class _BadTransfer(Exception):
    """A fault of the network or the server, as opposed to one of our disk."""

    def __init__(self, cause: object, lasting: bool = False) -> None:
        super().__init__(str(cause))
        self.lasting = lasting


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Does the file have this SHA-1 sum?"""
    digest = hashlib.sha1(usedforsecurity=False)
    with open(expand(filename), "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest() == sha1_hash.lower()


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetch `url` into the file or folder `path`, and return the file's name.

    A file that is already there is kept, unless `overwrite` is set or its `sha1_hash` is wrong.
    """
    if urlsplit(url).scheme not in ("http", "https"):
        raise ArgumentError(f"can download http:// and https:// addresses, not {url!r}")
    if retries < 0:
        raise ArgumentError(f"retries must be 0 or more, not {retries}")
    name = _destination(url, path)
    if os.path.exists(name) and not overwrite and (not sha1_hash or check_sha1(name, sha1_hash)):
        return name
    if not verify_ssl:
        warn("With verify_ssl=False, the server's identity is not checked.")
    os.makedirs(os.path.dirname(os.path.abspath(name)), exist_ok=True)
    attempt = 0
    while True:
        try:
            _fetch(url, name, sha1_hash, verify_ssl)
            return name
        except _BadTransfer as fault:
            if fault.lasting or attempt >= retries:
                raise DownloadError(
                    f"could not download {url}: {fault}",
                    hint=f"If you can get the file another way, save it as {name}.",
                ) from None
        time.sleep(min(_FIRST_PAUSE * 2**attempt, 4))
        attempt += 1


def _destination(url: str, path: PathLike | None) -> str:
    given = "" if path is None else expand(path)
    if given and not (os.path.isdir(given) or given.endswith(("/", os.sep))):
        return given
    last = os.path.basename(unquote(urlsplit(url).path).replace("\\", "/"))
    if last in ("", ".", ".."):
        raise ArgumentError(f"{url} does not end in a file's name, so give one as path=")
    return os.path.join(given, last)


def _fetch(url: str, name: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    context = ssl.create_default_context()
    if not verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    request = Request(quote(url, "%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": "tinyhybrid"})
    try:
        response = urlopen(request, timeout=_PATIENCE, context=context)
    except HTTPError as error:
        error.close()
        raise _BadTransfer(error, error.code < 500 and error.code not in (408, 429)) from None
    except (OSError, HTTPException) as error:
        raise _BadTransfer(error) from None
    size, received = getattr(response, "length", None), 0
    digest = hashlib.sha1(usedforsecurity=False)
    bar = progress(f"{os.path.basename(name)}, bytes", size)
    with response, bar as advance, atomic_write(name) as file:
        while True:
            try:
                chunk = response.read(_CHUNK)
            except (OSError, HTTPException) as error:
                raise _BadTransfer(error) from None
            if not chunk:
                break
            received += file.write(chunk)
            digest.update(chunk)
            advance(len(chunk))
        if size is not None and received != size:
            raise _BadTransfer(f"only {received:,} of {size:,} bytes arrived")
        if sha1_hash and digest.hexdigest() != sha1_hash.lower():
            raise _BadTransfer(f"its SHA-1 sum is {digest.hexdigest()}, not {sha1_hash}")
