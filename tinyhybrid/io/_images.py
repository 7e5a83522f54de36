"""Batches of images from a record file."""

from __future__ import annotations

import dataclasses
import difflib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .. import ndarray, recordio
from .._core.errors import ArgumentError, ShapeError, warn
from .._core.tensor import from_numpy
from .._files import pictures
from .._files.atomic import PathLike, expand
from .._files.image_lists import read_image_list
from .._files.reader import FormatError, naming
from .._files.table_numbers import whole_number
from .._mxnet.frontend.checks import count, counts
from ._augmentation import Augmentation
from ._base import DataDesc, FileIter, share_of

#: These tuned MXNet's reader. Without `round_batch` it left the padding undefined.
_HINTS = {"ctx", "device_id", "prefetch_buffer", "shuffle_chunk_seed", "shuffle_chunk_size"}
_HINTS |= {"round_batch", "verbose"}
_NORMALISATION = {"scale": 1, "max_random_contrast": 0, "max_random_illumination": 0}
_NORMALISATION |= {f"{x}_{c}": usual for x, usual in (("mean", 0), ("std", 1)) for c in "rgba"}


class ImageRecordIter(FileIter):
    """Batches of (channels, height, width) images, in RGB or grey, from a `.rec` file.

    Parameters
    ----------
    path_imgidx : path, optional
        The file's index. Without it, the file is read through once to find its records.
    path_imglist : path, optional
        A `.lst` file, whose labels take the place of the records' own.
    mean_img : path, optional
        An image to subtract. If there is no such file, the mean of the data is saved there.
    seed, seed_aug : int, optional
        For the order, and for the augmentation. By default, both follow NumPy's generator.
    options
        MXNet's, such as `resize`, `rand_crop`, `rand_mirror`, `mean_r`, `std_r` and `scale`.
    """

    def __init__(
        self,
        path_imgrec: PathLike,
        data_shape: Any,
        batch_size: int,
        *,
        path_imgidx: PathLike | None = None,
        path_imglist: PathLike | None = None,
        label_width: int = 1,
        shuffle: bool = False,
        seed: int | None = None,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        mean_img: PathLike | None = None,
        preprocess_threads: int = 4,
        dtype: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        upright: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(count("batch_size", batch_size))
        self._shape = channels, height, width = counts("data_shape", [*np.ravel(data_shape)], 3)
        if channels not in (1, 3, 4):
            raise ArgumentError(f"data_shape is (channels, height, width), not {data_shape}")
        self._augment, self._numbers = _sorted_out(options, height, width)
        self._dtype, self._upright = np.dtype(dtype or np.float32), upright
        is_raw = not mean_img and self._numbers == _NORMALISATION
        if self._dtype.kind != "f" and (self._dtype == np.int8 or not is_raw):
            raise ArgumentError(f"{self._dtype} cannot hold these pixels", "Use float32.")
        self._threads = min(count("preprocess_threads", preprocess_threads), os.cpu_count() or 1)
        self._label_width, self._shuffle = count("label_width", label_width), shuffle
        self._records, positions = _open(path_imgrec, path_imgidx)
        self._positions = np.array(positions)[share_of(len(positions), num_parts, part_index)]
        self._labels = None
        if path_imglist:
            listed = read_image_list(expand(path_imglist))
            self._labels = {whole_number(index): labels for index, _, labels in listed}
        seed = np.random.randint(2**31) if seed is None else seed
        self._order_rng = np.random.default_rng([0, seed])
        self._image_rng = np.random.default_rng([1, seed if seed_aug is None else seed_aug])
        self._mean, self._std = (
            np.array([self._numbers[f"{kind}_{c}"] for c in "rgba"[:channels]], "f4")[:, None, None]
            for kind in ("mean", "std")
        )
        if not self._std.all():
            raise ArgumentError("a standard deviation cannot be 0")
        if mean_img:
            self._mean = self._mean_image(expand(mean_img), positions)
        label_shape = (self.batch_size, self._label_width)[: 1 + (self._label_width > 1)]
        self.provide_data = [DataDesc(data_name, (self.batch_size, *self._shape), self._dtype.type)]
        self.provide_label = [DataDesc(label_name, label_shape)]
        self.reset()

    def _mean_image(self, name: str, positions: list[int]) -> Any:
        if not os.path.exists(name):
            total, rng = np.zeros(self._shape), np.random.default_rng(0)
            for position in positions:
                total += self._image(position, rng)[1]
            ndarray.save(name, {"mean_img": ndarray.array(total / len(positions))})
        saved = ndarray.load(name)
        arrays = [*saved.values()] if isinstance(saved, dict) else saved
        if [each.shape for each in arrays] != [self._shape]:
            hint = "Delete it to have it made again."
            raise ShapeError(f"{name} does not hold one image of the shape {self._shape}", hint)
        return arrays[0].asnumpy()

    def _image(self, position: int, rng: np.random.Generator) -> tuple[Any, Any]:
        name = f"the record at byte {position} of {self._records.uri}"
        record, channels = self._records._read_at(position)[0], self._shape[0]
        with naming(name):
            if record is None:
                raise FormatError("the file ends before it")
            header, data = recordio.unpack(record)
        pixels = pictures.decode(data, {1: 0, 3: 1, 4: -1}[channels], self._upright, name)
        if pixels.shape[2] != channels:
            raise ShapeError(f"{name} has {pixels.shape[2]} channel(s), not {channels}")
        return header, self._augment(pixels, rng).transpose(2, 0, 1)

    def _sample(self, position: int, seed: int) -> tuple[Any, Any, int]:
        rng, numbers = np.random.default_rng(seed), self._numbers
        header, pixels = self._image(position, rng)
        contrast = 1 + rng.uniform(-1, 1) * numbers["max_random_contrast"]
        light = rng.uniform(-1, 1) * numbers["max_random_illumination"]
        pixels = ((pixels - self._mean) * contrast + light) * (numbers["scale"] / self._std)
        labels = np.ravel(header.label if self._labels is None else self._labels.get(header.id, ()))
        if len(labels) != self._label_width:
            raise ShapeError(
                f"the image with the id {header.id} has {len(labels)} label(s), "
                f"but label_width is {self._label_width}"
            )
        return pixels if self._dtype.kind == "f" else pixels.round(), labels, header.id

    def reset(self) -> None:
        positions = self._positions
        self._order = self._order_rng.permutation(positions) if self._shuffle else positions
        self._end = 0

    def iter_next(self) -> bool:
        if self._end >= len(self._order):
            return False
        places = np.arange(self._end, self._end + self.batch_size)
        positions = self._order.take(places, mode="wrap").tolist()
        seeds = self._image_rng.integers(2**63, size=self.batch_size).tolist()
        is_large = self._threads > 1 and np.prod(self._shape[1:]) >= 64 * 64
        with ThreadPoolExecutor(self._threads) as pool:
            samples = list((pool.map if is_large else map)(self._sample, positions, seeds))
        images, labels, ids = zip(*samples, strict=True)
        self._data = ndarray.NDArray._wrap(from_numpy(np.array(images, self._dtype, order="C")))
        shaped = np.array(labels, np.float32).reshape(self.provide_label[0].shape)
        self._label = ndarray.NDArray._wrap(from_numpy(shaped))
        self._ids, self._end = np.array(ids, np.uint64), self._end + self.batch_size
        return True

    def getdata(self) -> Any:
        """The current batch's images."""
        return self._data

    def getlabel(self) -> Any:
        """The current batch's labels."""
        return self._label

    def getpad(self) -> int:
        return max(self._end - len(self._order), 0)

    def getindex(self) -> Any:
        """The ids of the current batch's records."""
        return self._ids


def _sorted_out(options: dict[str, Any], height: int, width: int) -> tuple[Augmentation, Any]:
    """MXNet passes over an unknown option, and scripts have some. So that is only a warning."""
    names = [field.name for field in dataclasses.fields(Augmentation)][2:]
    known = [*names, *_NORMALISATION, *_HINTS]
    for name in options:
        if name not in known and (name, options[name]) != ("aug_seq", "aug_default"):
            close = [f" Did you mean {x!r}?" for x in difflib.get_close_matches(name, known, 1)]
            warn(f"ImageRecordIter has no option {name!r}, so it has no effect.{''.join(close)}")
    numbers = {name: options.get(name, usual) for name, usual in _NORMALISATION.items()}
    return Augmentation(height, width, **{x: options[x] for x in names if x in options}), numbers


def _open(path: PathLike, index: PathLike | None) -> tuple[recordio.MXRecordIO, list[int]]:
    """The file, and where each record starts."""
    records, positions = recordio.MXRecordIO(path, "r"), [0]
    if index:
        positions = sorted(recordio.MXIndexedRecordIO(index, path, "r").idx.values())
    else:
        while records.read() is not None:
            positions.append(records.tell())
        positions.pop()
    if not positions:
        raise FormatError(f"cannot read {records.uri}: it has no records")
    return records, positions
