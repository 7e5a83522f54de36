"""Samples for the operators of `mx.nd`. `ndarray/fingerprints.py` runs them on MXNet too."""

import numpy as np

from . import Fixed, Sample, positive, values

X, CUBE, IMAGES = values(3, 4), values(2, 3, 4), values(2, 4, 4, 6)
UNIT = values(3, 4, low=-0.9, high=0.9)
WHOLE = (values(3, 4) * 4).astype("int32")
HALVES = Fixed([-2.5, -1.5, -0.5, 0, 0.49999997, 0.5, 1.5, 2.5, 2.7])
ODD = Fixed([1, np.nan, np.inf, -np.inf, 0])
SQUARE = values(2, 3, 3) + 3 * np.eye(3, dtype="float32")
SYMMETRIC = SQUARE @ SQUARE.transpose(0, 2, 1)
LOWER = np.linalg.cholesky(SYMMETRIC)
STEP = {"lr": 0.3, "wd": 0.1, "rescale_grad": 2, "clip_gradient": 1}
DEFORMED = {"kernel": (3, 2), "stride": (2, 1), "dilate": (1, 3), "pad": (1, 1), "num_filter": 6}
DEFORMED.update(num_group=2, num_deformable_group=2)
PLACES = Fixed([[1, 0, 1], [2, 2, 0]])


def each(*inputs, **choices):
    """A sample for each position in the lists of attributes."""
    rows = zip(*choices.values(), strict=True)
    return [Sample(*inputs, **dict(zip(choices, row, strict=True))) for row in rows]


def table(names, *samples):
    return {name: list(samples) for name in names.split()}


