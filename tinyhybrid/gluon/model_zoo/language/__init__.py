"""Language models: GPT-2, Llama and Qwen3, from scratch or from a checkpoint."""

from ._characters import CharacterTokenizer
from ._gpt2 import GPT2
from ._llama import Llama
from ._lora import add_lora, load_lora, merge_lora, save_lora
from ._model import LanguageModel
from ._pretrained import from_pretrained
from ._qwen3 import Qwen3

__all__ = [
    "GPT2",
    "CharacterTokenizer",
    "LanguageModel",
    "Llama",
    "Qwen3",
    "add_lora",
    "from_pretrained",
    "load_lora",
    "merge_lora",
    "save_lora",
]
__dir__ = __all__.copy
