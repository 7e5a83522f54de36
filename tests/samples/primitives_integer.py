"""Samples for the primitives on whole numbers and truth values."""

from . import Sample, indices, values

NAMES = "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "gcd", "lcm"
SAMPLES = {
    **{name: [Sample(indices([12], [-7]), indices(2, 3, 8))] for name in NAMES},
    "tally": [Sample(indices(3, 0, 3))],
    "checked": [Sample(values(3), values(2) < 9, message="too large")],
}
