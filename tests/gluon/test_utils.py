import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon import utils


def test_a_batch_is_split_over_devices():
    devices = [mx.cpu(0), mx.cpu(1)]
    parts = utils.split_and_load(np.arange(3)[None], devices, batch_axis=-1, even_split=False)
    assert [(x.tolist(), x.ctx) for x in parts] == [([[0, 1]], devices[0]), ([[2]], devices[1])]
    with pytest.raises(ValueError, match="even_split=False"):
        utils.split_data(mx.nd.ones(3), 2)


@pytest.mark.parametrize("size, dtype", [(1, "float32"), (1e30, "float32"), (256, "float16")])
def test_clipping_scales_in_place_without_overflow(size, dtype):
    arrays = [mx.np.array([3 * size], dtype=dtype), mx.np.array([[4 * size]], dtype=dtype)]
    assert utils.clip_global_norm(arrays, 2.5) == pytest.approx(5 * size)
    assert [x.item() for x in arrays] == pytest.approx([1.5, 2])
    assert utils.clip_global_norm(arrays, 9, check_isfinite=False).item() == pytest.approx(2.5)


@pytest.mark.parametrize(
    "dtype, size, limit",
    [
        ("float16", 6e4, 1e-3),
        ("float32", 1e38, 1e-9),
        ("float32", 1e-25, 1e-30),
        ("float64", 1e200, 1),
    ],
)
def test_clipping_is_right_at_the_ends_of_a_dtypes_range(dtype, size, limit):
    x = mx.np.array([size, -size] * 2, dtype=dtype)
    assert utils.clip_global_norm([x], limit) == pytest.approx(2 * size, rel=1e-3, abs=0)
    np.testing.assert_allclose(x.asnumpy(), [limit / 2, -limit / 2] * 2, rtol=1e-3)


def test_clipping_counts_a_tied_gradient_once():
    x = mx.nd.array([3, 4])
    assert (utils.clip_global_norm([x, x], 2.5), x.tolist()) == (5, [1.5, 2])


def test_clipping_warns_of_nan():
    arrays = [mx.nd.array([np.nan]), mx.nd.ones(1)]
    with pytest.warns(UserWarning, match="nan"):
        utils.clip_global_norm(arrays, 0.5)
    assert arrays[1].item() == 1
