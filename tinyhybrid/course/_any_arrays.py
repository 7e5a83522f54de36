"""For checks of a formula, which a student may write for any kind of array."""

from __future__ import annotations

from typing import Any

import numpy

from .. import ndarray as nd
from .. import numpy as np
from ._exercise import Mistake, NotTried, call, numbers


def result_of(function: Any, *arguments: Any) -> numpy.ndarray:
    """Arrays are handed over as `np`, and if that raises, as NumPy's and then as `nd`."""
    errors = []
    kinds: list[Any] = [np.array, numpy.array, nd.array]
    for kind in kinds:
        given = [kind(x, dtype="float32") if isinstance(x, numpy.ndarray) else x for x in arguments]
        try:
            with numpy.errstate(all="ignore"):
                return numbers(call(function, *given))
        except (Mistake, NotTried):
            raise
        except Exception as error:
            errors.append(error)
    raise errors[0]


def softmax(scores: Any, axis: int = -1) -> numpy.ndarray:
    powers = numpy.exp(scores - scores.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
