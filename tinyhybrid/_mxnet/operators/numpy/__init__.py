"""The operators of `mx.np` and `mx.npx`, by family."""

from . import (
    arithmetic,
    bits,
    creation,
    einsum,
    join,
    linalg,
    order,
    products,
    random,
    rearrange,
    reduce,
    select,
    series,
    shape,
)
from .define import FUNCTIONS, UFUNCS
