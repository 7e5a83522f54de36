"""From a prompt to a network's inputs, and from its inputs to the names on an axis."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import numpy as our_numpy
from ..._core.errors import ArgumentError
from ..._core.tensor import from_numpy
from ...gluon.model_zoo.language import LanguageModel
from .._drawing.arrays import Array
from .._drawing.text import op_title, shortened
from .._network.arguments import as_numpy, home_of
from .._network.model import Model, block_behind
from .._network.nodes import Node
from .reading import is_attention

MOST_TOKENS = 1024


def require_few(count: int) -> None:
    if count > MOST_TOKENS:
        raise ArgumentError(f"w.attention shows at most {MOST_TOKENS:,} tokens, not {count:,}")


def tokenizer_of(subject: Any) -> Any:
    return getattr(block_behind(subject), "tokenizer", None)


def is_ids(prompt: Any) -> bool:
    return isinstance(prompt, list) and all(isinstance(each, numbers.Integral) for each in prompt)


def as_inputs(subject: Any, inputs: Sequence[Any]) -> list[Any]:
    """Text, a conversation or a list of ids, as the first input, becomes an array (1, tokens)."""
    if not inputs:
        return []
    block, prompt = block_behind(subject), inputs[0]
    if isinstance(prompt, list) and len(prompt) == 1 and is_ids(prompt[0]):
        prompt = prompt[0]
    kind = getattr(block, "_kind", None) or our_numpy.ndarray
    if isinstance(block, LanguageModel):
        if isinstance(prompt, list) and prompt and isinstance(prompt[0], (str, list)):
            raise ArgumentError("w.attention takes one prompt, or else an array of several")
        if isinstance(prompt, (str, list)) or getattr(prompt, "ndim", 0) == 1:
            prompt, kind = block._encoded(prompt), our_numpy.ndarray
        elif getattr(prompt, "ndim", 0) == 2:
            require_few(prompt.shape[1])
    elif isinstance(prompt, str):
        if (tokenizer := tokenizer_of(subject)) is None:
            raise ArgumentError("text needs a block that has a .tokenizer", "Pass ids or arrays.")
        prompt = list(tokenizer.encode(prompt).ids)
    if is_ids(prompt):
        if not prompt:
            raise ArgumentError("a prompt needs at least one token")
        require_few(len(prompt))
        prompt = kind._wrap(from_numpy(np.array([prompt], np.int64), home_of(subject)[0]))
    return [prompt, *inputs[1:]]


def token_text(tokenizer: Any, token: int) -> str:
    if tokenizer is None:
        return f"#{token}"
    # Decoded after itself, it keeps the space with which it starts.
    text = tokenizer.decode([token, token])[len(tokenizer.decode([token])) :]
    if (not text or "\ufffd" in text) and hasattr(tokenizer, "id_to_token"):
        text = tokenizer.id_to_token(token)  # a special token, or a part of a character
    return text or f"#{token}"


def legible(text: str, limit: int = 18) -> str:
    """With marks for what would not show."""
    letters = (c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return shortened("".join(letters).replace(" ", "\N{OPEN BOX}"), limit)


class Tokens:
    """The names of one example's tokens. The user's, `given`, are the first input's or a dict."""

    def __init__(self, model: Model, example: int, given: Any) -> None:
        self.tokenizer = tokenizer_of(model.subject)
        self._roots = _roots(model)
        inputs = [node.id for node in model.nodes.values() if node.op == "input"]
        first = as_numpy(model.arrays()[0], "the input")
        #: The sizes of the tables in which the first input is looked up.
        self.vocabularies = {
            (model.nodes[node.inputs[1]].shape or [0])[0]
            for node in model.nodes.ops()
            if op_title(node.op).lower().endswith("embedding") and node.inputs[0] == inputs[0]
            if "rotary" not in node.op
        }
        self.ids: Array | None = first if self.vocabularies and first.ndim == 2 else None
        self._names: dict[str, list[str]] = {}
        if self.ids is not None and example < len(self.ids):
            self._names[inputs[0]] = [self.text(int(token)) for token in self.ids[example]]
        if given is not None:
            for name, names in (
                given if isinstance(given, Mapping) else {inputs[0]: given}
            ).items():
                self._names[name] = _checked(names, name, inputs, model)
        self.first = self._names.get(inputs[0], [])

    def text(self, token: int) -> str:
        return token_text(self.tokenizer, token)

    def axis(self, attention: Node, operand: int, count: int) -> tuple[set[str], int]:
        """For its queries (0) or its keys (1): the inputs that they come from, and how many."""
        return self._roots[attention.inputs[operand]], count

    def names(self, attention: Node, operand: int, count: int) -> list[str]:
        roots, _ = self.axis(attention, operand, count)
        fitting = (n for root, n in self._names.items() if root in roots and len(n) == count)
        return next(fitting, [""] * count)


def _checked(names: Any, name: str, inputs: list[str], model: Model) -> list[str]:
    if name not in inputs:
        raise ArgumentError(f"tokens names the input {name!r}, but the inputs are {inputs}")
    shape = model.nodes[name].shape or ()
    if not isinstance(names, (str, list, tuple, np.ndarray)):
        raise ArgumentError(f"tokens must be a list of names, or a dict of such, not {names!r:.60}")
    if len(names) not in shape:
        raise ArgumentError(f"tokens has {len(names)} names, but {name} has shape {shape}")
    return [str(each) for each in names]


def _roots(model: Model) -> dict[str, set[str]]:
    """For each node, the inputs whose tokens it stands for. Attention has those of its queries."""
    roots: dict[str, set[str]] = {}
    for node in model.nodes.values():
        read = node.inputs[:1] if is_attention(node) else node.inputs
        own = {node.id} if node.op == "input" else set()
        roots[node.id] = own.union(*[roots.get(name, ()) for name in read])
    return roots
