"""Samples for resizing images."""

from tinyhybrid._core.ops.image import METHODS

from . import Sample, values

SAMPLES = {
    "resize_image": [Sample(values(2, 4, 5, 2), height=7, width=3, method=m) for m in METHODS]
}
