"""`jit`: trace a Python function once, and replay its graph for as long as that stays right.

Read in this order. `cache` decides whether a call is replayed, traced or run eagerly. `version`
makes one trace, and replays it. Meanwhile `watch` sees which Python code runs, and `survey` finds
all the `places` that it can read. That gives the `guards`, which are checked before each replay.
`results` rebuilds what was returned or stored, and `stages` copes with data-dependent shapes.
"""

from .cache import Jit, forget_traces, jit_graph, jit_tensors, tracing_lock
from .survey import Untraceable
from .watch import rehearse, traced_once, unwatched
