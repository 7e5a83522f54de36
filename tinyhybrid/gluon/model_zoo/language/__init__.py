"""Language models: GPT-2, Llama and Qwen3, from scratch or from a checkpoint."""

from ._gpt2 import GPT2
from ._llama import Llama
from ._model import LanguageModel
from ._pretrained import from_pretrained
from ._qwen3 import Qwen3

__all__ = ["GPT2", "LanguageModel", "Llama", "Qwen3", "from_pretrained"]
__dir__ = __all__.copy
