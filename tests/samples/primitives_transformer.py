"""Samples for the primitives of attention, and of narrow weights."""

from . import Sample, values
from .transformer import BYTES, HALVES, MASK, K, Q, V

ATTENTION = [
    ((Q, K, V), {"causal": False, "scale": 0.4}),
    ((Q, K, V, MASK), {"causal": True, "scale": 0.4}),
]
SAMPLES = {
    "attention": [Sample(*arrays, **attrs) for arrays, attrs in ATTENTION],
    "attention_grad": [Sample(values(2, 4, 3, 7), *x, **attrs) for x, attrs in ATTENTION],
    "rms_normalize": [Sample(values(3, 37), values(37), eps=1e-3)],
    "widen": [Sample(BYTES), Sample(HALVES)],
    "matmul_narrow": [
        Sample(values(3, 19), HALVES, transpose_b=True, orders=0),
        Sample(values(8, 5), BYTES, orders=0),
    ],
}
