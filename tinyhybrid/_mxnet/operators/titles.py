"""What error messages call an operator: `np.subtract`, where files say `_npi_rsubtract_scalar`."""

from __future__ import annotations

import re

_NAMESPACES = {
    "_npi_": "np.",
    "_np_": "np.",
    "_npx_": "npx.",
    "_contrib_": "contrib.",
    "_image_": "image.",
    "_linalg_": "linalg.",
    "_sparse_": "sparse.",
    "_random_pdf_": "random_pdf_",
    "_random_": "random.",
    "_sample_": "random.",
    "_": "",
}
#: Those that the rule gets wrong.
_IRREGULAR = {
    "_getitem": "indexing",
    "_setitem": "assigning",
    "_Function": "autograd.Function",
    "_plus": "add",
    "_minus": "subtract",
    "_mul": "multiply",
    "_div": "divide",
    "_mod": "modulo",
    "_image__either": "RandomApply",
    "_npi_true_divide": "np.divide",
    "_npi_atleast": "np.atleast_nd",
    "_npi_nan_extreme": "np.nanmax or np.nanmin",
    "_npi_number_beside": "a number as an operand",
    "_npi_sample": "np.random",
    "_npi_sample_vectors": "np.random",
    "_npi_tensordot_int_axes": "np.tensordot",
    "_npi_vector_norm": "np.linalg.vector_norm",
}


def title_of(name: str) -> str:
    """The function that a user would have called to reach the operator `name`."""
    if with_number := re.fullmatch(r"(_npi_|_)r?(\w+)_[lr]?scalar2?", name):
        name = "".join(with_number.groups())  # an "r" in front puts the number on the left
    if name in _IRREGULAR:
        return _IRREGULAR[name]
    prefix = next((each for each in _NAMESPACES if name.startswith(each)), None)
    return name if prefix is None else _NAMESPACES[prefix] + name.removeprefix(prefix)
