"""What users hold and call: handles around tensors, and functions made from the operators.

The front end only translates. It never computes, differentiates or plans. Read `handle`, `array`
and `binder` first. Then `legacy*` is the dialect of `mx.nd`, `numpy_*` that of `mx.np`, and
`symbol` is `mx.sym`.
"""

from ... import _cpu as _kernels  # adds the CPU back end
