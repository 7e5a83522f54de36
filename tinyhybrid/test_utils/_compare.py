"""Comparing arrays of any kind, with tolerances that suit their dtypes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._files.codes import DTYPES


def to_numpy(value: Any) -> Any:
    return value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value)


def _by_dtype(*floats: float) -> dict[Any, float]:
    """From the values for float32, float64 and float16. Integers must be exact."""
    return {**dict.fromkeys(DTYPES, 0), **dict(zip(DTYPES, floats, strict=False))}


def default_rtols() -> dict[Any, float]:
    """The relative tolerance for each dtype."""
    return _by_dtype(1e-4, 1e-5, 1e-2)


def default_atols() -> dict[Any, float]:
    """The absolute tolerance for each dtype."""
    return _by_dtype(1e-3, 1e-20, 1e-1)


def default_numeric_eps() -> dict[Any, float]:
    """The step of a finite difference for each dtype: a power of two, so that it is exact."""
    return dict(zip(DTYPES, (2.0**-9, 2.0**-14, 2.0**-6), strict=False))


def effective_dtype(dat: Any) -> Any:
    """The dtype whose precision an array has."""
    return np.dtype(dat.dtype) if hasattr(dat, "dtype") else np.asarray(dat).dtype


def get_tolerance(dat: Any, tol: Any, default_tol: dict[Any, float]) -> float:
    """`tol` if it is a number, else its entry for the dtype of `dat`, else the default's."""
    if tol is not None and not isinstance(tol, dict):
        return tol
    dtype = effective_dtype(dat)
    given = {np.dtype(key): value for key, value in (tol or {}).items()}
    return given.get(dtype, default_tol.get(dtype, 0))


def get_tols(x: Any, y: Any, rtol: Any, atol: Any) -> tuple[float, float]:
    """The relative and absolute tolerances for the less precise of two arrays."""
    return (
        max(get_tolerance(each, rtol, default_rtols()) for each in (x, y)),
        max(get_tolerance(each, atol, default_atols()) for each in (x, y)),
    )


def get_rtol(rtol: float | None = None, dtype: Any = np.float64) -> float:
    """`rtol`, or the default for a dtype."""
    return default_rtols()[np.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: Any = np.float64) -> float:
    """`atol`, or the default for a dtype."""
    return default_atols()[np.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """The share of elements that may differ: by default none."""
    return 0 if etol is None else etol


def same(a: Any, b: Any) -> bool:
    """Are the shapes and all the elements equal?"""
    return np.array_equal(to_numpy(a), to_numpy(b))


def same_array(array1: Any, array2: Any) -> bool:
    """Are two arrays the same memory?"""
    one, two = array1._tensor, array2._tensor
    return one.written is two.written and one.spec == two.spec and same(array1, array2)


def checkShapes(a: Any, b: Any) -> None:
    """Raise an AssertionError unless the shapes are equal."""
    if a.shape != b.shape:
        raise AssertionError(f"the shapes {a.shape} and {b.shape} differ")


def almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Is `|a - b| <= atol + rtol * |b|` everywhere?"""
    a, b = to_numpy(a), to_numpy(b)
    if not use_broadcast:
        checkShapes(a, b)
    return np.allclose(a, b, *get_tols(a, b, rtol, atol), equal_nan=equal_nan)


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Raise an AssertionError unless `almost_equal`. It lists the worst `mismatches[0]` places."""
    if not use_broadcast:
        checkShapes(to_numpy(a), to_numpy(b))
    assert_almost_equal_with_err(a, b, rtol, atol, 0, names, equal_nan, mismatches)


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """As `assert_almost_equal`, but the share `etol` of the elements may differ."""
    a, b = to_numpy(a), to_numpy(b)
    rtol, atol = get_tols(a, b, rtol, atol)
    try:
        a, b = np.broadcast_arrays(a, b)
    except ValueError:
        checkShapes(a, b)
    wrong = ~np.isclose(a, b, rtol, atol, equal_nan)
    if wrong.sum() <= get_etol(etol) * wrong.size:
        return
    with np.errstate(all="ignore"):
        gaps = np.where(wrong, np.nan_to_num(abs(a.astype(float) - b), nan=np.inf), -1)
    worst = np.argsort(-gaps, axis=None, kind="stable")[: min(mismatches[0], wrong.sum())]
    lines = [
        f"{names[0]} and {names[1]} differ at {wrong.sum()} of {wrong.size} places "
        f"(rtol={rtol:g}, atol={atol:g}). The worst:"
    ]
    for flat in worst:
        place = tuple(map(int, np.unravel_index(flat, a.shape)))
        lines.append(f"  at {place}: {names[0]} is {a[place]}, {names[1]} is {b[place]}")
    raise AssertionError("\n".join(lines))


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, names: Sequence[str] = ("a", "b")
) -> None:
    """As `assert_almost_equal`, skipping the places where either is NaN."""
    a, b = to_numpy(a), to_numpy(b)
    skipped = np.isnan(a) | np.isnan(b)
    assert_almost_equal(np.where(skipped, 0, a), np.where(skipped, 0, b), rtol, atol, names)


def assert_allclose(
    a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True
) -> None:
    """`assert_almost_equal` with the defaults of NumPy's function of this name."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_exception(f: Callable[..., Any], exception_type: Any, *args: Any, **kwargs: Any) -> None:
    """Raise an AssertionError unless `f(*args, **kwargs)` raises that kind of exception."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{f!r} did not raise {exception_type}")


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Any = None, atol: Any = None) -> None:
    """`assert_almost_equal` through nested tuples, such as the states of optimisers."""
    if isinstance(t1, (tuple, list)) and t2 is not None:
        for first, second in zip(t1, t2, strict=False):
            compare_ndarray_tuple(first, second, rtol, atol)
    elif t1 is not None and t2 is not None:
        assert_almost_equal(t1, t2, rtol, atol)


def same_symbol_structure(sym1: Any, sym2: Any) -> bool:
    """Do two symbols apply the same operators in the same order?"""
    first, second = ([node.op for node in each._layout.nodes] for each in (sym1, sym2))
    return first == second
