"""Well-known networks, laid out as in MXNet and GluonCV so that their weight files load."""

from . import vision
from .vision import get_model, get_model_list

__all__ = ["get_model", "get_model_list", "vision"]
