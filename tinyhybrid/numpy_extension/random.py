"""`mx.npx.random`: seeding, and the draws that NumPy has no name for."""

from ..random import seed

__all__ = ["seed"]
