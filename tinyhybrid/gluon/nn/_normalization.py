"""Normalisation layers. Most are `gamma * (x - mean) / sqrt(var + epsilon) + beta`."""

from __future__ import annotations

from typing import Any

from ..._core.spec import FLOAT16
from ..._mxnet.frontend.checks import count, size_or_unknown
from ..._mxnet.operators.attrs import to_dtype
from ..._mxnet.operators.legacy.network.normalization import channels_of
from ..block import HybridBlock


class _Norm(HybridBlock):
    """A layer whose parameters each have one number for every channel along `_axis`."""

    _axis: int
    _kwargs: dict[str, Any]

    def _declare_affine(
        self, center: bool, scale: bool, beta_init: Any, gamma_init: Any, in_channels: int
    ) -> None:
        self._center, self._scale = center, scale
        self.in_channels = size_or_unknown("in_channels", in_channels)
        self.gamma = self._per_channel("gamma", gamma_init, learned=scale)
        self.beta = self._per_channel("beta", beta_init, learned=center)

    def _per_channel(self, name: str, init: Any, learned: bool) -> Any:
        return self._declare(name, shape=(self.in_channels,), init=init, differentiable=learned)

    def infer_shape(self, x: Any) -> None:
        for parameter in self._reg_params.values():
            parameter.shape = (channels_of(x.shape, self._axis),)

    def _shown(self) -> dict[str, Any]:
        return {**self._kwargs, "center": self._center, "scale": self._scale}

    def __repr__(self) -> str:
        shown = {**self._shown(), "in_channels": self.gamma.shape[0] or None}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"


class BatchNorm(_Norm):
    """Normalise each channel with the mean and variance of the batch, then scale and shift it.

    In prediction, running averages of those statistics take their place.

    Parameters
    ----------
    axis : int
        The axis of the channels.
    momentum : float
        How much of its old value a running average keeps at each training call.
    center, scale : bool
        Whether `beta` and `gamma` are learned.
    use_global_stats : bool
        Use the running averages in training too, and leave them as they are.
    in_channels : int
        The number of channels. By default it is taken from the first batch.
    """

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis = axis
        self._kwargs = {
            "axis": axis,
            "eps": epsilon,
            "momentum": momentum,
            "fix_gamma": not scale,
            "use_global_stats": use_global_stats,
        }
        self._declare_affine(center, scale, beta_initializer, gamma_initializer, in_channels)
        self.running_mean = self._per_channel(
            "running_mean", running_mean_initializer, learned=False
        )
        self.running_var = self._per_channel(
            "running_var", running_variance_initializer, learned=False
        )

    def cast(self, dtype: Any) -> None:
        """Convert the parameters, but never below float32: the averages move in tiny steps."""
        super().cast("float32" if to_dtype(dtype) == FLOAT16 else dtype)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def _shown(self) -> dict[str, Any]:
        return self._kwargs


class BatchNormReLU(BatchNorm):
    """`BatchNorm`, then ReLU."""

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        y = super().hybrid_forward(F, x, gamma, beta, running_mean, running_var)
        return F.Activation(y, act_type="relu")


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` along axis 1, for a batch that is split over `num_devices` devices.

    The statistics are those of the whole batch: of all the devices, and with the "dist_sync"
    kvstore of all ranks. `num_devices` counts the devices of one process, by default those that
    the layer was initialised on. To train on several, use `gluon.utils.parallel_apply`.
    """

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        """The arguments from `momentum` on are those of `BatchNorm`."""
        super().__init__(
            1,
            momentum,
            epsilon,
            center,
            scale,
            use_global_stats,
            beta_initializer,
            gamma_initializer,
            running_mean_initializer,
            running_variance_initializer,
            in_channels,
            **kwargs,
        )
        self._num_devices = None if num_devices is None else count("num_devices", num_devices)
        del self._kwargs["axis"]
        self._kwargs.update(ndev=self._num_devices or 1, key=self.prefix)

    def hybrid_forward(
        self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any
    ) -> Any:
        inputs = x, gamma, beta, running_mean, running_var
        settings = {**self._kwargs, "ndev": self._num_devices or len(self.gamma._copies) or 1}
        return F.contrib.SyncBatchNorm(*inputs, name="fwd", **settings)


class LayerNorm(_Norm):
    """Normalise along `axis`, so that no example depends on another, then scale and shift."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis}
        self._declare_affine(center, scale, beta_initializer, gamma_initializer, in_channels)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(x, gamma, beta, **self._kwargs)


class RMSNorm(_Norm):
    """`gamma * x / sqrt(mean(x**2) + epsilon)` along the last axis: no mean is taken off."""

    _axis = -1

    def __init__(
        self,
        epsilon: float = 1e-5,
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._epsilon, self.in_channels = epsilon, size_or_unknown("in_channels", in_channels)
        self.gamma = self._per_channel("gamma", gamma_initializer, learned=True)

    def _shown(self) -> dict[str, Any]:
        return {"eps": self._epsilon}

    def hybrid_forward(self, F: Any, x: Any, gamma: Any) -> Any:
        return F.contrib.rms_norm(x, gamma, eps=self._epsilon)


class InstanceNorm(_Norm):
    """Normalise each channel of each example over its positions. The channels are on `axis`."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis}
        self._declare_affine(center, scale, beta_initializer, gamma_initializer, in_channels)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        if self._axis == 1:
            return F.InstanceNorm(x, gamma, beta, eps=self._epsilon, name="fwd")
        x = F.swapaxes(x, dim1=1, dim2=self._axis)
        y = F.InstanceNorm(x, gamma, beta, eps=self._epsilon, name="fwd")
        return F.swapaxes(y, dim1=1, dim2=self._axis)


class GroupNorm(_Norm):
    """Normalise each of `num_groups` groups of channels, in each example on its own.

    `gamma` and `beta` have a number for each channel. Those from a file of MXNet 1, with one for
    each group, load too, unless `in_channels` is given or the layer has been called.
    """

    _axis = 1

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._num_groups, self._epsilon = count("num_groups", num_groups), epsilon
        self._kwargs = {"eps": epsilon, "num_groups": self._num_groups}
        self._declare_affine(center, scale, beta_initializer, gamma_initializer, in_channels)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(x, gamma, beta, **self._kwargs)
