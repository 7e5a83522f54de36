"""Comparing what `gluon.from_torch` makes with the module itself."""

import copy

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid._core.tree import flatten


def ours(value):
    if not isinstance(value, torch.Tensor):
        return value
    numbers = value.detach().numpy()
    return mx.np.array(numbers, dtype=numbers.dtype)


def differences(block, module, inputs, keywords=None, training=False):
    """By name, the largest error over the largest size: of outputs, gradients and buffers."""
    module, keywords = copy.deepcopy(module).train(training), keywords or {}
    inputs = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in inputs]
    arrays = list(map(ours, inputs))
    for array, x in zip(arrays, inputs, strict=True):
        if x.requires_grad:
            array.attach_grad()
    block.load_dict({name: ours(each) for name, each in module.state_dict().items()})
    block.zero_grad()
    theirs = tree_leaves(module(*[x.clone() for x in inputs], **keywords))
    theirs = [each for each in theirs if isinstance(each, torch.Tensor)]
    with autograd.record(train_mode=training):
        result = block(*arrays, **{name: ours(each) for name, each in keywords.items()})
    outputs = flatten(result, mx.np.ndarray)[0]
    pairs = {f"output {i}": pair for i, pair in enumerate(zip(outputs, theirs, strict=True))}
    floor = 0
    if heads := [(a, b) for a, b in pairs.values() if b.requires_grad]:
        generator = torch.Generator().manual_seed(1)
        seeds = [torch.randn(b.shape, dtype=b.dtype, generator=generator) for _, b in heads]
        torch.autograd.backward([b for _, b in heads], seeds)
        autograd.backward([a for a, _ in heads], list(map(ours, seeds)))
        sources = {f"input {i}": pair for i, pair in enumerate(zip(arrays, inputs, strict=True))}
        sources |= {n: (block.collect_params()[n].data(), p) for n, p in module.named_parameters()}
        grads = {
            f"gradient of {name}": (a.grad, torch.zeros_like(b) if b.grad is None else b.grad)
            for name, (a, b) in sources.items()
            if b.requires_grad
        }
        # One that is zero but for rounding, as that of a bias before a norm, has no size to go by.
        floor = 1e-2 * max(float(b.abs().max()) for _, b in grads.values())
        pairs |= grads
    parameters = block.collect_params()
    pairs |= {name: (parameters[name].data(), b) for name, b in module.state_dict().items()}
    found = {}
    for name, (a, b) in pairs.items():
        a, b = a.asnumpy(), b.detach().numpy()
        assert (a.shape, a.dtype) == (b.shape, b.dtype), name
        size = np.abs(b[np.isfinite(b)].astype(float)).max(initial=1e-30)
        gaps = np.subtract(a, b, np.zeros(a.shape), where=a != b, dtype=float)
        if name.endswith("running_mean"):  # it too may be zero, so it goes by the spread
            size = max(size, float(pairs[name.replace("_mean", "_var")][1].max()) ** 0.5)
        found[name] = np.abs(gaps).max(initial=0) / max(size, floor * name.startswith("gradient"))
    return found


def assert_same(module, *inputs, other=None, training=False, hybridize=False, **keywords):
    """Convert it on `inputs`, and compare on those and on the `other` ones."""
    block = gluon.from_torch(module, *inputs, **keywords)
    assert sorted(block.collect_params()) == sorted(module.state_dict())
    block.hybridize(hybridize)
    for given in filter(None, [inputs, other]):
        found = differences(block, module, given, keywords, training)
        assert {name: gap for name, gap in found.items() if not gap <= 1e-4} == {}
    return block


class Code(torch.nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
_BERT = _SIZES | {
    "intermediate_size": 24,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
}
#: The class of each, and its configuration.
LANGUAGE_MODELS = {
    "GPT2": (
        "LMHeadModel",
        _SIZES | dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0),
    ),
    "Bert": ("Model", _BERT),
    "Llama": ("ForCausalLM", _SIZES | {"intermediate_size": 24, "num_key_value_heads": 2}),
    "ViT": ("ForImageClassification", _BERT | {"image_size": 8, "patch_size": 4}),
}


class Padded(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, attention_mask=(tokens < 25).long())[0]


def transformers_model(name, attention="sdpa"):
    """The module, an example without padding, and another input that has some."""
    import transformers

    kind, settings = LANGUAGE_MODELS[name]
    settings = settings | {"initializer_range": 0.2, "attn_implementation": attention}
    tokens = {"vocab_size": 30, "bos_token_id": 1, "eos_token_id": 2}
    config = getattr(transformers, f"{name}Config")(**settings, **{} if name == "ViT" else tokens)
    module = getattr(transformers, name + kind)(config)
    if name == "ViT":
        return module, [torch.randn(2, 3, 8, 8)], [torch.randn(3, 3, 8, 8)]
    other = torch.randint(25, (3, 7))
    other[0, -2:] = 29
    return Padded(module), [torch.randint(25, (2, 5))], [other]
