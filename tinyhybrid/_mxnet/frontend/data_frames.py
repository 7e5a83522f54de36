"""pandas' columns and frames as samples. Their `[i]` goes by label, and a sample's by position."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError


def _is_pandas(data: Any) -> bool:
    return hasattr(type(data), "iloc")


def without_index(data: Any) -> Any:
    """The rows of a Series or a DataFrame as a NumPy array. Anything else is left as it is."""
    if not _is_pandas(data):
        return data
    if data.ndim == 2 and data.shape[1]:  # pandas would make objects of booleans beside floats
        columns = [without_index(data.iloc[:, each]) for each in range(data.shape[1])]
        if all(each.dtype.kind in "fiub" for each in columns):
            return np.stack(columns, axis=1)
    return data.to_numpy()


def numbers_of(data: Any, dtype: Any) -> Any:
    """The values of a Series or a DataFrame, for an array of `dtype`. A missing one is NaN."""
    values, missing = without_index(data), data.isna().to_numpy()
    if dtype is not None and np.dtype(dtype).kind != "f" and missing.any():
        row = data.index[np.argwhere(missing)[0][0]]
        raise ArgumentError(
            f"the row at the index {row} has a missing value, which {np.dtype(dtype)} cannot hold",
            hint="Use dropna() or fillna(...) first.",
        )
    return np.where(missing, np.nan, values).tolist() if values.dtype == object else values


def check_same_order(columns: Iterable[Any]) -> None:
    """Refuse two pandas objects that could be paired either by label or by position."""
    first, *others = [each.index for each in columns if _is_pandas(each)] or [None]
    for index in others:
        if not index.equals(first) and set(index) == set(first):
            raise ArgumentError(
                "two pandas objects have the same index, but in different orders",
                hint="To pair them by label, pass y.loc[x.index]; by position, y.to_numpy().",
            )
