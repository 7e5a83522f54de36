"""Views of a network: `from tinyhybrid import widgets as w`, then `w.graph(net, x)`.

Each call returns a report. In a notebook it is drawn; anywhere else, print it or read its fields.
Looking changes nothing: parameters, gradients, running statistics and random state are kept.
"""

from ._backward import BackwardTrace, backward
from ._gradients import GradientReport, gradients
from ._graph import GraphReport, graph
from ._memory import MemoryPlan, memory
from ._monitor import TrainingLog, monitor
from ._profile import Profile, profile
from ._report import Report
from ._shapes import ShapeTrace, shapes
from ._tensor import TensorReport, tensor
from ._training import train

__all__ = [
    "BackwardTrace",
    "GradientReport",
    "GraphReport",
    "MemoryPlan",
    "Profile",
    "Report",
    "ShapeTrace",
    "TensorReport",
    "TrainingLog",
    "backward",
    "gradients",
    "graph",
    "memory",
    "monitor",
    "profile",
    "shapes",
    "tensor",
    "train",
]
