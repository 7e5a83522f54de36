"""Every algorithm of native convolution against the NumPy references, in all three passes."""

import numpy as np
import pytest
from native_kernels import bind, check, level, native, random_array, reference  # noqa: F401
from sliding_windows import passes, random_window, square, whole_numbers, with_non_finite

from tinyhybrid._cpu import conv, conv_algorithms, machine
from tinyhybrid._cpu.winograd import winograd

pytestmark = pytest.mark.usefixtures("level")


def spoiled(rng, shape):
    array = whole_numbers(rng, shape)
    return with_non_finite(rng, array) if rng.random() < 0.5 else array


def kernel_is(name, op, arrays, attrs):
    return bind(op, *arrays, **attrs).kernel == machine.native.kernel_address(name, machine.level)


@pytest.fixture
def use_algorithm(monkeypatch):
    """Use one algorithm, and not whichever is fastest."""
    monkeypatch.setattr(conv, "_as_gemm", lambda name, c: None)
    return lambda algorithm: monkeypatch.setattr(conv, "_best_algorithm", lambda name, c: algorithm)


@pytest.mark.parametrize("draw", [whole_numbers, spoiled])
@pytest.mark.parametrize(
    "algorithm, prefix, most",  # the most images, groups, channels and filters
    [
        (None, "", [4, 3, 13, 13]),
        (conv_algorithms.batch_in_lanes, "lanes_", [20, 2, 3, 11]),
        (conv_algorithms.channels_in_lanes, "channels_", [4, 2, 20, 11]),
        (conv_algorithms.filters_in_lanes, "filters_", [3, 2, 6, 40]),
        (conv_algorithms.depthwise, "depthwise_", [5, 20, 1, 1]),
    ],
)
def test_random_windows(algorithm, prefix, most, draw, use_algorithm, monkeypatch):
    use_algorithm(algorithm)
    monkeypatch.setattr(conv_algorithms, "_PATCH_FLOATS", 1024)
    if prefix == "channels_":
        monkeypatch.setattr(conv_algorithms, "_TASK_FLOATS", 2048)
    rng = np.random.default_rng(0)
    for _ in range(60):
        size, window = random_window(rng)
        batch, groups, channels, filters = rng.integers(1, most, endpoint=True).tolist()
        shape = (batch, groups * channels, *size)
        for op, arrays, attrs in passes(rng, shape, groups * filters, window, groups, draw):
            declines = prefix + op.name in ("channels_conv", "filters_conv_data_grad")
            assert kernel_is(op.name if declines else prefix + op.name, op, arrays, attrs)
            check(op, *arrays, **attrs)


@pytest.mark.parametrize("draw", [whole_numbers, spoiled])
def test_flipped_windows(draw, use_algorithm):
    use_algorithm(conv_algorithms.flipped)
    rng = np.random.default_rng(3)
    for _ in range(40):
        size, window = random_window(rng)
        before, after = (tuple(rng.integers(0, window.kernel).tolist()) for _ in range(2))
        window = square(1, axes=len(size))._replace(
            kernel=window.kernel, before=before, after=after
        )
        window = window._replace(dilation=tuple(rng.integers(1, 3, len(size)).tolist()))
        batch, groups, channels, filters = rng.integers(1, [4, 3, 12, 6]).tolist()
        shape = (batch, groups * channels, *map(max, size, window.reach))
        for op, arrays, attrs in passes(rng, shape, groups * filters, window, groups, draw):
            assert kernel_is("flipped_" + op.name, op, arrays, attrs)
            check(op, *arrays, **attrs)


@pytest.mark.parametrize("draw", [random_array, spoiled])
def test_winograd_differs_only_by_rounding(draw, use_algorithm):
    use_algorithm(winograd)
    rng = np.random.default_rng(1)
    for _ in range(50):
        batch, channels, filters, height, width = (2 ** rng.uniform(0, [2, 8, 7, 5, 6])).astype(int)
        before, after = (tuple(rng.choice([0, 1, 1, 2, 5], 2).tolist()) for _ in range(2))
        window = square(3)._replace(before=before, after=after)
        shape = tuple(map(int, (batch, channels, height + 2, width + 2)))
        for op, arrays, attrs in passes(rng, shape, int(filters), window, draw=draw):
            assert kernel_is("winograd_" + op.name, op, arrays, attrs)
            (wanted,) = reference(op, *(array.astype("float64") for array in arrays), **attrs)
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(*native(op, *arrays, **attrs), wanted, 0, 2e-5 * scale)


@pytest.mark.parametrize("draw", [random_array, spoiled])
@pytest.mark.parametrize(
    "shape, filters", [((1, 70, 7, 7), 40), ((2, 33, 9, 3), 19), ((1, 64, 14, 13), 65)]
)
def test_winograd_with_few_tiles_and_many_weights(shape, filters, draw, use_algorithm):
    use_algorithm(winograd)
    window = square(3)._replace(before=(1, 1), after=(1, 1))
    op, arrays, attrs = next(
        iter(passes(np.random.default_rng(0), shape, filters, window, draw=draw))
    )
    (wanted,) = reference(op, *(array.astype("float64") for array in arrays), **attrs)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(*native(op, *arrays, **attrs), wanted, 0, 2e-5 * scale)


