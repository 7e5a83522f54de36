"""Operators on images, which are (height, width, channels) unless they say otherwise."""

from .._mxnet.frontend.binder import kind_of_first, namespace, prefixed

__getattr__ = namespace(globals(), prefixed("_image_"), kind_of_first)
