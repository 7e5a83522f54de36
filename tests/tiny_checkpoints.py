"""Tiny checkpoints with random weights, as transformers lays them out. Nothing is downloaded."""

import json

import numpy as np

from tinyhybrid._files.arrays import save_arrays

VOCABULARY, WIDTH = 300, 24
_LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 600,
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "intermediate_size": 40,
    "eos_token_id": 299,
}
_STRETCH = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
CONFIGS = {
    "gpt2": {
        "model_type": "gpt2",
        "vocab_size": VOCABULARY,
        "n_positions": 600,
        "n_embd": WIDTH,
        "n_layer": 2,
        "n_head": 4,
        "eos_token_id": 299,
    },
    "llama": _LLAMA,
    "llama3": {
        **_LLAMA,
        "tie_word_embeddings": True,
        "rope_theta": 500.0,
        "rope_scaling": {"rope_type": "llama3", "original_max_position_embeddings": 64, **_STRETCH},
    },
    "linear": {
        **_LLAMA,
        "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 90.0},
    },
    "qwen3": {**_LLAMA, "model_type": "qwen3", "rms_norm_eps": 1e-3},
}
TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def shapes(config):
    if config["model_type"] == "gpt2":
        found = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (600, WIDTH)}
        layer = {"ln_1": (WIDTH,), "ln_2": (WIDTH,), "attn.c_attn": (WIDTH, 3 * WIDTH)}
        layer |= {"attn.c_proj": (WIDTH, WIDTH), "mlp.c_fc": (WIDTH, 96), "mlp.c_proj": (96, WIDTH)}
        both = {f"h.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
        for name, shape in {**both, "ln_f": (WIDTH,)}.items():
            found |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        return {f"transformer.{name}": shape for name, shape in found.items()}
    layer = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    layer |= {"self_attn.q_proj": (32, WIDTH), "self_attn.o_proj": (WIDTH, 32)}
    layer |= {"self_attn.k_proj": (16, WIDTH), "self_attn.v_proj": (16, WIDTH)}
    layer |= {
        "mlp.gate_proj": (40, WIDTH),
        "mlp.up_proj": (40, WIDTH),
        "mlp.down_proj": (WIDTH, 40),
    }
    if config["model_type"] == "qwen3":
        layer |= {"self_attn.q_norm": (8,), "self_attn.k_norm": (8,)}
    found = {f"model.layers.{i}.{k}.weight": shape for i in range(2) for k, shape in layer.items()}
    found |= {"model.embed_tokens.weight": (VOCABULARY, WIDTH), "model.norm.weight": (WIDTH,)}
    tied = config.get("tie_word_embeddings")
    return found if tied else {**found, "lm_head.weight": (VOCABULARY, WIDTH)}


def weights(config):
    """From a formula, so that recorded logits do not depend on a random generator's version."""
    found = {}
    for number, (name, shape) in enumerate(shapes(config).items()):
        steps = np.arange(np.prod(shape), dtype="int64") + 977 * number
        noise = (steps * steps * 7919 + steps * 104729) % 10007 / 10007 - 0.5
        is_gain = len(shape) == 1 and name.endswith("weight")
        found[name] = (noise + is_gain).reshape(shape).astype("float32")
    return found


def write(folder, family, text=False, arrays=None, **changes):
    """With `text`, it also has a tokenizer of single bytes, and a chat template."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**CONFIGS[family], **changes}))
    save_arrays(folder / "model.safetensors", arrays or weights(CONFIGS[family]))
    if text:
        from tokenizers import Tokenizer, decoders, models, pre_tokenizers

        alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
        words = [*alphabet, *[f"w{i}" for i in range(VOCABULARY - 257)]]
        tokenizer = Tokenizer(models.BPE({word: i for i, word in enumerate(words)}, []))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        tokenizer.add_special_tokens(["<end>"])
        tokenizer.save(str(folder / "tokenizer.json"))
        settings = {"chat_template": TEMPLATE, "eos_token": {"content": "<end>"}}
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder
