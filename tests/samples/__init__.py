"""Sample inputs for every operator. Each module here has a `SAMPLES` table, by operator name."""

import importlib
import pkgutil
import zlib

import numpy as np


class Fixed:
    """An input that is not differentiated, such as float labels or indices."""

    def __init__(self, values, dtype="float32"):
        self.values = np.asarray(values, dtype)


class Sample:
    """Arrays and attributes for one call.

    `orders` says how many derivatives to hold against finite differences: fewer than two only
    where an operator's gradient is not its slope, by design.
    """

    def __init__(self, *inputs, orders=2, **attrs):
        self.arrays = [np.asarray(getattr(each, "values", each)) for each in inputs]
        self.varied = [
            not isinstance(each, Fixed) and array.dtype.kind == "f"
            for each, array in zip(inputs, self.arrays, strict=True)
        ]
        self.orders, self.attrs = orders, attrs


def values(*shape, low=-2.0, high=2.0, salt=0):
    """Repeatable float32 numbers, with no ties. Another `salt` gives other numbers."""
    rng = np.random.default_rng(zlib.crc32(repr((shape, low, high, salt)).encode()))
    return rng.uniform(low, high, shape).astype("float32")


def positive(*shape, salt=0):
    return values(*shape, low=0.3, salt=salt)


def indices(*numbers):
    return np.array(numbers, "int64")


def collect():
    """{(module name, operator name): samples}"""
    found = {}
    for module in pkgutil.iter_modules(__path__):
        table = importlib.import_module(f"{__name__}.{module.name}").SAMPLES
        found.update({(module.name, name): samples for name, samples in table.items()})
    return dict(sorted(found.items()))  # the same order in every process
