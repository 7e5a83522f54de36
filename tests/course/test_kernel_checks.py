"""The CUDA checks where the simulator is not there to watch every access."""

import gpus
import pytest

import tinyhybrid as mx
from tinyhybrid.course import check

gpu = gpus.gpu
BLUR = """
extern "C" __global__ void blur(const float *x, float *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = (x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, count - 1)]) / 4;
}"""


def test_with_no_gpu_it_is_not_tried_and_says_why(monkeypatch):
    monkeypatch.setattr(mx.context, "num_gpus", lambda: 0)
    result = check("kernels.blur_cuda", BLUR)
    assert result.status == "not tried" and "no card" in result.message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("", "", "agrees with the reference"),
        ("if (i < count)", "", "writes outside the output"),
        ("max(i - 1, 0)", "i - 1", "read out of bounds"),
    ],
)
def test_margins_show_a_stray_access_as_they_would_on_a_card(gpu, monkeypatch, old, new, words):
    monkeypatch.setattr(mx.cuda, "is_simulated", lambda: False)
    assert words in check("kernels.blur_cuda", BLUR.replace(old, new)).message