SAMPLES = {
    **table("abs sign square relu logical_not", Sample(X), Sample(WHOLE)),
    **table("sigmoid softsign reciprocal cbrt rcbrt exp expm1 sin cos tan arctan", Sample(X)),
    **table("sinh cosh tanh arcsinh degrees radians erf hard_sigmoid", Sample(X * 2)),
    **table("sqrt rsqrt log log1p log2 log10", Sample(positive(3, 4))),
    **table("gamma gammaln", Sample(positive(3, 4)), Sample(X)),
    **table("arcsin arccos arctanh erfinv", Sample(UNIT)),
    **table("floor ceil trunc fix round rint", Sample(X), Sample(HALVES), Sample(WHOLE)),
    **table("zeros_like ones_like shape_array size_array argmax_channel", Sample(X)),
    **table("_contrib_isnan _contrib_isinf _contrib_isfinite all_finite", Sample(ODD), Sample(X)),
    **table("_contrib_round_ste _contrib_sign_ste", Sample(X, orders=0)),
    "arccosh": [Sample(positive(3, 4) + 1)],
    "clip": [Sample(X, a_min=-1, a_max=0.5), Sample(WHOLE, a_min=-3, a_max=2)],
    "smooth_l1": each(X, scalar=[1, 0.8]),
    "where": [Sample(Fixed(X > 0), X, UNIT), Sample(Fixed([0, 2, 0]), X, UNIT)],
    "add_n": [Sample(X, UNIT, X * 3)],
    "_contrib_allclose": [Sample(X, X + 1e-3, atol=1e-2), Sample(X, UNIT), Sample(ODD, ODD)],
    "amp_cast": [Sample(X, dtype="float64")],
    "amp_multicast": [Sample(X, UNIT.astype("float64"), num_outputs=2)],
    "_contrib_div_sqrt_dim": [Sample(CUBE)],
    "_contrib_quadratic": [Sample(X, a=2, b=3, c=4)],
    "_contrib_gradientmultiplier": [Sample(X, scalar=-0.5, orders=0)],
    # Reductions and sorting
    **table(
        "sum mean prod max min nansum nanprod",
        Sample(CUBE),
        Sample(values(3), axis=0, exclude=True),
        *each(CUBE, axis=[(0, -1), 1, ()], keepdims=[False, True, True], exclude=[0, 1, 1]),
    ),
    "_square_sum": [Sample(X, axis=1)],
    **table(
        "argmax argmin", *each(CUBE, axis=[1, -1], keepdims=[False, True]), Sample(WHOLE, axis=0)
    ),
    "norm": [Sample(CUBE), *each(CUBE, ord=[1, 2, 2], axis=[1, -1, (0, 1)], keepdims=[0, 1, 0])],
    "moments": each(CUBE, axes=[(0, 2), (0, 1, 2)], keepdims=[False, True]),
    "cumsum": [Sample(X), Sample(X, axis=1), Sample(WHOLE, axis=0)],
    "topk": [
        Sample(CUBE),
        Sample(WHOLE, k=3, dtype="int32"),
        *each(
            CUBE,
            axis=[1, None, 0, None],
            k=[2, 3, 1, 5],
            ret_typ=["both", "value", "mask", "mask"],
            is_ascend=[0, 1, 1, 0],
        ),
    ],
    **table("sort argsort", *each(CUBE, axis=[-1, 1, None], is_ascend=[1, 0, 1])),
    "_histogram": [
        Sample(Fixed([0, 1, 1, 2, 4, 5, -1]), bin_cnt=4, range=(0, 4)),
        Sample(Fixed(X), Fixed([-1, 0, 0.5, 3])),
    ],
    # Products
    "dot": [
        Sample(X, values(4, 2)),
        Sample(values(4), positive(4)),
        Sample(X, values(4)),
        Sample(values(3), X),
        Sample(CUBE, values(4, 2, 2)),
        Sample(CUBE, values(5, 3, 2), transpose_a=True, transpose_b=True),
    ],
    "batch_dot": [Sample(CUBE, values(2, 4, 2)), Sample(IMAGES, IMAGES + 1, transpose_b=True)],
    "khatri_rao": [Sample(X, values(2, 4), values(2, 4, salt=1))],
    # Creation and shapes
    "_arange": [
        Sample(start=5),
        Sample(start=3, stop=1, step=-0.3, repeat=2),
        Sample(start=1, stop=8, step=3, dtype="int32"),
    ],
    "_contrib_arange_like": [Sample(X), Sample(X, start=2, step=0.5, axis=-1)],
    "_linspace": each(start=[1, 1, 2], stop=[3, -3, 5], num=[4, 5, 1], endpoint=[1, 0, 1]),
    "_eye": [Sample(N=3), Sample(N=2, M=4, k=1), Sample(N=3, k=-2, dtype="int32")],
    "reshape_like": [
        Sample(X, values(2, 6)),
        Sample(values(6, 2), CUBE, lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=-1),
    ],
    "expand_dims": each(X, axis=[0, -1]),
    "squeeze": [Sample(values(1, 3, 1)), Sample(values(1, 3, 1), axis=-1), Sample(values(1, 1))],
    "transpose": [Sample(CUBE), Sample(CUBE, axes=(1, 2, 0))],
    "SwapAxis": [Sample(CUBE, dim1=0, dim2=-1)],
    "_moveaxis": [Sample(CUBE, source=(0, 1), destination=(-1, 0))],
    "reverse": each(CUBE, axis=[1, (0, 2)]),
    "broadcast_to": [Sample(values(3, 1), shape=(0, 4))],
    "broadcast_axis": [Sample(values(1, 3, 1), axis=(0, 2), size=(2, 4))],
    "broadcast_like": [
        Sample(values(3, 1), X),
        Sample(values(1, 5), CUBE, lhs_axes=(0,), rhs_axes=(-1,)),
    ],
    "tile": each(X, reps=[(2,), (2, 3), (2, 1, 2)]),
    "repeat": each(X, repeats=[2, 3], axis=[None, -2]),
    **table("depth_to_space space_to_depth", Sample(values(1, 8, 2, 4), block_size=2)),
    "slice": [
        Sample(CUBE, begin=(0, 1), end=(1, 9)),
        Sample(X, begin=(None, -1), end=(None, 0), step=(2, -2)),
    ],
    "_slice_assign": [Sample(X, values(2, 2), begin=(1, 0), end=(3, None), step=(1, 2))],
    "_slice_assign_scalar": [Sample(X, scalar=7, begin=(1,), end=(2,))],
    "slice_axis": each(CUBE, axis=[1, -1], begin=[1, -3], end=[None, -1]),
    "slice_like": [Sample(X, values(2, 3)), Sample(CUBE, values(1, 2), axes=(1,))],
    "SliceChannel": [Sample(X, num_outputs=2), Sample(X, num_outputs=3, axis=0, squeeze_axis=True)],
    "_split_v2": [
        Sample(X, indices=(0, 1, 3)),
        Sample(X, indices=(), sections=3, axis=0, squeeze_axis=True),
    ],
    "Concat": [Sample(X, values(3, 1)), Sample(X, UNIT, X, dim=-2)],
    "stack": each(X, UNIT, axis=[0, -1]),
    # Lookups
    "take": [
        Sample(X, PLACES, axis=1, mode="raise"),
        *each(X, Fixed([-1, 5, 1.7]), mode=["clip", "wrap"]),
    ],
    "pick": [
        Sample(X, Fixed([3, 0, 1])),
        Sample(CUBE, Fixed(np.arange(8).reshape(2, 1, 4) % 3), axis=1, keepdims=True),
        *each(X, Fixed([-1, 5, 1]), mode=["clip", "wrap"]),
    ],
    "batch_take": [Sample(X, Fixed([3, 0, 1], "int32"))],
    "fill_element_0index": [Sample(X, values(3), Fixed([3, 0, 1]))],
    "one_hot": [
        Sample(PLACES, depth=3),
        Sample(Fixed([-1, 1, 9]), depth=2, on_value=5, off_value=-1, dtype="int32"),
    ],
    "gather_nd": [Sample(CUBE, PLACES), Sample(X, Fixed([1, -2]))],
    **table("scatter_nd _backward_gather_nd", Sample(X, PLACES, shape=(2, 3, 4))),
    "_scatter_set_nd": [Sample(CUBE, X, PLACES, shape=(2, 3, 4))],
    "_ravel_multi_index": each(PLACES, shape=[(2, 3), (-1, 4)]),
    "_unravel_index": [
        Sample(Fixed([0, 5, 23]), shape=(2, 3, 4)),
        Sample(Fixed([7, 90]), shape=(-1, 2)),
    ],
    "diag": [*each(values(3), k=[0, -2]), *each(X, k=[1, -1]), Sample(CUBE, k=1, axis1=2, axis2=1)],
    "_contrib_boolean_mask": [Sample(X, Fixed([1, 0, 2]))],
    "_contrib_index_copy": [Sample(X, Fixed([2, 0], "int64"), values(2, 4))],
    "_contrib_index_array": [Sample(X), Sample(CUBE, axes=(-1, 0))],
    **table(
        "SequenceMask SequenceLast SequenceReverse",
        Sample(CUBE),
        Sample(CUBE, Fixed([2, 1, 2]), use_sequence_length=True),
        Sample(CUBE, Fixed([3, 2]), use_sequence_length=True, axis=1),
    ),
    # Optimiser steps
    "sgd_update": [Sample(Fixed(X), Fixed(UNIT), **STEP)],
    "sgd_mom_update": [Sample(*map(Fixed, (X, UNIT, X / 3)), momentum=0.9, **STEP)],
    "adam_update": [Sample(*map(Fixed, (X, UNIT, X / 3, X * X)), beta2=0.9, **STEP)],
    "nag_mom_update": [Sample(*map(Fixed, (X, UNIT, X / 3)), momentum=0.9, **STEP)],
    "rmsprop_update": [Sample(*map(Fixed, (X, UNIT, X * X)), clip_weights=0.9, **STEP)],
    "rmspropalex_update": [Sample(*map(Fixed, (X, UNIT, X * X + 1, X / 3, UNIT / 2)), **STEP)],
    "ftrl_update": [Sample(*map(Fixed, (X, UNIT, X / 3, X * X)), lamda1=0.3, **STEP)],
    "ftml_update": [Sample(*map(Fixed, (X, UNIT, X * X, X * X, X / 3)), lr=0.1, t=2, wd=0.1)],
    "signsgd_update": [Sample(Fixed(X), Fixed(UNIT), **STEP)],
    "signum_update": [Sample(*map(Fixed, (X, UNIT, X / 3)), momentum=0.6, wd_lh=0.2, **STEP)],
    # Warps and patches
    "GridGenerator": [
        Sample(values(2, 6), transform_type="affine", target_shape=(3, 4)),
        Sample(values(2, 2, 3, 4), transform_type="warp"),
    ],
    "BilinearSampler": [Sample(IMAGES, values(2, 2, 3, 5) * 0.7)],
    "SpatialTransformer": [
        Sample(
            IMAGES,
            values(2, 6) / 3,
            target_shape=(3, 4),
            transform_type="affine",
            sampler_type="bilinear",
        )
    ],
    "im2col": [
        Sample(IMAGES, kernel=(2, 3), stride=(2, 1), dilate=(1, 2), pad=(1, 0)),
        Sample(CUBE, kernel=(2,)),
    ],
    "col2im": [
        Sample(values(2, 8, 4), output_size=(3, 4), kernel=(2, 2), stride=(1, 2)),
        Sample(values(1, 6, 4), output_size=(4,), kernel=(3,), pad=(1,)),
    ],
    "Correlation": each(
        IMAGES,
        values(2, 4, 4, 6, salt=1),
        kernel_size=[1, 3],
        max_displacement=[1, 2],
        stride1=[1, 2],
        stride2=[1, 2],
        pad_size=[0, 3],
        is_multiply=[1, 0],
    ),
    # Linear algebra
    "_linalg_gemm": [Sample(CUBE, CUBE + 1, SQUARE, transpose_b=True, alpha=2, beta=0.5)],
    "_linalg_gemm2": [Sample(X, UNIT, transpose_a=True), Sample(CUBE, values(4, 3, 2), axis=0)],
    "_linalg_syrk": each(CUBE, transpose=[0, 1], alpha=[1, 2]),
    **table(
        "_linalg_trmm _linalg_trsm",
        *each(LOWER, SQUARE, transpose=[0, 1, 0, 1], rightside=[0, 0, 1, 1], alpha=[1, 2, 3, 1]),
        Sample(LOWER.transpose(0, 2, 1), CUBE, lower=False),
    ),
    **table("_linalg_potrf _linalg_syevd", Sample(SYMMETRIC)),
    **table("_linalg_potri _linalg_sumlogdiag", Sample(LOWER), Sample(LOWER[0])),
    **table("_linalg_inverse _linalg_det _linalg_slogdet", Sample(SQUARE), Sample(-SQUARE[0])),
    "_linalg_gelqf": [Sample(CUBE)],
    "_linalg_extractdiag": each(SQUARE, offset=[0, -1]),
    "_linalg_makediag": each(X, offset=[0, 1]),
    "_linalg_extracttrian": each(SQUARE, offset=[0, 0, 1, -1], lower=[1, 0, 1, 0]),
    "_linalg_maketrian": each(values(2, 6), offset=[0, 0, 1, -1], lower=[1, 0, 1, 0]),
}

