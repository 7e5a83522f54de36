"""MXNet's files give a dtype or a kind of storage as its position in one of these lists."""

import numpy as np

DTYPES = [np.dtype(code) for code in "f4 f8 f2 u1 i4 i1 i8 b1 i2 u2 u4 u8".split()]  # noqa: SIM905
STYPES = ["default", "row_sparse", "csr"]  # the position is also the number of index arrays
