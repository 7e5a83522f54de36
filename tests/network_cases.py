"""Calls of operators, layers and losses, and how to summarise what they compute.

With MXNet 1.9.1 installed, `MXNET_MKLDNN_ENABLED=0 python tests/network_cases.py` records its
answers in `network_cases.json`. A call is Python text, so that it is also the name of its test.
In its inputs a tuple is the shape of a random array, and a list is data with no gradient.
"""

import itertools
import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_suffix(".json")
IMAGES, ROWS = (2, 4, 7, 6), (3, 4)
CLASSES, GRID_CLASSES = [0, 2, 1], [[0, 2, 1], [3, 3, 2]]
SHARES = [[0.1, 0.2, 0.3, 0.4], [0.7, 0, 0.2, 0.1], [0.25] * 4]
SIGNS, WEIGHTS = [[1, -1, 1, 1], [-1, -1, 1, -1], [1, 1, -1, 1]], [[1], [0], [2]]


def each(template, *choices):
    return [template.format(*combination) for combination in itertools.product(*choices)]


def on(inputs, *calls):
    return [(call, inputs) for call in calls]


NORMALIZATIONS = ["null", "batch", "valid"]
IGNORING = "normalization={!r}, use_ignore={}, ignore_label=2"
OPERATORS = [
    *on(
        [IMAGES],
        *each(
            "Pooling(*x, kernel=(3, 3), stride=(2, 2), "
            "pool_type={}, pooling_convention={!r}, pad={})",
            ["'max'", "'avg'", "'avg', count_include_pad=False", "'sum'", "'lp', p_value=2"],
            ["valid", "full"],
            [(0, 0), (1, 1)],
        ),
        *each(
            "Pooling(*x, pool_type={!r}, {})",
            ["max", "avg", "sum", "lp"],
            ["global_pool=True, p_value=3", "kernel=(2, 2), layout='NHWC', p_value=1"],
        ),
        *each("LeakyReLU(*x, act_type={!r})", ["leaky", "elu", "gelu"]),
        *each("Activation(*x, act_type={!r})", ["relu", "sigmoid", "tanh", "softrelu", "softsign"]),
        *each("{}(*x, axis=1, temperature=2.0)", ["softmax", "log_softmax", "softmin"]),
        "SoftmaxActivation(*x, mode='channel')",
        *each("L2Normalization(*x, mode={!r})", ["instance", "channel", "spatial"]),
        "LRN(*x, nsize=3, alpha=0.5)",
        *each(
            "Pad(*x, mode={!r}, pad_width=(0, 0, 0, 0, 1, 2, 3, 4), constant_value=2)",
            ["constant", "edge", "reflect"],
        ),
        *each("Crop(*x, h_w=(4, 3), num_args=1, {})", ["center_crop=True", "offset=(1, 2)"]),
        "UpSampling(*x, scale=2, sample_type='nearest')",
        *each("contrib.AdaptiveAvgPooling2D(*x, output_size={})", [(), 3, (4, 5), (9, 2)]),
        *each(
            "contrib.BilinearResize2D(*x, align_corners={}, {})",
            [True, False],
            [
                "height=10, width=4",
                "scale_height=1.5, scale_width=0.5",
                "scale_height=2, scale_width=0.5, mode='odd_scale'",
                *each("mode='to_{}_{}'", ["even", "odd"], ["up", "down"]),
            ],
        ),
    ),
    *on(
        [ROWS],
        "SoftmaxActivation(*x)",
        *each("MakeLoss(*x, normalization={!r}, grad_scale=3, valid_thresh=0.1)", NORMALIZATIONS),
    ),
    *on(
        [ROWS, CLASSES],
        *each(f"SoftmaxOutput(*x, grad_scale=2, {IGNORING})", NORMALIZATIONS, [False, True]),
        *each("SVMOutput(*x, use_linear={}, margin=0.5, regularization_coefficient=2)", [0, 1]),
        "softmax_cross_entropy(*x)",
    ),
    *on(
        [(2, 4, 3), GRID_CLASSES],
        *each(f"SoftmaxOutput(*x, multi_output=True, {IGNORING})", NORMALIZATIONS, [False, True]),
        "softmax(x[0], x[1].astype('int32'), use_length=True, axis=1)",
    ),
    ("SoftmaxOutput(*x, preserve_shape=True, smooth_alpha=0.2)", [(2, 3, 4), GRID_CLASSES]),
    *on(
        [ROWS, SHARES],
        "SoftmaxOutput(*x)",
        *each("{}RegressionOutput(*x, grad_scale=2)", ["Linear", "MAE", "Logistic"]),
    ),
    ("LeakyReLU(*x, act_type='prelu')", [IMAGES, (4,)]),
    ("LayerNorm(*x, axis=2, output_mean_var=True)", [IMAGES, (7,), (7,)]),
    ("InstanceNorm(*x)", [IMAGES, (4,), (4,)]),
    ("GroupNorm(*x, num_groups=2, output_mean_var=True)", [IMAGES, (2,), (2,)]),
    ("BatchNorm(*x, output_mean_var=True)", [IMAGES, (4,), (4,), [0] * 4, [1] * 4]),
    (
        "UpSampling(*x, scale=2, sample_type='nearest', num_args=3, multi_input_mode='sum')",
        [(1, 2, 4, 4), (1, 2, 2, 2), (1, 2, 8, 8)],
    ),
    (
        "UpSampling(*x, scale=3, sample_type='bilinear', num_filter=4, num_args=2)",
        [IMAGES, (4, 1, 5, 5)],
    ),
    *on(
        [IMAGES, (4, 3, 3, 3)],
        "Deconvolution(*x, kernel=(3, 3), num_filter=3, stride=(2, 2), target_shape=(12, 13))",
    ),
    ("CTCLoss(*x)", [(6, 2, 5), [[1, 1, 2], [4, 0, 0]]]),
    (
        "CTCLoss(*x, use_data_lengths=True, blank_label='last')",
        [(6, 2, 5), [[0, 1, 1], [3, -1, -1]], [5, 3]],
    ),
]
BLOCKS = [
    *on(
        [IMAGES],
        "nn.Dense(3, 'tanh')",
        "nn.Dense(3, flatten=False, use_bias=False)",
        "nn.Conv2D(6, (3, 2), (2, 1), (1, 2), (1, 2), 2, activation='relu')",
        "nn.Conv2DTranspose(6, (3, 2), (2, 3), (1, 0), (1, 2), groups=2, in_channels=4)",
        "nn.Conv2DTranspose(6, 3, dilation=2, use_bias=False)",
        *each("nn.BatchNorm({})", ["", "axis=-1, center=False", "use_global_stats=True"]),
        "contrib.nn.SyncBatchNorm(num_devices=1)",
        *each("nn.LayerNorm({})", ["", "1, scale=False"]),
        *each("nn.InstanceNorm({})", ["", "axis=3, scale=True"]),
        *each("nn.{}", ["GroupNorm(4)", "PReLU()", "ELU(0.5)", "GELU()", "Swish(2)"]),
        *each("nn.{}", ["LeakyReLU(0.1)", "Flatten()", "Dropout(0)", "ReflectionPad2D(2)"]),
        *each("nn.AvgPool2D(3, 2, 1, {})", ["True", "False, 'NHWC', False"]),
        *each("nn.{}", ["MaxPool2D(3, 2, 1, 'NCHW', True)", "GlobalMaxPool2D()"]),
        *each("nn.{}", ["GlobalAvgPool2D('NHWC')", "HybridLambda('tanh')"]),
    ),
    *on(
        [(2, 6, 7)],
        *each("nn.{}", ["Conv1D(3, 2)", "Conv1DTranspose(3, 2, 2)", "MaxPool1D()"]),
        *each("nn.{}", ["AvgPool1D(3, 2, 1)", "GlobalMaxPool1D()"]),
        "contrib.nn.PixelShuffle1D(3)",
    ),
    *on(
        [(2, 3, 5, 4, 5)],
        *each("nn.{}", ["Conv3D(3, 2)", "MaxPool3D(2, 2, 0, True)", "AvgPool3D(3, 2, 1)"]),
        "nn.GlobalAvgPool3D()",
    ),
    ("contrib.nn.PixelShuffle2D((2, 3))", [(2, 12, 4, 5)]),
    ("contrib.nn.PixelShuffle3D((2, 3, 4))", [(1, 48, 2, 3, 2)]),
    ("nn.Embedding(5, 3)", [GRID_CLASSES]),
    *[
        (f"loss.{call}", [ROWS, label, *weights])
        for weights in ([], [WEIGHTS])
        for label, calls in [
            (SHARES, ["L2Loss(3)", "L1Loss(batch_axis=1)", "HuberLoss(0.7)", "SigmoidBCELoss()"]),
            (SHARES, ["SoftmaxCELoss(sparse_label=False, weight=2)", "KLDivLoss(False)"]),
            (SHARES, ["LogisticLoss(label_format='binary')", "PoissonNLLLoss()"]),
            (CLASSES, ["SoftmaxCELoss()", "SoftmaxCELoss(from_logits=True)"]),
            (SIGNS, ["HingeLoss(0.5)", "SquaredHingeLoss()", "LogisticLoss()"]),
        ]
        for call in calls
    ],
    ("loss.SigmoidBCELoss()", [ROWS, SHARES, WEIGHTS, [[1, 2, 3, 4]]]),
    ("loss.SoftmaxCELoss(axis=1)", [(2, 4, 3), GRID_CLASSES]),
    ("loss.TripletLoss()", [ROWS] * 3),
    ("loss.CosineEmbeddingLoss(margin=0.1)", [ROWS, ROWS, [1, -1, -1]]),
    ("loss.SDMLLoss()", [ROWS] * 2),
    ("loss.CTCLoss()", [(2, 6, 5), [[0, 1, 1], [3, -1, -1]]]),
    ("loss.CTCLoss('TNC', 'TN')", [(6, 2, 5), [[0, 1], [1, 3], [2, 2]], [6, 4], [3, 2]]),
]


