"""Views of a network: `from tinyhybrid import widgets as w`, then `w.graph(net, x)`.

Each call returns a report. In a notebook it is drawn; anywhere else, print it or read its fields.
Looking changes nothing: parameters, gradients, running statistics and random state are kept.
"""

from ._gradients import GradientReport, gradients
from ._graph import GraphReport, graph
from ._report import Report
from ._shapes import ShapeTrace, shapes

__all__ = ["GradientReport", "GraphReport", "Report", "ShapeTrace", "gradients", "graph", "shapes"]
