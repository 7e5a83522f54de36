"""Batch normalisation of a batch that is split over devices and ranks."""

from __future__ import annotations

from functools import partial

from ....._core import ops
from ....._core.errors import ArgumentError, Error
from ....._core.op import Attrs, Tensors
from ....._core.spec import FLOAT32, FLOAT64
from ....._core.state import state
from ....._core.tensor import Tensor
from ....._parallel import ranks, team
from ....._parallel.total import over_everyone
from ...registry import Operator
from . import normalization as plain


class _Meeting(Operator):
    """A compiled graph cannot wait for others, so it hands this operator to eager code."""

    def runs_eagerly(self, attrs: Attrs) -> bool:
        shared = attrs.get("ndev", 1) > 1 or ranks.may_have_others()
        return shared and not attrs.get("use_global_stats", False)


@partial(
    _Meeting, "_contrib_SyncBatchNorm", auxiliary=plain.MOVING, outputs=plain.with_statistics("var")
)
def sync_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: str = "",
) -> Tensor | Tensors:
    """`BatchNorm` with the statistics of all `ndev` devices, of every rank.

    In training, run the devices with `gluon.utils.parallel_apply`. They must give the same `key`.
    """
    if ndev < 1:
        raise ArgumentError(f"ndev must be at least 1, not {ndev}")
    shares = state.training and not use_global_stats and (ndev > 1 or ranks.others())
    if not shares or state.trace is not None:  # a trace only needs the shapes
        return plain.batch_norm.function(
            *(data, gamma, beta, moving_mean, moving_var),
            eps=eps,
            momentum=momentum,
            fix_gamma=fix_gamma,
            use_global_stats=use_global_stats,
            output_mean_var=output_mean_var,
        )
    _check_team(ndev)
    plain.check_channels(
        data, 1, gamma=gamma, beta=beta, moving_mean=moving_mean, moving_var=moving_var
    )
    x, gamma, beta = plain.widened(data, gamma, beta)
    ops.checks.floating(x.spec, gamma.spec)
    axes, along = (0, *range(2, x.ndim)), partial(plain.lined_up, axis=1, ndim=x.ndim)

    def moments(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        own_count = ops.full(shape=(), value=x.size // max(x.shape[1], 1), dtype=x.dtype)
        count = over_everyone(own_count, key)  # the parts need not be equal
        mean = over_everyone(ops.sum_(x, axes=axes), key) / count
        centred = x - along(mean)
        var = over_everyone(ops.sum_(centred * centred, axes=axes), key) / count
        return count, mean, centred, var

    count, mean, centred, var = moments(x)
    if x.dtype == FLOAT32 and not _suit_float32(mean, var + eps):  # the same verdict everywhere
        gamma, beta = ops.astype(gamma, FLOAT64), ops.astype(beta, FLOAT64)
        count, mean, centred, var = moments(ops.astype(x, FLOAT64))
    if count.numpy():  # an empty batch has no statistics
        plain.move_averages((moving_mean, moving_var), (mean, var), momentum)

    inverse_std = 1 / ops.sqrt(var + eps)
    scale = inverse_std if fix_gamma else gamma * inverse_std
    y = ops.astype(centred * along(scale) + along(beta), data.dtype)
    if not output_mean_var:
        return y
    return y, ops.astype(mean, x.dtype), ops.astype(inverse_std, x.dtype)


sync_batch_norm.relate_rule = plain.batch_norm.relate_rule


def _suit_float32(mean: Tensor, spread: Tensor) -> bool:
    """Has no square overflowed or vanished, and is the mean's rounding small beside the spread?"""
    suits = (spread > 1e-16) & (spread < 1e16) & (mean * mean < 65536 * spread)
    return bool(suits.numpy().all())


def _check_team(ndev: int) -> None:
    running = team.current.team.size if team.current.team else 1
    if running != ndev:
        raise Error(
            f"it is set to share its statistics among {ndev} device(s), but {running} run at once",
            hint="A loop finishes one device before it starts the next, so they can never meet.\n"
            "Write `outputs = gluon.utils.parallel_apply(net, parts)`, with num_devices parts,\n"
            "and then `autograd.backward(losses)`.",
        )
