"""Samples for operators that serve only graphs built by hand."""

from . import Sample, values

SAMPLES = {"_identity_with_attr_like_rhs": [Sample(values(2, 3), values(2, 3, salt=1))]}
