"""Between text and tokens: the tokenizer, and the template that lays out a conversation."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ...._core.errors import ArgumentError, Error
from ...._files.reader import FormatError
from ._checkpoint import Checkpoint


def parse_tokenizer(data: bytes) -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise Error("text needs the package tokenizers", "Run: pip install tokenizers") from None
    try:
        tokenizer = Tokenizer.from_str(data.decode("utf-8-sig"))
    except Exception as error:  # the library raises nothing more specific
        raise FormatError(f"cannot read tokenizer.json: {str(error)[:200]}") from None
    tokenizer.no_truncation()  # a file may ask for these, and a prompt would change in silence
    tokenizer.no_padding()
    return tokenizer


def chat_settings(checkpoint: Checkpoint) -> tuple[str | None, dict[str, str]]:
    """The template, and the special tokens that it may use, such as `eos_token`."""
    settings = checkpoint.settings("special_tokens_map.json")
    settings.update(checkpoint.settings("tokenizer_config.json"))
    template = settings.get("chat_template")
    if isinstance(template, list):
        named = [each for each in template if isinstance(each, dict)]
        template = {each.get("name"): each.get("template") for each in named}.get("default")
    if own_file := checkpoint.optional("chat_template.jinja"):
        template = own_file.decode("utf-8-sig")
    tokens = {name: value for name, value in settings.items() if name.endswith("_token")}
    tokens = {name: v.get("content") if isinstance(v, dict) else v for name, v in tokens.items()}
    return template, {name: text for name, text in tokens.items() if isinstance(text, str)}


def render_chat(template: str, messages: Sequence[Mapping[str, Any]], **variables: Any) -> str:
    """Fill in a template. In Jinja's sandbox it can reach nothing but what it is given."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def refuse(message: str) -> NoReturn:
        raise ValueError(message)

    for message in messages:
        if not (isinstance(message, Mapping) and {"role", "content"} <= message.keys()):
            raise ArgumentError(f"a message is a dict of role and content, not {message!r:.80}")
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = lambda value, indent=None: json.dumps(
        value, ensure_ascii=False, indent=indent
    )
    jinja.globals["raise_exception"] = refuse
    jinja.globals["strftime_now"] = lambda layout: datetime.datetime.now().strftime(layout)
    try:
        return jinja.from_string(template).render(messages=messages, **variables)
    except Exception as error:  # a template's expressions can raise anything
        raise ArgumentError(f"the chat template failed: {str(error)[:300]}") from None


def continuation(tokenizer: Any, prompt: list[int], new: list[int]) -> str:
    """The text that `new` adds. Decoded alone, it might lose the space with which it starts."""
    before, whole = tokenizer.decode(prompt), tokenizer.decode(prompt + new)
    return whole[len(before) :] if whole.startswith(before) else tokenizer.decode(new)
