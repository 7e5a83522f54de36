"""The primitives: each a NumPy reference, a shape rule, and a gradient written in operators.

The plain functions among them, such as `reshaped`, are shorthands that apply primitives.
"""

from . import checks, random
from .broadcast import broadcast_to, broadcasted, reduced_shape, sum_, sum_to, unreduced
from .conv import conv, conv_data_grad, conv_weight_grad
from .elementwise import (
    absolute,
    add,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    astype,
    cast,
    ceil,
    cos,
    cosh,
    divide,
    equal,
    erf,
    exp,
    expm1,
    floor,
    floor_divide,
    keep,
    less,
    less_equal,
    log,
    log1p,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    power,
    relu,
    relu_grad,
    remainder,
    rint,
    sigmoid,
    sign,
    sin,
    sinh,
    softplus,
    sqrt,
    subtract,
    tan,
    tanh,
    trunc,
    where,
)
from .factor import cholesky, det, eigh, inv, pinv, qr, slogdet, solve, svd
from .fused import fused
from .index import (
    argsort,
    check_index,
    checked_indices,
    nonzero,
    put,
    scatter_add,
    scatter_along,
    take,
    take_along,
    wrap_index,
)
from .linalg import matmul
from .norm import normalize, normalize_grad
from .panels import matmul_panels
from .pool import max_pool, repool, sum_pool, sum_unpool, unpool
from .reduce import argmax, argmin, cumsum, flip, max_, mean, min_, prod, upcast
from .shape import (
    concat,
    move_axis,
    narrow,
    reshape,
    reshaped,
    slice_,
    stack,
    transpose,
    unslice,
    update_slice,
)
from .softmax import log_softmax, log_softmax_grad, softmax, softmax_grad
from .source import (
    constant,
    copy,
    full,
    full_like,
    inject_grad,
    iota,
    literal,
    scalar_like,
    stop_gradient,
    transfer,
    unshared,
    zeros_like,
)
from .spread import deviations, exact_scale, magnitude, mean_square, standardized
from .window import Window
