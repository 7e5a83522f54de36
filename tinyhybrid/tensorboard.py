"""Logs that TensorBoard can show. They need `pip install "tinyhybrid[tensorboard]"`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._core.errors import ArgumentError, ShapeError
from ._files.atomic import expand
from ._mxnet.symbol import symbol_of
from ._mxnet.symbol.outline import outline
from .gluon import HybridBlock

__all__ = ["SummaryWriter"]
__dir__ = __all__.copy


class SummaryWriter:
    """Writes numbers, histograms, images, text and graphs to a folder. Use it in a `with` block.

    The methods take our arrays or NumPy's, and have the arguments of MXBoard's. Each writer
    has new files of its own, and each entry is in its file when the method returns.

    Parameters
    ----------
    logdir : path
        What to pass to `tensorboard --logdir`.
    max_queue, flush_secs : int
        How many entries may wait, and for how long, before they are written. None waits.
    filename_suffix : str
    verbose : bool
        Print where the log is.
    """

    def __init__(
        self,
        logdir: Any,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str | None = None,
        verbose: bool = False,
    ) -> None:
        try:
            from tensorboardX import summary
        except ImportError as error:
            raise ImportError(
                'SummaryWriter needs: pip install "tinyhybrid[tensorboard]"'
            ) from error
        self._logdir, self._is_closed = expand(logdir), False
        self._summary, self._files = summary, dict[str, Any]()
        # The library names a file by the second, and would write over another writer's.
        self._suffix = f".{os.urandom(4).hex()}{filename_suffix or ''}"
        self._file(self._logdir)
        if verbose:
            print(f"Logging to {self._logdir}")

    def _file(self, folder: str) -> Any:
        # The library's own SummaryWriter has a thread, which loses entries and errors.
        from tensorboardX.event_file_writer import EventsWriter

        if self._is_closed:
            raise ArgumentError("this SummaryWriter has been closed")
        if folder not in self._files:
            os.makedirs(folder, exist_ok=True)
            self._files[folder] = EventsWriter(os.path.join(folder, "events"), self._suffix)
            self._files[folder].flush()
        return self._files[folder]

    def _add(self, step: Any, folder: str | None = None, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event

        file = self._file(folder or self._logdir)
        file.write_event(Event(wall_time=time.time(), step=int(step or 0), **content))
        file.flush()

    def get_logdir(self) -> str:
        """The folder that it writes to."""
        return self._logdir

    def add_scalar(self, tag: str, value: Any, global_step: int | None = None) -> None:
        """Add a point to a curve. A `(name, number)` pair or a dict of them share one chart."""
        if isinstance(value, (tuple, list)) and len(value) == 2 and isinstance(value[0], str):
            value = {value[0]: value[1]}
        if isinstance(value, Mapping):
            numbers = {name: _number(each) for name, each in value.items()}
            for name, number in numbers.items():  # a chart has one curve for each folder
                parts = re.sub(r'[<>:"|?*\\\0]|\.(?=\.)', "_", f"{tag}/{name}").split("/")
                folder = os.path.join(self._logdir, *parts)
                self._add(global_step, folder, summary=self._summary.scalar(tag, number))
        else:
            self._add(global_step, summary=self._summary.scalar(tag, _number(value)))

    def add_histogram(
        self, tag: str, values: Any, global_step: int | None = None, bins: Any = "default"
    ) -> None:
        """Add the distribution of an array's elements. `bins` is as for `numpy.histogram`."""
        values = np.asarray(values, np.float64)
        if not values.size or not np.isfinite(values).all():
            raise ArgumentError(f"the histogram {tag!r} needs some values, all of them finite")
        if isinstance(bins, str) and bins in ("default", "tensorflow"):
            edges = 1e-12 * 1.1 ** np.arange(7400)  # each a tenth above the last, up to 2e294
            bins = np.concatenate([-edges[::-1], [0], edges])
        self._add(global_step, summary=self._summary.histogram(tag, values, bins))

    def add_image(self, tag: str, image: Any, global_step: int | None = None) -> None:
        """Add an image of (height, width) or (1 or 3, height, width), or a batch as a grid.

        Its values are uint8, or floats from 0 to 1.
        """
        pixels = np.asarray(image)
        batch = pixels.reshape((1,) * (4 - pixels.ndim) + pixels.shape)
        if not 2 <= pixels.ndim <= 4 or batch.shape[1] not in (1, 3) or not pixels.size:
            raise ShapeError(f"an image has 1 or 3 channels, before its rows; not {pixels.shape}")
        if batch.dtype != np.uint8:
            if not 0 <= batch.min() <= batch.max() <= 1:
                found = f"from {batch.min()} to {batch.max()}"
                raise ArgumentError(f"an image of floats must be from 0 to 1, not {found}")
            batch = np.rint(batch * 255.0).astype(np.uint8)
        self._add(global_step, summary=self._summary.image(tag, batch, dataformats="NCHW"))

    def add_text(self, tag: str, text: str, global_step: int | None = None) -> None:
        """Add some text, which TensorBoard shows as Markdown."""
        self._add(global_step, summary=self._summary.text(tag, text))

    def add_graph(self, net: Any) -> None:
        """Add the graph of a symbol, or of a HybridBlock that has been called."""
        from tensorboardX.proto import graph_pb2

        if isinstance(net, HybridBlock):
            from .gluon._export import graph_of

            net = symbol_of(graph_of(net)[0].outputs)
        graph = graph_pb2.GraphDef()
        graph.versions.producer = 22  # the oldest for which TensorBoard draws every feature
        for row in outline(net):
            inputs = [source.name + (f":{index}" if index else "") for source, index in row.inputs]
            node = graph.node.add(name=row.name, op=row.op, input=inputs)
            for key, text in row.settings.items():
                node.attr[key].s = text.encode()
        self._add(None, graph_def=graph.SerializeToString())

    def flush(self) -> None:
        """Nothing is left to do: entries are written as they come."""

    def close(self) -> None:
        """Close the files."""
        while self._files:
            self._files.popitem()[1].close()
        self._is_closed = True

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _number(value: Any) -> float:
    array = np.asarray(value, np.float64)
    if array.size != 1:
        raise ShapeError(f"a scalar is one number, not {array.shape}", "Take its .mean() first.")
    return array.item()
