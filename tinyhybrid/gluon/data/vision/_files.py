"""Datasets that read each image from disk when it is asked for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .... import image, recordio
from ...._core.errors import ArgumentError, warn
from ...._files.atomic import PathLike, expand
from ...._files.image_lists import read_image_list
from ...._files.labels import changed_by_float32
from ...._files.pictures import EXTENSIONS, OTHER_EXTENSIONS, is_picture
from ...._files.reader import FormatError, naming
from ...._mxnet.frontend.data_frames import without_index
from ....image._functions import decoded
from .._stacking import as_batch
from ..dataset import Dataset, RecordFileDataset
from ._downloaded import Transform


def _visible(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries in order, without those that systems and editors leave about."""
    litter = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
    with os.scandir(folder) as entries:
        kept = [e for e in entries if not e.name.startswith(".") and e.name not in litter]
    return sorted(kept, key=lambda entry: entry.name)


def _files_under(folder: str, seen: set[str]) -> Iterator[str]:
    seen.add(os.path.realpath(folder))
    for entry in _visible(folder):
        if not entry.is_dir():
            yield entry.path
        elif os.path.realpath(entry.path) not in seen:  # a link may lead back up
            yield from _files_under(entry.path, seen)


def _images_among(paths: list[str], others: list[str]) -> list[str]:
    """The images. The rest are added to `others`."""
    images, unread = list[str](), list[str]()
    for path in paths:
        if path.lower().endswith(OTHER_EXTENSIONS):
            unread.append(path)
        else:
            is_image = path.lower().endswith(EXTENSIONS) or (
                os.path.isfile(path) and is_picture(path)
            )
            (images if is_image else others).append(path)
    stems = {os.path.splitext(path)[0] for path in images}
    for path in unread:
        if os.path.splitext(path)[0] not in stems:  # else it is the original of one that we read
            raise FormatError(
                f"cannot read {path}: images in this format are not supported",
                hint="Save a copy as JPEG or PNG beside it, under the same name.",
            )
    return images


def _check_is_level_of_classes(root: str, classes: dict[str, list[str]]) -> None:
    """`root/train/cat/1.jpg` must not make a class of `train`."""
    seen: list[set[str]] = []
    for name, paths in classes.items():
        steps = [path[len(os.path.join(root, name, "")) :].split(os.sep) for path in paths]
        inner = {each[0] for each in steps}
        if len(inner) < 2 or any(len(each) == 1 for each in steps):
            continue
        if len(classes) == 1 or inner in seen or name.lower().startswith("train"):
            raise ArgumentError(
                f"{os.path.join(root, name)} could be one class, or could hold the classes "
                + ", ".join(sorted(inner)[:5]),
                hint="Give that folder as the root. If it is a class, move an image up into it.",
            )
        seen.append(inner)


class ImageFolderDataset(Dataset):
    """Images in a folder for each class, such as `root/cat/001.jpg` or `root/cat/old/002.jpg`.

    `flag` and `upright` are as for `mx.image.imread`. `transform(image, label)` gives the sample.

    Attributes
    ----------
    synsets : list of str
        The name of each class, in alphabetical order.
    items : list of (path, label)
    """

    def __init__(
        self, root: PathLike, flag: int = 1, transform: Transform = None, *, upright: bool = True
    ) -> None:
        self._root, self._flag, self._transform = expand(root), flag, transform
        self._upright = upright
        entries, others = _visible(self._root), list[str]()
        classes = {
            each.name: _images_among(
                [*_files_under(each.path, {os.path.realpath(self._root)})], others
            )
            for each in entries
            if each.is_dir()
        }
        self.synsets = list(classes)
        self.items = [(path, n) for n, paths in enumerate(classes.values()) for path in paths]
        hint = "Each class needs a folder of its own, as in root/cat/001.jpg."
        if not self.items:
            raise ArgumentError(f"there are no images in the folders of {self._root}", hint)
        if strays := _images_among([each.path for each in entries if not each.is_dir()], others):
            raise ArgumentError(f"the image {strays[0]} is in no class's folder", hint)
        _check_is_level_of_classes(self._root, classes)
        if others:
            warn(f"Skipped {len(others)} item(s) that are not images, like {others[0]}")

    def __getitem__(self, idx: int) -> Any:
        path, label = self.items[idx]
        sample = image.imread(path, self._flag, upright=self._upright), label
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self.items)


def _listed(rows: Any) -> Iterator[tuple[str, Any]]:
    for number, row in enumerate(rows, 1):
        try:
            yield expand(row[-1]), np.hstack(list(row[:-1])).astype(np.float64)
        except (ValueError, IndexError, TypeError):
            raise FormatError(f"entry {number} of imglist is not labels and a path") from None


class ImageListDataset(Dataset):
    """Images under `root`, from a list of `[label, path]` or from a `.lst` file.

    Each line of such a file has an index, one or more labels and a path, separated by tabs. Labels
    are float32, or float64 if float32 would change a whole number among them.
    """

    def __init__(
        self, root: PathLike = ".", imglist: Any = None, flag: int = 1, *, upright: bool = True
    ) -> None:
        self._root, self._flag, self._upright = expand(root), flag, upright
        imglist = without_index(imglist)
        if isinstance(imglist, (str, os.PathLike)):
            lines = read_image_list(os.path.join(self._root, expand(imglist)))
            self._items = [(path, labels) for _, path, labels in lines]
        elif isinstance(imglist, (list, tuple, np.ndarray)):
            self._items = list(_listed(imglist))
        else:
            raise ArgumentError("imglist must be a list of [label, path], or the name of a file")
        all_labels = np.concatenate([[], *(labels for _, labels in self._items)])
        self._dtype = np.float32 if changed_by_float32(all_labels) is None else np.float64

    def __getitem__(self, idx: int) -> Any:
        name, labels = self._items[idx]
        path = os.path.join(self._root, expand(name))
        if "\\" in name and not os.path.exists(path):  # the list was made on Windows
            path = os.path.join(self._root, name.replace("\\", "/"))
        pixels = image.imread(path, self._flag, upright=self._upright)
        return pixels, as_batch(labels.astype(self._dtype))

    def __len__(self) -> int:
        return len(self._items)


class ImageRecordDataset(RecordFileDataset):
    """The images and labels of a `.rec` file. The other arguments are `ImageFolderDataset`'s."""

    def __init__(
        self,
        filename: PathLike,
        flag: int = 1,
        transform: Transform = None,
        *,
        upright: bool = True,
    ) -> None:
        super().__init__(filename)
        self._flag, self._transform, self._upright = flag, transform, upright

    def __getitem__(self, idx: int) -> Any:
        record, name = super().__getitem__(idx), f"record {idx} of {self.filename}"
        with naming(name):
            header, data = recordio.unpack(record)
        sample = decoded(data, name, self._flag, self._upright), header.label
        return sample if self._transform is None else self._transform(*sample)
