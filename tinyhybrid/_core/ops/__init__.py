"""The primitives: each a NumPy reference, a shape rule, and a gradient written in operators.

The plain functions among them, such as `reshaped`, are shorthands that apply primitives.
"""

from . import checks, random
from .attention import attention, attention_grad
from .broadcast import broadcast_to, broadcasted, reduced_shape, sum_, sum_to, unreduced
from .codes import matmul_narrow, widen
from .constant import constant, iota, literal
from .conv import conv, conv_data_grad, conv_weight_grad
from .elementwise import (
    absolute,
    add,
    astype,
    cast,
    ceil,
    divide,
    equal,
    floor,
    floor_divide,
    keep,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    relu,
    relu_grad,
    remainder,
    rint,
    sign,
    subtract,
    trunc,
    where,
)
from .factor import cholesky, det, eigh, inv, pinv, qr, slogdet, solve, svd
from .fusion import FUSIONS, fused, with_epilogue
from .index import check_index, checked_indices, scatter_along, take_along, wrap_index
from .inject import inject_grad
from .linalg import matmul
from .norm import normalize, normalize_grad
from .panels import matmul_panels
from .pool import max_pool, repool, sum_pool, sum_unpool, unpool
from .rearrange import concat, move_axis, stack, transpose
from .reduce import argmax, argmin, cumsum, flip, max_, mean, mean_, min_, prod, upcast
from .rms import rms_normalize
from .search import argsort, nonzero
from .shape import narrow, reshape, reshaped, row, slice_, unslice, update_slice
from .softmax import log_softmax, log_softmax_grad, softmax, softmax_grad
from .source import copy, full, full_like, scalar_like, stop_gradient, unshared, zeros_like
from .spread import deviations, exact_scale, magnitude, mean_square, standardized
from .take import put, scatter_add, take
from .transcendental import (
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    cos,
    cosh,
    erf,
    exp,
    expm1,
    log,
    log1p,
    power,
    sigmoid,
    sin,
    sinh,
    softplus,
    sqrt,
    tan,
    tanh,
)
from .transfer import transfer
from .window import Window
