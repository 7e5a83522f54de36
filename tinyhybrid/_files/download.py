"""Fetching a file with `requests`: with a checksum and retries, and never half of it."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from .._core.errors import ArgumentError, Error
from .atomic import PathLike, atomic_write, expand
from .progress import progress

MXNET_SERVER = "https://apache-mxnet.s3-accelerate.dualstack.amazonaws.com/"
_PATIENCE = 30  # seconds of silence from the server
_FIRST_PAUSE = 0.25  # seconds before a retry; it doubles each time


class DownloadError(Error, OSError):
    """A file that could not be fetched, or that arrived damaged."""


class Source(NamedTuple):
    """An address, and the checksum that its publisher gives."""

    url: str
    checksum: str | None = None
    algorithm: str = "sha1"

    def matches(self, name: str) -> bool:
        digest = hashlib.new(self.algorithm, usedforsecurity=False)
        with open(name, "rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
        return digest.hexdigest() == str(self.checksum).lower()


def mxnet_home() -> str:
    """Where MXNet keeps its data sets and weights, and so do we."""
    usual = os.path.join("~", ".mxnet")
    if sys.platform == "win32" and "APPDATA" in os.environ:
        on_windows = os.path.join(os.environ["APPDATA"], "mxnet")
        if os.path.isdir(on_windows) or not os.path.isdir(expand(usual)):
            usual = on_windows
    return expand(os.environ.get("MXNET_HOME") or usual)


def mxnet_repository() -> str:
    """The server that has MXNet's data sets and weights. It ends in a slash."""
    return (os.environ.get("MXNET_GLUON_REPO") or MXNET_SERVER).rstrip("/") + "/"


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Does the file have this SHA-1 sum?"""
    return Source("", sha1_hash).matches(expand(filename))


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool | PathLike = True,
) -> str:
    """Fetch `url` into the file or folder `path`, and return the file's name.

    A file that is already there is kept, unless `overwrite` is set or its `sha1_hash` is wrong.
    `verify_ssl`, like `REQUESTS_CA_BUNDLE`, may name a file of the certificates to trust.
    """
    if not isinstance(url, str) or urlsplit(url).scheme not in ("http", "https"):
        raise ArgumentError(f"can download http:// and https:// addresses, not {url!r}")
    if retries < 0:
        raise ArgumentError(f"retries must be 0 or more, not {retries}")
    verify = expand(verify_ssl) if isinstance(verify_ssl, (str, os.PathLike)) else bool(verify_ssl)
    if isinstance(verify, str) and not os.path.exists(verify):
        raise ArgumentError(f"verify_ssl is True, False or a file of certificates, not {verify!r}")
    name = _destination(url, path)
    return download_any([Source(url, sha1_hash)], name, overwrite, retries, verify)


def download_any(
    sources: Sequence[Source],
    name: str,
    overwrite: bool = False,
    retries: int = 5,
    verify: bool | str = True,
) -> str:
    """Fetch the file `name` from the first source that works. Each is tried before any again."""
    is_there = os.path.exists(name) and not overwrite
    if is_there and any(not each.checksum or each.matches(name) for each in sources):
        return name
    import requests

    os.makedirs(os.path.dirname(os.path.abspath(name)), exist_ok=True)
    faults: dict[Source, Exception] = {}
    for attempt in range(retries + 1):
        hopeful = [each for each in sources if not _is_lasting(faults.get(each))]
        if attempt and hopeful:
            time.sleep(min(_FIRST_PAUSE * 2 ** (attempt - 1), 4))
        for source in hopeful:
            try:
                _fetch(source, name, verify)
                return name
            except (requests.RequestException, DownloadError) as fault:
                faults[source] = fault
    hint = f"If you can get the file another way, save it as {name}."
    if any(isinstance(each, requests.exceptions.SSLError) for each in faults.values()):
        hint += "\nIf your network has certificates of its own, name them in REQUESTS_CA_BUNDLE."
    causes = [f"{each.url}: {getattr(fault, 'message', fault)}" for each, fault in faults.items()]
    raise DownloadError("could not download " + "\n  nor ".join(causes), hint)


def _is_lasting(fault: Exception | None) -> bool:
    """Has the server refused in a way that asking again cannot change?"""
    response = getattr(fault, "response", None)
    return response is not None and response.status_code in {*range(400, 500)} - {408, 429}


def _destination(url: str, path: PathLike | None) -> str:
    given = "" if path is None else expand(path)
    if given and not (os.path.isdir(given) or given.endswith(("/", os.sep))):
        return given
    last = os.path.basename(unquote(urlsplit(url).path).replace("\\", "/"))
    if last in ("", ".", ".."):
        raise ArgumentError(f"{url} does not end in a file's name, so give one as path=")
    return os.path.join(given, last)


def _fetch(source: Source, name: str, verify: bool | str) -> None:
    import requests

    with requests.get(source.url, stream=True, timeout=_PATIENCE, verify=verify) as response:
        response.raise_for_status()
        if response.status_code != 200:
            raise DownloadError(f"the server sent the status {response.status_code}, not the file")
        digest = hashlib.new(source.algorithm, usedforsecurity=False)
        # The length of a body that is compressed for the journey is not that of the file.
        size = None if "Content-Encoding" in response.headers else response.raw.length_remaining
        bar = progress(f"{os.path.basename(name)}, bytes", size)
        with bar as advance, atomic_write(name) as file:
            try:
                for chunk in response.iter_content(1 << 16):
                    digest.update(chunk)
                    advance(file.write(chunk))
            except requests.exceptions.ChunkedEncodingError:
                raise DownloadError("the connection broke before all had arrived") from None
            if source.checksum and digest.hexdigest() != source.checksum.lower():
                found = f"{source.algorithm} sum is {digest.hexdigest()}"
                raise DownloadError(f"its {found}, not {source.checksum}")
