"""The operators of `mx.np` and `mx.npx`, by family."""

from . import arithmetic
