"""The folder of pretrained weights, for libraries that keep theirs in MXNet's."""

from __future__ import annotations

import hashlib
import os
import tempfile
import zipfile
from typing import Any

from ..._files.atomic import atomic_write
from ..._files.download import DownloadError, check_sha1, download, mxnet_repository
from ..._mxnet.frontend.private_names import _model_sha1
from ._pretrained import MissingWeightsError, files_of, weights_folder, where_to_put

__all__ = ["get_model_file"]
__dir__ = __all__.copy


def get_model_file(name: str, root: Any = None) -> str:
    """The path of a network's weights in `root`, which by default is `~/.mxnet/models`.

    If a library has given the file's checksum, a missing or damaged file is downloaded.
    """
    folder, checksum = weights_folder(root), _model_sha1.get(name)
    if checksum is None:
        if files := files_of(name, folder):
            return str(files[0])
        hint = where_to_put(name, folder)
        raise MissingWeightsError(f"there are no pretrained weights for {name} here", hint)
    path = str(folder / f"{name}-{checksum[:8]}.params")
    if not (os.path.exists(path) and check_sha1(path, checksum)):
        folder.mkdir(parents=True, exist_ok=True)
        url = f"{mxnet_repository()}gluon/models/{name}-{checksum[:8]}.zip"
        try:
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                _unpack(download(url, scratch), path, checksum)
        except (DownloadError, zipfile.BadZipFile, KeyError) as error:
            raise MissingWeightsError(
                f"cannot get the weights of {name}: {getattr(error, 'message', error)}",
                hint=f"If you can get the file another way, save it as {path}.",
            ) from None
    return path


def _unpack(archive: str, path: str, checksum: str) -> None:
    digest = hashlib.sha1(usedforsecurity=False)
    with (
        zipfile.ZipFile(archive) as packed,
        packed.open(os.path.basename(path)) as source,
        atomic_write(path) as file,
    ):
        while chunk := source.read(1 << 20):
            digest.update(chunk)
            file.write(chunk)
        if digest.hexdigest() != checksum:
            raise DownloadError("the downloaded file has the wrong checksum")
