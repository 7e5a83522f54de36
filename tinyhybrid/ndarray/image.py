"""Operators on images, which are (height, width, channels) unless they say otherwise."""

from .._mxnet.frontend.binder import namespace, prefixed
from .._mxnet.frontend.legacy import kind_of_first

__getattr__ = namespace(globals(), prefixed("_image_"), kind_of_first)
