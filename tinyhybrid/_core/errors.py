"""Errors that say what was wrong, in which operator and layer, and on which line of the user's."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from .origin import Origin, current_origin, user_stack_level
from .spec import Spec
from .state import state
from .tracebacks import UsersMistake, shorten_when_uncaught


class Error(RuntimeError, UsersMistake):
    """A mistake in a program. The raiser gives the facts, and `apply` adds the operator."""

    def __init__(self, message: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.message, self.hint = message, hint
        self.origin: Origin = current_origin()
        self.op = ""
        self.inputs: tuple[Spec, ...] = ()
        self.explanation = ""  # how it came to this, further up in a network
        shorten_when_uncaught()

    def blame(self, op: str, inputs: Sequence[Spec]) -> None:
        """Name the operator. The outermost one, which is the one the user called, speaks last."""
        self.op, self.inputs = op, tuple(inputs)

    def __str__(self) -> str:
        lines = [f"{self.op}: {self.message}" if self.op else self.message]
        if any(spec.known for spec in self.inputs):
            lines.append("inputs: " + ", ".join(map(str, self.inputs)))
        lines += [str(self.origin), *self.hint.splitlines(), *self.explanation.splitlines()]
        return "\n  ".join(lines)


class ShapeError(Error, ValueError):
    """Sizes that do not fit together."""


class DTypeError(Error, TypeError):
    """Element types that do not fit together, or do not suit the operator."""


class ArgumentError(Error, ValueError, TypeError):
    """An argument that is unknown, missing or out of range."""


class BoundsError(Error, IndexError):
    """An index outside its array."""


class DeviceError(Error):
    """A device that is missing, or operands on different devices."""


class AutogradError(Error):
    """A gradient that cannot be computed, or would be wrong."""


class UnsupportedError(Error, NotImplementedError):
    """A name or an option that tinyhybrid does not provide."""


class TraceError(Error):
    """Something that needs real numbers was asked of a symbolic tensor."""

    def __init__(self, message: str = "", hint: str = "") -> None:
        super().__init__(message, hint)
        if state.watch is not None:  # if the traced code catches it, the trace is still no good
            state.watch.errors.append(self)


class UnknownShapeError(TraceError):
    """A shape was read that is not known until the data arrives."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line."""
    warnings.warn(message, category, stacklevel=user_stack_level())
