"""Blocks that change images. Until `ToTensor`, an image is (height, width, channels)."""

from ._basic import Cast, Compose, HybridCompose, Normalize, Resize, ToTensor

__all__ = ["Cast", "Compose", "HybridCompose", "Normalize", "Resize", "ToTensor"]
