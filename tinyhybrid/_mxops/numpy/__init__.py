"""The operators of `mx.np` and `mx.npx`, by family."""

from . import arithmetic, creation, join, linalg, products, random, reduce, select, shape
from .define import FUNCTIONS, UFUNCS