def name_of(case):
    return f"{case[0]} of {len(case[1])}"


def arrays_for(inputs, make, seed=0):
    rng = np.random.RandomState(seed)
    numbers = [rng.uniform(-2, 2, x) if isinstance(x, tuple) else x for x in inputs]
    return [make(np.array(each, "float32")) for each in numbers]


def block_for(mx, call, arrays, make):
    """The block, with parameters that are not 0 or 1."""
    block = eval(f"mx.gluon.{call}", {"mx": mx})
    block.initialize()
    block(*arrays)
    rng = np.random.RandomState(1)
    for parameter in block.collect_params().values():
        parameter.set_data(make(rng.uniform(0.5, 1.5, parameter.shape).astype("float32")))
    return block


def summary(array):
    """The shape, the length, and two random projections, which any wrong element disturbs."""
    flat = array.asnumpy().ravel().astype("float64")
    projections = np.random.RandomState(2).normal(size=(2, flat.size)) @ flat
    return [list(array.shape), *[float(f"{n:.7g}") for n in (np.linalg.norm(flat), *projections)]]


def measure(mx, case, make, hybridize=False):
    """Summaries of the outputs, the gradients, and the parameters that have none."""
    call, inputs = case
    x = arrays_for(inputs, make)
    varied = [array for array, given in zip(x, inputs) if isinstance(given, tuple)]  # noqa: B905
    for array in varied:
        array.attach_grad()
    block = block_for(mx, call, x, make) if case in BLOCKS else None
    if hybridize:
        block.hybridize()
    with mx.autograd.record():
        result = block(*x) if block else eval(f"mx.nd.{call}", {"mx": mx, "x": x})
    outputs = result if isinstance(result, list) else [result]
    outputs[0].backward(arrays_for([outputs[0].shape], make, seed=3)[0])
    parameters = block.collect_params().values() if block else []
    own = [p.data() if p.grad_req == "null" else p.grad() for p in parameters]
    return [summary(each) for each in (*outputs, *[array.grad for array in varied], *own)]


if __name__ == "__main__":
    import mxnet

    lines = [
        f"{json.dumps(name_of(case))}: {json.dumps(measure(mxnet, case, mxnet.nd.array))}"
        for case in OPERATORS + BLOCKS
    ]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
