"""The simplest tokenizer, which needs no package: one token for each character."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from ...._core.errors import ArgumentError


class CharacterTokenizer:
    """Numbers the characters that occur in `text`, in sorted order. They are its `alphabet`.

    It has the methods of a `tokenizers.Tokenizer` that a model's `tokenizer` needs.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text:
            raise ArgumentError(f"a tokenizer is made from some text, not from {text!r:.60}")
        self.alphabet = "".join(sorted(set(text)))
        self._ids = {character: i for i, character in enumerate(self.alphabet)}

    def get_vocab_size(self) -> int:
        """How many different tokens there are."""
        return len(self.alphabet)

    def encode(self, text: str, add_special_tokens: bool = True) -> Any:
        """The result has `ids` and `tokens`. There are no special tokens to add."""
        if unknown := [character for character in text if character not in self._ids]:
            raise ArgumentError(f"{unknown[0]!r} was not in the text that made this tokenizer")
        return SimpleNamespace(ids=[self._ids[character] for character in text], tokens=list(text))

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids stand for."""
        ids = [int(each) for each in ids]
        if unknown := [each for each in ids if not 0 <= each < len(self.alphabet)]:
            raise ArgumentError(f"there is no token {unknown[0]} among {len(self.alphabet)}")
        return "".join(self.alphabet[each] for each in ids)
