"""The classic datasets, which are downloaded once and then held in memory."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core.errors import warn
from ...._files.atomic import PathLike, atomic_write, expand
from ...._files.download import Source, check_sha1, download_any, mxnet_home, mxnet_repository
from ...._files.idx import load_idx
from ...._files.progress import progress
from ...._files.reader import FormatError
from ...._mxnet.frontend.modes import modes
from .._stacking import as_batch
from ..dataset import Dataset, _Gather, _item, _side_by_side

Transform = Callable[[Any, Any], Any] | None


class _InMemory(Dataset):
    """Images and labels in two arrays. `transform(image, label)` gives the sample."""

    _name = ""
    _second_source = ""  # a folder that does not depend on MXNet's
    _sha256: dict[str, str]  # of the files there

    def _hold(self, images: Any, labels: Any, transform: Transform) -> None:
        self._data, self._transform = as_batch(images), transform
        self._label = labels.astype(np.int32)
        if modes.np_array:
            self._label = as_batch(self._label)

    def __getitem__(self, idx: Any) -> Any:
        sample = _item(self._data, idx), self._label[idx]
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self._label)

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        return _side_by_side([self._data, self._label]) if self._transform is None else None

    def _folder(self, root: PathLike | None) -> str:
        return expand(os.path.join(mxnet_home(), "datasets", self._name) if root is None else root)

    def _download(self, folder: str, file: str, sha1: str) -> str:
        chosen = os.environ.get("MXNET_GLUON_REPO")
        sources = [Source(f"{mxnet_repository()}gluon/dataset/{self._name}/{file}", sha1)]
        if not chosen and file in self._sha256:  # whoever names a server wants no other to be asked
            sources.append(Source(self._second_source + file, self._sha256[file], "sha256"))
        return download_any(sources, os.path.join(folder, file))


class MNIST(_InMemory):
    """70,000 handwritten digits, (28, 28, 1), by LeCun, Cortes and Burges.

    Parameters
    ----------
    root : path
        Where the files are kept. By default, under `$MXNET_HOME/datasets` (in `~/.mxnet`).
    train : bool
        The 60,000 training images, or else the 10,000 test images.
    transform : callable
        `transform(image, label)` gives the sample.
    """

    _name = "mnist"
    _second_source = "https://storage.googleapis.com/cvdf-datasets/mnist/"
    _sha256 = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": (
            "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
        ),
        "train-labels-idx1-ubyte.gz": (
            "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
        ),
        "t10k-images-idx3-ubyte.gz": (
            "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
        ),
        "t10k-labels-idx1-ubyte.gz": (
            "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
        ),
    }
    _system_folder: str | None = None
    _sha1 = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": "6c95f4b05d2bf285e1bfb0e7960c31bd3b3f8a7d",
        "train-labels-idx1-ubyte.gz": "2a80914081dc54586dbdf242f9805a6b8d2a15fc",
        "t10k-images-idx3-ubyte.gz": "c3a25af1f52dad7f726cce8cacb138654b760d48",
        "t10k-labels-idx1-ubyte.gz": "763e7fa3757d93b0cdec073cef058b2004252c17",
    }

    def __init__(
        self, root: PathLike | None = None, train: bool = True, transform: Transform = None
    ) -> None:
        folder, part = self._folder(root), "train" if train else "t10k"
        images = self._read(folder, f"{part}-images-idx3-ubyte.gz")
        labels = self._read(folder, f"{part}-labels-idx1-ubyte.gz")
        if images.ndim != 3 or labels.shape != images.shape[:1]:
            raise FormatError(
                f"in {folder}, images {images.shape} do not fit labels {labels.shape}"
            )
        self._hold(images[..., None], labels, transform)

    def _read(self, folder: str, file: str) -> Any:
        # Copies that were compressed again have other SHA-1 sums, so gzip's own check serves here.
        for place in filter(None, (folder, self._system_folder)):
            for name in (file, file.removesuffix(".gz")):
                if os.path.isfile(path := os.path.join(place, name)):
                    try:
                        return load_idx(path)
                    except FormatError as error:
                        warn(f"{error.message}. Looking for another copy.")
        return load_idx(self._download(folder, file, self._sha1[file]))


class FashionMNIST(MNIST):
    """70,000 pictures of clothes in 10 classes, by Zalando Research. The arguments are `MNIST`'s.

    Debian's package `dataset-fashion-mnist` is used if it is installed and `root` has no copy.
    """

    _name = "fashion-mnist"
    _second_source = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    _sha256 = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": (
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
        ),
        "train-labels-idx1-ubyte.gz": (
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
        ),
        "t10k-images-idx3-ubyte.gz": (
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
        ),
        "t10k-labels-idx1-ubyte.gz": (
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
        ),
    }
    _system_folder = "/usr/share/datasets/fashion-mnist"
    _sha1 = {  # noqa: RUF012
        "train-images-idx3-ubyte.gz": "0cf37b0d40ed5169c6b3aba31069a9770ac9043d",
        "train-labels-idx1-ubyte.gz": "236021d52f1e40852b06a4c3008d8de8aef1e40b",
        "t10k-images-idx3-ubyte.gz": "626ed6a7c06dd17c0eec72fa3be1740f146a2863",
        "t10k-labels-idx1-ubyte.gz": "17f9ab60e7257a1620f4ad76bbbaf857c3920701",
    }


class CIFAR10(_InMemory):
    """60,000 photos, (32, 32, 3), in 10 classes, by Krizhevsky. The arguments are `MNIST`'s."""

    _name = "cifar10"
    _second_source = "https://www.cs.toronto.edu/~kriz/"
    _sha256 = {  # noqa: RUF012
        "cifar-10-binary.tar.gz": (
            "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
        ),
        "cifar-100-binary.tar.gz": (
            "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"
        ),
    }
    _archive = ("cifar-10-binary.tar.gz", "fab780a1e191a7eda0f345501ccd62d20f7ed891")
    _train_files: tuple[str, ...] = tuple(f"data_batch_{number}.bin" for number in range(1, 6))
    _test_files = ("test_batch.bin",)
    _label_count, _label_column = 1, 0  # each record is its labels, then three planes of pixels
    _sha1 = {  # noqa: RUF012
        "data_batch_1.bin": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
        "data_batch_2.bin": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
        "data_batch_3.bin": "1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
        "data_batch_4.bin": "aab85764eb3584312d3c7f65fd2fd016e36a258e",
        "data_batch_5.bin": "26e2849e66a845b7f1e4614ae70f4889ae604628",
        "test_batch.bin": "67eb016db431130d61cd03c7ad570b013799c88c",
    }

    def __init__(
        self, root: PathLike | None = None, train: bool = True, transform: Transform = None
    ) -> None:
        folder = self._folder(root)
        paths = [
            os.path.join(folder, name)
            for name in (self._train_files if train else self._test_files)
        ]
        if not all(map(self._is_whole, paths)):
            self._unpack(self._download(folder, *self._archive), folder)
        records = np.concatenate([np.fromfile(path, np.uint8) for path in paths])
        records = records.reshape(-1, self._label_count + 3 * 32 * 32)
        images = records[:, self._label_count :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        self._hold(images, records[:, self._label_column], transform)

    def _is_whole(self, path: str) -> bool:
        return os.path.isfile(path) and check_sha1(path, self._sha1[os.path.basename(path)])

    def _unpack(self, archive: str, folder: str) -> None:
        """Copy out only the files that we know by name, so the archive cannot choose a path."""
        import tarfile

        label, size = f"Unpacking {os.path.basename(archive)}", os.path.getsize(archive)
        with (
            open(archive, "rb") as packed,
            tarfile.open(fileobj=packed) as members,
            progress(label, size) as advance,
        ):
            done = 0
            for member in members:
                name = os.path.basename(member.name)
                if name in self._sha1 and (source := members.extractfile(member)):
                    with atomic_write(os.path.join(folder, name)) as file:
                        while chunk := source.read(1 << 20):
                            file.write(chunk)
                            advance(packed.tell() - done)
                            done = packed.tell()


class CIFAR100(CIFAR10):
    """As `CIFAR10`, in 20 classes, or with `fine_label` in 100."""

    _name = "cifar100"
    _archive = ("cifar-100-binary.tar.gz", "a0bb982c76b83111308126cc779a992fa506b90b")
    _train_files, _test_files, _label_count = ("train.bin",), ("test.bin",), 2
    _sha1 = {  # noqa: RUF012
        "train.bin": "e207cd2e05b73b1393c74c7f5e7bea451d63e08e",
        "test.bin": "8fb6623e830365ff53cf14adec797474f5478006",
    }

    def __init__(
        self,
        root: PathLike | None = None,
        fine_label: bool = False,
        train: bool = True,
        transform: Transform = None,
    ) -> None:
        self._label_column = int(bool(fine_label))
        super().__init__(root, train, transform)
