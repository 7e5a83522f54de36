"""Datasets that read each image from disk when it is asked for."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .... import image, recordio
from ...._core.errors import ArgumentError, warn
from ...._formats.atomic import PathLike, expand
from ...._formats.pictures import EXTENSIONS
from ...._formats.reader import FormatError, naming
from .._stacking import as_batch
from ..dataset import Dataset, RecordFileDataset
from ._downloaded import Transform


def _visible(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries in order, without those that systems and editors leave about."""
    litter = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name not in litter]
    return sorted(kept, key=lambda entry: entry.name)


class ImageFolderDataset(Dataset):
    """Images in a folder for each class, such as `root/cat/001.jpg`.

    `flag` 1 gives colour and 0 grey. `transform(image, label)` gives the sample.

    Attributes
    ----------
    synsets : list of str
        The name of each class, in alphabetical order.
    items : list of (path, label)
    """

    def __init__(self, root: PathLike, flag: int = 1, transform: Transform = None) -> None:
        self._root, self._flag, self._transform = expand(root), flag, transform
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        skipped = []
        for folder in _visible(self._root):
            if not folder.is_dir():
                skipped.append(folder.path)
                continue
            for entry in _visible(folder.path):
                if entry.name.lower().endswith(EXTENSIONS) and not entry.is_dir():
                    self.items.append((entry.path, len(self.synsets)))
                else:
                    skipped.append(entry.path)
            self.synsets.append(folder.name)
        if not self.items:
            raise ArgumentError(
                f"there are no images in the folders of {self._root}",
                hint="Each class needs a folder of its own, as in root/cat/001.jpg.",
            )
        if skipped:
            warn(f"Skipped {len(skipped)} item(s) that are no class's image, like {skipped[0]}")

    def __getitem__(self, idx: int) -> Any:
        path, label = self.items[idx]
        sample = image.imread(path, self._flag), label
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self.items)


class ImageListDataset(Dataset):
    """Images under `root`, from a list of `[label, path]` or from a `.lst` file.

    Each line of such a file has an index, one or more labels and a path, separated by tabs.
    """

    def __init__(self, root: PathLike = ".", imglist: Any = None, flag: int = 1) -> None:
        self._root, self._flag = expand(root), flag
        if isinstance(imglist, (str, os.PathLike)):
            name = os.path.join(self._root, expand(imglist))
            with open(name, encoding="utf-8-sig") as lines:
                imglist = [line.strip().split("\t")[1:] for line in lines if line.strip()]
        elif isinstance(imglist, (list, tuple)):
            name = "imglist"
        else:
            raise ArgumentError("imglist must be a list of [label, path], or the name of a file")
        self._items = []
        for number, row in enumerate(imglist, 1):
            try:
                self._items.append((expand(row[-1]), np.hstack(row[:-1]).astype(np.float32)))
            except (ValueError, IndexError, TypeError):
                raise FormatError(f"entry {number} of {name} is not labels and a path") from None

    def __getitem__(self, idx: int) -> Any:
        path, label = self._items[idx]
        return image.imread(os.path.join(self._root, path), self._flag), as_batch(label.copy())

    def __len__(self) -> int:
        return len(self._items)


class ImageRecordDataset(RecordFileDataset):
    """The images and labels of a `.rec` file. The other arguments are `ImageFolderDataset`'s."""

    def __init__(self, filename: PathLike, flag: int = 1, transform: Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: int) -> Any:
        record = super().__getitem__(idx)
        with naming(f"record {idx} of {self.filename}"):
            header, data = recordio.unpack(record)
            sample = image.imdecode(data, self._flag), header.label
        return sample if self._transform is None else self._transform(*sample)
