"""Pooling layers."""

from __future__ import annotations

from typing import Any

from ..._mxnet.frontend.checks import counts
from ..._mxnet.operators.legacy.network.layout import CHANNELS_FIRST, is_channels_last
from ..block import HybridBlock


class _Pooling(HybridBlock):
    _rank: int
    _pool_type: str

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        """
        Parameters
        ----------
        pool_size, strides, padding : int or tuple of int
            One number for all spatial axes, or one for each. By default, windows do not overlap.
        layout : str
            The order of the axes: channels first, as in "NCHW" (the default), or last ("NHWC").
        ceil_mode : bool
            Keep a last window that sticks out of the input.
        """
        super().__init__(**kwargs)
        if isinstance(layout, bool):  # some of MXNet's classes take these two the other way round
            layout, ceil_mode = ceil_mode or None, layout
        is_channels_last(layout, self._rank)  # it refuses a layout that is neither
        kernel = counts("pool_size", pool_size, self._rank)
        self._kwargs: dict[str, Any] = {
            "kernel": kernel,
            "stride": kernel if strides is None else counts("strides", strides, self._rank),
            "pad": counts("padding", padding, self._rank, least=0),
            "global_pool": False,
            "pool_type": self._pool_type,
            "layout": layout or CHANNELS_FIRST[self._rank],
            "pooling_convention": "full" if ceil_mode else "valid",
        }

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return (
            "{name}(size={kernel}, stride={stride}, padding={pad}, ceil_mode={ceil_mode}, "
            "global_pool={global_pool}, pool_type={pool_type}, layout={layout})"
        ).format(
            name=type(self).__name__,
            ceil_mode=self._kwargs["pooling_convention"] == "full",
            **self._kwargs,
        )


class _AvgPooling(_Pooling):
    _pool_type = "avg"

    def __init__(
        self,
        pool_size: Any = 2,
        strides: Any = None,
        padding: Any = 0,
        layout: str | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        """As for max pooling. With `count_include_pad`, the padding's zeros count in the mean."""
        super().__init__(pool_size, strides, padding, layout, ceil_mode, **kwargs)
        self._kwargs["count_include_pad"] = count_include_pad


class _GlobalPooling(_Pooling):
    def __init__(self, layout: str | None = None, **kwargs: Any) -> None:
        """`layout` has the channels first, as in "NCHW" (the default), or last ("NHWC")."""
        super().__init__(1, None, 0, layout, True, **kwargs)
        self._kwargs["global_pool"] = True


class MaxPool1D(_Pooling):
    """The largest value in each window of (batch, channels, width)."""

    _rank, _pool_type = 1, "max"


class MaxPool2D(_Pooling):
    """The largest value in each window of (batch, channels, height, width)."""

    _rank, _pool_type = 2, "max"


class MaxPool3D(_Pooling):
    """The largest value in each window of (batch, channels, depth, height, width)."""

    _rank, _pool_type = 3, "max"


class AvgPool1D(_AvgPooling):
    """The mean of each window of (batch, channels, width)."""

    _rank = 1


class AvgPool2D(_AvgPooling):
    """The mean of each window of (batch, channels, height, width)."""

    _rank = 2


class AvgPool3D(_AvgPooling):
    """The mean of each window of (batch, channels, depth, height, width)."""

    _rank = 3


class GlobalMaxPool1D(_GlobalPooling):
    """The largest value in each channel of (batch, channels, width)."""

    _rank, _pool_type = 1, "max"


class GlobalMaxPool2D(_GlobalPooling):
    """The largest value in each channel of (batch, channels, height, width)."""

    _rank, _pool_type = 2, "max"


class GlobalMaxPool3D(_GlobalPooling):
    """The largest value in each channel of (batch, channels, depth, height, width)."""

    _rank, _pool_type = 3, "max"


class GlobalAvgPool1D(_GlobalPooling):
    """The mean of each channel of (batch, channels, width)."""

    _rank, _pool_type = 1, "avg"


class GlobalAvgPool2D(_GlobalPooling):
    """The mean of each channel of (batch, channels, height, width)."""

    _rank, _pool_type = 2, "avg"


class GlobalAvgPool3D(_GlobalPooling):
    """The mean of each channel of (batch, channels, depth, height, width)."""

    _rank, _pool_type = 3, "avg"
