"""Where MXNet 1 keeps `IntervalSampler`."""

from ..data import IntervalSampler

__all__ = ["IntervalSampler"]
