"""Settings that users assign where nothing would read them."""

from __future__ import annotations

from .._core.errors import ArgumentError

_FREEZING = "requires_grad", "trainable"  # in PyTorch and Keras
#: On a built-in layer or a `ParameterDict`.
MISPLACED = frozenset({"grad_req", "lr_mult", "wd_mult", *_FREEZING})
#: On a `Parameter`, each with its remedy.
MISPLACED_ON_PARAMETER = {
    **dict.fromkeys(_FREEZING, 'To freeze it, set .grad_req = "null".'),
    **dict.fromkeys(("lr", "learning_rate"), "Set .lr_mult, its factor on the learning rate."),
    **dict.fromkeys(("wd", "weight_decay"), "Set .wd_mult, its factor on the weight decay."),
    "data": "Use .set_data(...).",
    "grad": "Use .zero_grad(), or write into .grad()[:].",
}


def misplaced_setting(owner: object, name: str, remedy: str = "") -> ArgumentError:
    example = '"grad_req", "null"' if name in _FREEZING else f'"{name}", ...'
    return ArgumentError(
        f"assigning {name} to a {type(owner).__name__} would have no effect",
        hint=remedy or f"To set it for all of its parameters, call .setattr({example}).",
    )
