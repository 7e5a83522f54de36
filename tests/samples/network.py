"""Samples for the neural-network operators."""

from . import Fixed, Sample, values

ROWS, IMAGES = values(3, 4), values(2, 4, 5, 6)
LABELS, MASK = Fixed([0, 3, 1]), values(3, 4, salt=1) > -1
AFFINE = values(4, salt=1), values(4, salt=2)
MOVING = Fixed([0, 1, -1, 2]), Fixed([1, 2, 3, 4])
WINDOW = {"kernel": (3, 2), "stride": (2, 1), "pad": (1, 0)}
POOLED = IMAGES[..., :4, :].reshape(2, 4, 2, 2, 3, 2).max((3, 5))
SAMPLES = {
    "FullyConnected": [
        Sample(ROWS, values(2, 4), values(2), num_hidden=2),
        Sample(IMAGES, values(2, 120), num_hidden=2, no_bias=True),
        Sample(IMAGES, values(2, 6), values(2, 1), num_hidden=2, flatten=False),
    ],
    "Dropout": [Sample(IMAGES, p=0.3, axes=(2,))],
    "Embedding": [Sample(Fixed([[2, 0], [2, 1]]), ROWS, input_dim=3, output_dim=4)],
    "Convolution": [
        Sample(IMAGES, values(6, 2, 3, 2), values(6), num_filter=6, num_group=2, **WINDOW),
        Sample(values(2, 7, 3), values(2, 2, 3), values(2), kernel=2, num_filter=2, layout="NWC"),
    ],
    "Deconvolution": [
        Sample(IMAGES, values(4, 3, 3, 2), num_filter=6, num_group=2, adj=(1, 0), **WINDOW),
        Sample(values(2, 3, 5), values(3, 2, 3), kernel=3, num_filter=2, target_shape=6),
    ],
    "Pooling": [
        *[
            Sample(IMAGES, pool_type=kind, p_value=2, **settings)
            for kind in ("max", "avg", "sum", "lp")
            for settings in ({"global_pool": True}, WINDOW)
        ],
        Sample(abs(IMAGES), pool_type="lp", p_value=3, **WINDOW),
        Sample(IMAGES, pool_type="avg", count_include_pad=False, layout="NHWC", **WINDOW),
        Sample(IMAGES, kernel=(2, 3), stride=(2, 2), pooling_convention="full"),
    ],
    "Unpooling": [
        Sample(values(2, 4, 2, 3), Fixed(IMAGES), Fixed(POOLED), kernel=(2, 2), stride=(2, 2))
    ],
    "BatchNorm": [
        Sample(IMAGES, *AFFINE, *MOVING, fix_gamma=False),
        Sample(IMAGES, *AFFINE, *MOVING, output_mean_var=True, orders=0),  # statistics get none
        Sample(ROWS, *AFFINE, *MOVING, axis=-1),
        Sample(IMAGES, *AFFINE, *MOVING, fix_gamma=False, use_global_stats=True),
    ],
    "_contrib_SyncBatchNorm": [Sample(IMAGES, *AFFINE, *MOVING, fix_gamma=False)],
    "LayerNorm": [Sample(ROWS, *AFFINE), Sample(IMAGES, *AFFINE, axis=1, output_mean_var=True)],
    "InstanceNorm": [Sample(IMAGES, *AFFINE)],
    "GroupNorm": [
        Sample(IMAGES, *AFFINE, num_groups=2, output_mean_var=True),
        Sample(IMAGES, values(2), values(2, salt=1), num_groups=2),
    ],
    "L2Normalization": [Sample(IMAGES, mode=mode) for mode in ("instance", "channel", "spatial")],
    "LRN": [Sample(IMAGES, nsize=3, alpha=0.5)],
    "Activation": [
        Sample(ROWS, act_type=kind)
        for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish")
    ],
    "LeakyReLU": [
        *[Sample(ROWS, act_type=kind) for kind in ("leaky", "rrelu", "elu", "selu", "gelu")],
        Sample(IMAGES, values(4), act_type="prelu"),
    ],
    "softmax": [
        Sample(IMAGES, axis=1, temperature=2),
        Sample(ROWS, Fixed([2, 0, 4]), use_length=True),
    ],
    "log_softmax": [Sample(ROWS, axis=0, dtype="float64")],
    "softmin": [Sample(ROWS)],
    "masked_softmax": [Sample(ROWS, MASK)],
    # Finite differences cannot be taken of the -inf that hidden places give.
    "masked_log_softmax": [Sample(ROWS, ROWS < 9), Sample(ROWS, MASK, orders=0)],
    "SoftmaxActivation": [Sample(IMAGES), Sample(IMAGES, mode="channel")],
    "softmax_cross_entropy": [Sample(ROWS, LABELS)],
    "_label_like": [Sample(values(12), Fixed(ROWS))],
    "_in_range": [Sample(values(3, 4, low=0.1, high=0.9), Fixed(ROWS))],
    "_times_or_zero": [Sample(ROWS, values(3, 1))],
    "_weighted_loss": [Sample(ROWS, values(3, 1), weight=2), Sample(IMAGES, batch_axis=1)],
    "_class_loss": [Sample(ROWS, LABELS), Sample(ROWS, Fixed([0, -1, 1]), Fixed([2, 0, 1]))],
    "CTCLoss": [
        Sample(values(5, 2, 4), Fixed([[1, 1], [3, 0]])),
        Sample(
            values(5, 2, 4),
            *map(Fixed, ([[0, 2], [1, 1]], [3, 5], [1, 2])),
            use_data_lengths=True,
            use_label_lengths=True,
            blank_label="last",
        ),
    ],
    "SoftmaxOutput": [
        Sample(ROWS, LABELS, orders=0, use_ignore=True, ignore_label=3, normalization="valid"),
        Sample(ROWS, LABELS, orders=0, out_grad=True, smooth_alpha=0.1),
    ],
    "LinearRegressionOutput": [Sample(ROWS, Fixed(MASK), orders=0)],
    "LogisticRegressionOutput": [Sample(ROWS, Fixed(MASK), orders=0)],
    "MAERegressionOutput": [Sample(ROWS, Fixed(MASK), orders=0)],
    "SVMOutput": [Sample(ROWS, LABELS, orders=0)],
    "MakeLoss": [Sample(ROWS, orders=0, normalization="valid")],
    "Pad": [
        Sample(IMAGES, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0), constant_value=value)
        for mode, value in (("constant", 0), ("constant", 2), ("edge", 0), ("reflect", 0))
    ],
    "Crop": [Sample(IMAGES, h_w=(2, 3), center_crop=True)],
    "UpSampling": [
        Sample(values(1, 2, 2, 4), values(1, 1, 1, 2), scale=2, sample_type="nearest"),
        Sample(IMAGES, values(4, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=4),
    ],
    "_contrib_AdaptiveAvgPooling2D": [Sample(IMAGES, output_size=(3, 4))],
    "_contrib_BilinearResize2D": [
        Sample(IMAGES, height=8, width=4),
        Sample(IMAGES, Fixed(values(1, 1, 3, 9)), mode="like", align_corners=False),
    ],
}
