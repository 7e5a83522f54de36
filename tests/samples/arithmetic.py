"""Samples for arithmetic, indexing and the other operators that handles are built on."""

from tinyhybrid._mxnet.operators import OPERATORS

from . import Fixed, Sample, indices, positive, values

X, Y = positive(3, 4), positive(3, 4, salt=1)
SAMPLES = {
    "_full": [Sample(shape=(2, 3), value=7)],
    "_zeros": [Sample(shape=3, dtype="int32")],
    "_ones": [Sample(shape="(2, 1)")],
    "_copy": [Sample(X)],
    "Cast": [Sample(X, dtype="float64")],
    "BlockGrad": [Sample(X, orders=0)],
    "negative": [Sample(X)],
    "Reshape": [Sample(values(2, 3, 4), shape=(-3, -4, 2, -1))],
    "Flatten": [Sample(values(2, 3, 4))],
    "_getitem": [
        Sample(X, key=(1, None, (None, None, -2))),
        Sample(values(2, 3, 4), Fixed([1, 0]), indices(-1, 2), key=("array", ..., "array")),
        Sample(X, Y > 1, key=("array",)),
    ],
    "_setitem": [Sample(X, values(4), indices(2, 0), key=("array",))],
}

for op in {op for op in OPERATORS.values() if not op.name.startswith("_npi_")}:
    if op.function.__name__ == "with_scalar":
        SAMPLES[op.name] = [Sample(X, scalar=1.25)]
    elif op.function.__name__ == "same_shape" and op.input_names == ("lhs", "rhs"):
        SAMPLES[op.name] = [Sample(X, Y)]
    elif op.function.__name__ == "broadcasting":
        SAMPLES[op.name] = [Sample(X, Y[0])]
