"""Views of a network: `from tinyhybrid import widgets as w`, then `w.graph(net, x)`.

Each call returns a report. In a notebook it is drawn; anywhere else, print it or read its fields.
Looking changes nothing: parameters, gradients, running statistics and random state are kept.
"""

from ._attention.view import AttentionReport, attention
from ._backward.view import BackwardTrace, backward
from ._gradients.view import GradientReport, gradients
from ._graph.view import GraphReport, graph
from ._memory.view import MemoryPlan, memory
from ._profile.view import Profile, profile
from ._reports.report import Report
from ._shapes.view import ShapeTrace, shapes
from ._tensor.view import TensorReport, tensor
from ._training.monitor import TrainingLog, monitor
from ._training.steering import train
from ._turns import in_turn as _in_turn

backward, gradients, graph = _in_turn(backward), _in_turn(gradients), _in_turn(graph)
attention, memory, profile = _in_turn(attention), _in_turn(memory), _in_turn(profile)
shapes, tensor = _in_turn(shapes), _in_turn(tensor)

__all__ = [
    "AttentionReport",
    "BackwardTrace",
    "GradientReport",
    "GraphReport",
    "MemoryPlan",
    "Profile",
    "Report",
    "ShapeTrace",
    "TensorReport",
    "TrainingLog",
    "attention",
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
