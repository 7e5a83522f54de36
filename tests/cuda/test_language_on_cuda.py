"""A language model writes the same tokens on a card as on the CPU."""

import numpy as np
import pytest
import tiny_checkpoints as tiny

import tinyhybrid as mx
from tinyhybrid import widgets as w
from tinyhybrid.gluon.model_zoo.language import from_pretrained


@pytest.mark.parametrize("weights", ["float32", "int8"])
def test_generation_with_a_cache(tmp_path, gpu, weights):
    tiny.write(tmp_path, "qwen3", max_position_embeddings=8)
    models = [from_pretrained(tmp_path, weights, device) for device in (mx.cpu(), gpu)]
    on_cpu, on_card = (each.generate([[1, 2, 3], [4]], 4, temperature=0) for each in models)
    assert on_card == on_cpu


def test_the_attention_view_leads_to_cuda_source(tmp_path, gpu):
    tiny.write(tmp_path, "qwen3", max_position_embeddings=8)
    models = [from_pretrained(tmp_path, device=device) for device in (mx.cpu(), gpu)]
    on_cpu, on_card = (w.attention(each, [1, 2, 3]).switch_off(0, 1) for each in models)
    np.testing.assert_allclose(on_card.weights(1), on_cpu.weights(1), atol=1e-5)
    np.testing.assert_allclose(on_card.lens(), on_cpu.lens(), atol=1e-5)
    kernels = on_card.graph().kernels(on_card.layers[0])
    assert any("softmax" in each.name for each in kernels)
    assert all(k.name.partition("<")[0] in k.code.splitlines()[k.line - 1] for k in kernels)
