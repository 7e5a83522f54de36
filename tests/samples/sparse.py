"""Samples for the operators that change storage."""

from . import Fixed, Sample, values

SAMPLES = {
    "cast_storage": [Sample(values(3, 2), stype=stype) for stype in ("default", "csr")],
    "_sparse_retain": [Sample(values(4, 2), Fixed([3, 1]))],
}