# Densities
COUNTS, FIRST, SECOND = Fixed([[0, 1, 4], [2, 3, 7]]), positive(2), positive(2, salt=1)
for name, inputs in {
    "uniform": (positive(2, 3), -FIRST, SECOND + 2),
    "normal": (values(2, 3), FIRST, SECOND),
    "gamma": (positive(2, 3), FIRST, SECOND),
    "exponential": (positive(2, 3), FIRST),
    "poisson": (COUNTS, FIRST),
    "negative_binomial": (COUNTS, FIRST + 1, SECOND / 3),
    "generalized_negative_binomial": (COUNTS, FIRST, SECOND),
    "dirichlet": (positive(2, 4, 3) / 3, positive(2, 3)),
}.items():
    SAMPLES[f"_random_pdf_{name}"] = each(*inputs, is_log=[False, True])


# Detection
def boxes(*shape, salt=0):
    corner = values(*shape, 2, low=0, high=0.5, salt=salt)
    return np.concatenate([corner, corner + values(*shape, 2, low=0.2, high=0.5, salt=salt)], -1)


ANCHORS = Fixed(boxes(1, 24))
CLASSES = np.floor(values(2, 24, 1, low=0, high=3))
DETECTIONS = np.concatenate([CLASSES, values(2, 24, 1, low=-0.2, high=1), boxes(2, 24)], -1)
LABELS = np.concatenate(
    [np.float32([[[1], [0], [1]], [[0], [-1], [-1]], [[-1]] * 3]), boxes(3, 3)], -1
)
LABELS[LABELS[..., 0] < 0] = -1
CHANCES = Fixed(values(2, 3, 24, low=0, high=1))
REGIONS = Fixed([[0, 1, 1, 9, 6], [1, 2.6, 0.5, 4.2, 3], [1, -4, 3, 20, 14]])
SAMPLES |= {
    "_contrib_box_iou": each(boxes(2, 2), boxes(3), format=["corner", "center"]),
    "_contrib_box_nms": [
        Sample(DETECTIONS[0]),
        Sample(DETECTIONS, in_format="center", out_format="center", overlap_thresh=0.2),
        Sample(DETECTIONS, out_format="center", valid_thresh=0.4),
        *each(
            Fixed(DETECTIONS),
            id_index=[0, 0, 0],
            topk=[-1, 9, 99],
            background_id=[-1, 1, 0],
            force_suppress=[0, 0, 1],
            overlap_thresh=[0.3, 0.2, 0.4],
        ),
    ],
    "_contrib_bipartite_matching": each(
        Fixed(CUBE), threshold=[0.5, 1e-12, -9], is_ascend=[0, 1, 0]
    ),
    "_contrib_box_encode": [
        Sample(
            *map(
                Fixed, ([[1, -1, 1]], [[1, 0, 0]], boxes(1, 3), boxes(1, 2), values(4), positive(4))
            )
        )
    ],
    "_contrib_box_decode": each(
        CUBE, boxes(1, 3), format=["center", "corner"], std2=[1, 0.5], clip=[-1, 0.4]
    ),
    "_contrib_MultiBoxPrior": [
        Sample(IMAGES, sizes=(0.5, 0.25), ratios=(1, 2, 0.5)),
        Sample(IMAGES, sizes=(0.9,), ratios=(2, 3), clip=True, steps=(0.1, 0.2), offsets=(0, 1)),
    ],
    "_contrib_MultiBoxTarget": each(
        ANCHORS,
        Fixed(LABELS),
        Fixed(values(3, 3, 24)),
        negative_mining_ratio=[-1, 2],
        overlap_threshold=[0.3, 0.5],
    ),
    "_contrib_MultiBoxDetection": each(
        CHANCES,
        Fixed(values(2, 96)),
        ANCHORS,
        threshold=[0.01, 0.6, 0.5],
        nms_threshold=[0.5, 0.3, -1],
        force_suppress=[0, 1, 0],
        clip=[1, 0, 1],
    ),
    "ROIPooling": [Sample(IMAGES, REGIONS, pooled_size=(2, 3), spatial_scale=0.5)],
    "_contrib_ROIAlign": each(
        IMAGES,
        REGIONS,
        pooled_size=[(2, 3), (3, 2), (2, 2)],
        spatial_scale=[0.5, 0.4, 0.5],
        sample_ratio=[-1, 2, -1],
        aligned=[0, 1, 0],
        position_sensitive=[0, 0, 1],
    ),
    "_contrib_DeformableConvolution": [
        Sample(IMAGES, values(2, 24, 2, 5), values(6, 2, 3, 2), values(6), **DEFORMED),
    ],
    "_contrib_ModulatedDeformableConvolution": [
        Sample(
            IMAGES,
            values(2, 24, 2, 5),
            positive(2, 12, 2, 5),
            values(6, 2, 3, 2),
            no_bias=True,
            **DEFORMED,
        ),
    ],
    "_contrib_interleaved_matmul_selfatt_qk": [Sample(values(3, 2, 12), heads=2)],
    "_contrib_interleaved_matmul_selfatt_valatt": [
        Sample(values(3, 2, 12), values(4, 3, 3), heads=2)
    ],
    "_contrib_interleaved_matmul_encdec_qk": [Sample(values(5, 2, 6), values(3, 2, 12), heads=2)],
    "_contrib_interleaved_matmul_encdec_valatt": [
        Sample(values(3, 2, 12), values(4, 5, 3), heads=2)
    ],
    "multi_sum_sq": [Sample(Fixed(X), Fixed(CUBE), num_arrays=2)],
}
