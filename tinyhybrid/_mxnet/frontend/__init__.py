"""What users hold and call: handles around tensors, and functions made from the operators.

Read `handle`, `array` and `binder` first. Then `legacy*` is the dialect of `mx.nd`, and `numpy_*`
that of `mx.np`.
"""

from ... import _cpu as _kernels  # adds the CPU back end
