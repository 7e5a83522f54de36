"""Running on NVIDIA cards as `mx.gpu(0)`, and a simulator of one for those who have none.

Start reading at `kernels/`, which holds the CUDA source: `move.cu`, then `lines.cuh`, `product.cuh`
and `conv.cu`. `_binders/` chooses the kernels for each primitive, and `_launch.py` starts them.
`_driver.py` is the only door to NVIDIA's driver, for which `_simulator/` stands in.
"""

from __future__ import annotations

from ._platform import is_simulated, use_simulator

__all__ = ["is_simulated", "use_simulator"]
__dir__ = __all__.copy
