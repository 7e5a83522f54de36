"""What a back end must provide to run operators on a device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from .device import Launch, Storage
from .op import Primitive
from .program import Program
from .spec import Spec


class Backend(Protocol):
    """Memory and kernels for one device."""

    def empty(self, spec: Spec) -> Storage:
        """Allocate, without clearing."""

    def empty_cache(self) -> None:
        """Give back any memory that is only kept for reuse."""

    def synchronize(self) -> None:
        """Return once everything that was launched has finished."""

    def upload(self, array: NDArray[Any]) -> Storage:
        """Turn a C-contiguous array that nobody else uses into storage."""

    def download(self, storage: Storage) -> NDArray[Any]:
        """Return the numbers for reading. The result may share their memory."""

    def view(self, storage: Storage, offset: int, spec: Spec) -> Storage:
        """Share the elements that start `offset` elements in."""

    def write(self, target: Storage, source: Storage) -> None:
        """Copy between storage of equal Specs."""

    def bind(
        self,
        op: Primitive,
        inputs: Sequence[Spec],
        attrs: Mapping[str, Any],
        outputs: Sequence[Spec],
    ) -> Launch:
        """Choose how to run one primitive."""

    def load(self, program: Program) -> Launch:
        """Join a program's instructions into one launch."""
