"""The methods with which a language model writes, from whatever form a prompt comes in."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from .... import numpy as np
from ...._core.errors import ArgumentError
from ...._files.progress import progress
from ...._mxnet.frontend.checks import count
from ...block import HybridBlock
from ._decoding import Decoder
from ._sampling import Sampler
from ._text import continuation, parse_tokenizer, render_chat


class Generation(HybridBlock):
    """A part of `LanguageModel`."""

    #: The ids at which `generate` stops by default.
    stop_tokens: Sequence[int] = ()
    #: How a conversation is laid out as text, in Jinja's language.
    chat_template: str | None = None
    _special_tokens: Mapping[str, str] = {}
    _tokenizer: Any = None  # or the bytes of its file, until it is first needed
    _unguarded = HybridBlock._unguarded | {"_decoder"}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._decoder = Decoder()

    @property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer`, or None. Set it to give a model of your own one."""
        if isinstance(self._tokenizer, bytes):
            self._tokenizer = parse_tokenizer(self._tokenizer)
        return self._tokenizer

    @tokenizer.setter
    def tokenizer(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def apply_chat_template(self, messages: Sequence[Mapping[str, Any]], **variables: Any) -> str:
        """The text that asks for a reply to `[{"role": "user", "content": ...}, ...]`."""
        if not self.chat_template:
            raise ArgumentError("this model has no chat template", "Give it plain text.")
        variables = {"add_generation_prompt": True, **self._special_tokens, **variables}
        return render_chat(self.chat_template, messages, **variables)

    def generate(
        self,
        prompt: Any,
        max_new_tokens: int = 40,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        stop: Sequence[int] | None = None,
        stream: bool | Callable[[str], Any] = False,
    ) -> Any:
        """Continue a prompt. Ctrl-C ends it early, and returns what has been written.

        The result is the prompt and then what follows, in the prompt's own form: text, a list of
        ids, a list of either, or an array (batch, tokens) in which a row that has stopped repeats
        its last id. For a list of messages, as in `apply_chat_template`, it is the reply alone.

        Parameters
        ----------
        temperature : float
            Divides the logits. With 0, the likeliest token is always taken.
        top_k, top_p : optional
            Draw from only the k likeliest tokens, and of those the fewest that make up a share p.
        seed : int, optional
            By default it is drawn from `mx.random`.
        stop : list of int, optional
            The ids that end a sequence. By default `stop_tokens`.
        stream : bool or function
            Print the new text of a single prompt as it comes, or give each piece to a function.
        """
        most, choose = (
            count("max_new_tokens", max_new_tokens, 0),
            Sampler(temperature, top_k, top_p, seed),
        )
        stops = set(_ids("stop", self.stop_tokens if stop is None else stop))
        is_array = hasattr(prompt, "tolist")
        given = prompt.tolist() if is_array else prompt
        is_batch = _is_list_of(given, (str, list, tuple)) or _is_list_of(given, np.ndarray)
        texts = given if is_batch else [given]
        prompts = [self._encoded(each) for each in texts]
        if stream and (len(prompts) > 1 or self.tokenizer is None):
            raise ArgumentError("stream needs a single prompt, and a model with a tokenizer")
        written: list[list[int]] = [[] for _ in prompts]

        def new_text(row: int) -> str:
            kept = [token for token in written[row] if token not in stops]
            return continuation(self.tokenizer, prompts[row], kept)

        show, shown = stream if callable(stream) else _print, ""
        try:
            with nullcontext(None) if stream else progress("Writing", most) as advance:
                for tokens in self._decoder.tokens(self, prompts, most, choose, stops):
                    written = [
                        w if t is None else [*w, t] for w, t in zip(written, tokens, strict=True)
                    ]
                    if advance:
                        advance()
                    # One character may take several tokens, and is not shown until it is whole.
                    elif piece := new_text(0).rstrip("\ufffd")[len(shown) :]:
                        shown += piece
                        show(piece)
        except KeyboardInterrupt:
            print(f"Stopped after {max(map(len, written))} tokens.", file=sys.stderr)
        if stream and (rest := new_text(0)[len(shown) :] + "\n" * (show is _print)):
            show(rest)

        results: list[Any] = [old + new for old, new in zip(prompts, written, strict=True)]
        if is_array and not isinstance(texts[0], str):
            rows = [row + row[-1:] * (max(map(len, results)) - len(row)) for row in results]
            return np.array(rows if is_batch else rows[0], "int64", device=_device_of(prompt))
        for row, text in enumerate(texts):
            if isinstance(text, str) or _is_list_of(text, Mapping):
                results[row] = (text if isinstance(text, str) else "") + new_text(row)
        return results if is_batch else results[0]

    def _encoded(self, prompt: Any) -> list[int]:
        is_chat = _is_list_of(prompt, Mapping)
        if is_chat or isinstance(prompt, str):
            if self.tokenizer is None:
                raise ArgumentError("this model has no tokenizer.json, so it takes only ids")
            text = self.apply_chat_template(prompt) if is_chat else prompt
            prompt = self.tokenizer.encode(text, add_special_tokens=not is_chat).ids
        if not (ids := _ids("a prompt that is not text", prompt)):
            raise ArgumentError("a prompt needs at least one token")
        return ids


def _is_list_of(value: Any, kind: Any) -> bool:
    is_list = isinstance(value, (list, tuple)) and len(value) > 0
    return is_list and all(isinstance(each, kind) for each in value)


def _ids(name: str, value: Any) -> list[int]:
    ids = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(ids, (list, tuple, set, range)) or not all(
        isinstance(each, numbers.Real) and each % 1 == 0 for each in ids
    ):
        raise ArgumentError(f"{name} must be a list of token ids, not {value!r:.80}")
    return [int(each) for each in ids]


def _device_of(array: Any) -> Any:
    return getattr(array, "context", None)


def _print(text: str) -> None:
    print(text, end="", flush=True)
