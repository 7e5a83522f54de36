"""Running on NVIDIA cards as `mx.gpu(0)`, and a simulator of one for those who have none.

Start reading at `kernels/`, which holds the CUDA source. `_binders/` chooses the kernels for each
primitive, `_launch.py` starts them, and `_driver.py` is the only door to NVIDIA's driver.
"""

from __future__ import annotations

from ._platform import is_simulated, use_simulator

__all__ = ["is_simulated", "use_simulator"]
__dir__ = __all__.copy
