"""SmolLM2-135M in each storage type: its memory, and its perplexity on pages of Python's manual.

Usage: language_quality.py. With transformers installed, it also compares logits and greedy text.
"""

import importlib.util
import json
import resource
import subprocess
import sys
from pydoc_data.topics import topics

import numpy as np

MODEL, WINDOW, WINDOWS = "HuggingFaceTB/SmolLM2-135M-Instruct", 512, 8


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def measure(weights):
    from huggingface_hub import snapshot_download  # noqa: F401  (so that it counts as a library)

    import tinyhybrid as mx
    from tinyhybrid.gluon.model_zoo import language

    libraries = peak_mb()
    model = language.from_pretrained(MODEL, weights)
    model.generate(list(range(128)), 64, temperature=0, stop=[])
    found = {"libraries": libraries, "peak": peak_mb()}
    stored = [each.data() for each in set(model.collect_params().values())]
    found["weights"] = sum(x.size * np.dtype(x.dtype).itemsize for x in stored) / 2**20
    found["cache"] = sum(8 * each.keys.size for each in model.new_cache(1, 256)) / 2**20

    text = " ".join(topics[name] for name in ("objects", "naming", "exceptions", "calls", "class"))
    ids = model.tokenizer.encode(" ".join(text.split())).ids[: WINDOW * WINDOWS]
    loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()
    windows = mx.np.array(ids, dtype="int64").reshape(WINDOWS, 1, WINDOW)
    found["perplexity"] = np.exp(
        np.mean([loss(model(x[:, :-1]), x[:, 1:]).item() for x in windows])
    )
    print(json.dumps(found))


def against_transformers(name):
    import torch
    import transformers

    import tinyhybrid as mx
    from tinyhybrid.gluon.model_zoo import language

    ours = language.from_pretrained(name)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    ids = ours.tokenizer.encode(" ".join(topics["objects"].split()[:150])).ids
    expected = theirs(torch.tensor([ids])).logits.detach().numpy()
    gap = np.abs(ours(mx.np.array([ids], dtype="int64")).asnumpy() - expected).max()
    greedy = theirs.generate(torch.tensor([ids[:20]]), max_new_tokens=40, do_sample=False)
    same = ours.generate(ids[:20], 40, temperature=0) == greedy[0].tolist()
    print(f"{name}: logits differ by at most {gap:.1e}; the same greedy text: {same}")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(measure(sys.argv[1]))
    for weights in "float32", "bfloat16", "int8":
        found = json.loads(subprocess.check_output([sys.executable, __file__, weights]))
        print(weights, *[f"{name} {value:.5g}" for name, value in found.items()], sep="  ")
    for name in (
        (MODEL, "distilbert/distilgpt2") if importlib.util.find_spec("transformers") else ()
    ):
        against_transformers(name)
