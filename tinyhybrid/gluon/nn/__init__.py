"""Layers."""

from ..block import Block, HybridBlock

__all__ = ["Block", "HybridBlock"]
