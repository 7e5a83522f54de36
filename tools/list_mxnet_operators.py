"""Print the table `tinyhybrid/_files/mxnet_operators.txt`. Run it with real MXNet 1.9.1."""

from mxnet import operator

#: Settings that these operators accept, although they describe others.
MISDESCRIBED = {
    "_linspace": "start! stop! num! endpoint ctx dtype",
    "_npi_linspace": "start! stop! num! endpoint ctx dtype",
    "_npi_concatenate": "num_args! axis",
    "add_n": "num_args!",
    "khatri_rao": "num_args!",
}
#: Left out: what is internal, and operators whose results differ from ours of the same name.
LEFT_OUT = (
    "backward",
    "quantize",
    "_sg_",
    "intgemm",
    "_npi_norm$",
    "_npi_choice$",
    "_npi_svd$",
    "_npi_eigh$",
    "_npi_rldexp_scalar$",
)

print("# The operators of MXNet 1.9.1 and their settings, where ! marks a required one.")
print("# Written by tools/list_mxnet_operators.py.")
for name in sorted(set(operator.get_all_registered_operators())):
    if not any(word in f"{name.lower()}$" for word in LEFT_OUT):
        found = operator.get_operator_arguments(name)
        settings = [
            key + "!" * kind.endswith("required")
            for key, kind in zip(found.names, found.types)  # noqa: B905 (MXNet's Python is older)
            if not kind.startswith(("NDArray", "Symbol"))
        ]
        print(name, *MISDESCRIBED.get(name, "").split() or settings)