@pytest.mark.parametrize(
    "shape, filters, window",
    [
        ((2, 3, 61, 64), 20, square(7, 2, 3)),
        ((9, 70, 8, 8), 530, square(3, 2, 1)),
        ((1, 300, 7, 7), 270, square(1)),
        ((3, 20, 17, 19), 33, square(1)),
        ((3, 40, 23, 25), 13, square(1)),
        ((40, 20, 3, 3), 33, square(1)),
        ((5, 40, 9, 9), 50, square(1, 2)),
        ((4, 3, 20, 20), 17, square(20)),
        ((2, 2, 22, 21), 5, square(20, 1, 1)),
        ((35, 6, 14, 14), 16, square(5)),
    ],
)
def test_layers_of_many_blocks(shape, filters, window):
    for op, arrays, attrs in passes(np.random.default_rng(2), shape, filters, window):
        check(op, *arrays, **attrs)


@pytest.mark.parametrize("draw", [whole_numbers, spoiled])
def test_windows_of_one_pixel(draw):
    rng = np.random.default_rng(5)
    for _ in range(60):
        batch, groups, channels, filters, side = (2 ** rng.uniform(0, [2, 2, 4, 4, 5])).astype(int)
        shape = tuple(map(int, (batch, groups * channels, side, side + 1)))
        layer = shape, int(groups * filters), square(1), int(groups)
        for op, arrays, attrs in passes(rng, *layer, draw):
            check(op, *arrays, **attrs)


def test_a_layer_small_enough_to_check_by_hand_is_exact():
    for op, arrays, attrs in passes(np.random.default_rng(4), (1, 3, 8, 8), 4, square(3, 1, 1)):
        check(op, *arrays, **attrs)


@pytest.mark.parametrize(
    "shape, filters, kernel",
    [
        ((16, 128, 256, 256), 128, 1),
        ((4, 3, 224, 224), 256, 224),
        ((4, 3, 224, 224), 256, 3),
        ((64, 64, 512, 512), 64, 3),
        ((64, 32, 512, 512), 64, 5),
    ],
)
def test_huge_layers_need_little_scratch(shape, filters, kernel, monkeypatch):
    monkeypatch.setattr(machine, "threads", 2)

    def no_memory(rng, shape):
        return np.broadcast_to(np.float32(0), shape)

    for op, arrays, attrs in passes(None, shape, filters, square(kernel), draw=no_memory):
        assert bind(op, *arrays, **attrs).scratch < 8 << 20


def assert_errors_are_those_of_each_window(op, arrays, attrs, tolerance):
    """Within a window, a value that happens to be near zero counts as one of the usual size."""
    wide = [array.astype("float64") for array in arrays]
    sizes = [np.maximum(np.abs(array), array != 0) for array in wide]
    (wanted,), (size,) = reference(op, *wide, **attrs), reference(op, *sizes, **attrs)
    error = np.abs(native(op, *arrays, **attrs)[0] - wanted)
    assert (error <= tolerance * size).all(), (op.name, attrs, np.nanmax(error / size))


@pytest.mark.parametrize("huge", [1e3, 1e6, -1e30])
@pytest.mark.parametrize("operand", [0, 1])
def test_a_huge_value_spoils_no_result_that_it_has_no_part_in(operand, huge, use_algorithm):
    use_algorithm(winograd)
    rng = np.random.default_rng(6)
    for _ in range(12):
        batch, channels, filters, height, width = rng.integers(1, [4, 40, 40, 70, 50]).tolist()
        before, after = (tuple(rng.choice([0, 1, 1, 2, 4], 2).tolist()) for _ in range(2))
        window = square(3)._replace(before=before, after=after)
        shape = batch, channels + 7, height + 2, width + 2
        for op, arrays, attrs in passes(rng, shape, filters + 7, window, draw=random_array):
            arrays = [array.copy() for array in arrays]
            corner = [rng.choice([0, size - 1, size // 2]) for size in arrays[operand].shape]
            arrays[operand][tuple(corner)] = huge
            assert_errors_are_those_of_each_window(op, arrays, attrs, 1e-4)


def test_a_lone_value_reaches_its_own_window_and_no_further(use_algorithm):
    use_algorithm(winograd)
    rng = np.random.default_rng(7)
    for op, (a, b), attrs in passes(rng, (2, 16, 40, 24), 16, square(3, 1, 1), draw=random_array):
        for place in (1, 3, 0, 0), (0, 9, 33, 14):
            lone = np.zeros_like(a)
            lone[place] = 0.7
            assert_errors_are_those_of_each_window(op, (lone, b), attrs, 1e-4)


def test_ordinary_data_keeps_winograd(use_algorithm):
    """Only its rounding gives it away, since it is exact for no whole numbers."""
    use_algorithm(winograd)
    rng = np.random.default_rng(8)
    for op, (a, b), attrs in passes(rng, (4, 16, 20, 20), 16, square(3, 1, 1)):
        a = np.maximum(a, 0) * np.float32([1, 2**-20, 0, 2**10]).reshape(4, 1, 1, 1)
        a[0, :, :9, :9] = 0
        a[1:] *= op.name != "conv_weight_grad"
        (got,), (exact,) = native(op, a, b, **attrs), reference(op, a, b, **attrs)
        assert (got[0] != exact[0]).mean() > 0.3
