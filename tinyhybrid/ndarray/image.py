"""Operators on images, which are (height, width, channels) unless they say otherwise."""

from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import kind_of_first

__getattr__ = namespace(globals(), prefixed("_image_"), kind_of_first)
