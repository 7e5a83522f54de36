"""Record what transformers makes of the tiny checkpoints. Run it with a Python that has that."""

import json
import sys
import tempfile
from pathlib import Path

IDS = [[(37 * i * i + 11) % 290 for i in range(70)]]
RECORD = Path(__file__).with_name("transformers.json")


def main():
    import torch
    import transformers

    sys.path.insert(0, str(RECORD.parents[1]))
    import tiny_checkpoints

    found = {}
    for family in tiny_checkpoints.CONFIGS:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            tiny_checkpoints.write(Path(folder), family)
            model, ids = (
                transformers.AutoModelForCausalLM.from_pretrained(folder),
                torch.tensor(IDS),
            )
            logits = model(ids).logits[0, ::23, ::20].double().round(decimals=5).tolist()
            text = model.generate(ids[:, :9], max_new_tokens=20, do_sample=False)[0].tolist()
            found[family] = {"logits": logits, "greedy": text}
    RECORD.write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
