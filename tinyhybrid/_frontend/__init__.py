"""What users hold and call: handles around tensors, and functions made from the operators.

The front end only translates. It never computes, differentiates or plans.
"""

from .. import _kernels  # adds the CPU back end
