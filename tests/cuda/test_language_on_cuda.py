"""A language model writes the same tokens on a card as on the CPU."""

import pytest
import tiny_checkpoints as tiny

import tinyhybrid as mx
from tinyhybrid.gluon.model_zoo.language import from_pretrained


@pytest.mark.parametrize("weights", ["float32", "int8"])
def test_generation_with_a_cache(tmp_path, gpu, weights):
    tiny.write(tmp_path, "qwen3", max_position_embeddings=8)
    models = [from_pretrained(tmp_path, weights, device) for device in (mx.cpu(), gpu)]
    on_cpu, on_card = (each.generate([[1, 2, 3], [4]], 4, temperature=0) for each in models)
    assert on_card == on_cpu
