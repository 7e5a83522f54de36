"""A gradient rule as a formula. It is noted down while the real rule runs, so it cannot differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._core.observe import Observer
from ..._core.op import Primitive
from ..._core.ops import matmul, widen
from ..._core.tensor import Tensor
from .._drawing.text import MINUS, number_text

_SIGNS = {  # and how tightly each binds
    "less": (" < ", 0),
    "less_equal": (" ≤ ", 0),
    "equal": (" = ", 0),
    "add": (" + ", 1),
    "subtract": (f" {MINUS} ", 1),
    "multiply": (" · ", 2),
    "divide": (" / ", 2),
    "matmul": (" @ ", 2),
    "power": ("^", 3),
}
SILENT = ("reshape", "copy", "cast", "broadcast_to", "stop_gradient", "transfer")
_LONGEST = 24  # terms in a formula that can still be read


@dataclass(eq=False)
class Term:
    """A named value, a number, or an operator on other terms."""

    text: str
    operands: Sequence[Term] = ()
    value: Tensor | None = None
    is_saved: bool = False  # a value of the forward pass, which had to be kept
    is_number: bool = False
    size: int = 1
    which: str = ""  # such as "[1]", for one of an operator's several results

    def saved(self) -> Iterator[Term]:
        pending, seen = [self], {self}
        for term in pending:
            if term.is_saved:
                yield term
            pending += [each for each in dict.fromkeys(term.operands) if each not in seen]
            seen.update(term.operands)

    @property
    def readable(self) -> bool:
        return self.size <= _LONGEST

    def written(self, numbers: bool = False, within: float = 0) -> str:
        """With `numbers`, values stand in for their names. `within` is how tightly it is bound."""
        if not self.operands:
            if numbers and self.value is not None:
                return _number(self.value, within)
            return f"({self.text})" if self.text.startswith(MINUS) and within > 1 else self.text
        first = self.operands[0]
        if self.text == "relu_grad" or self.text == "where":
            words, binding = self._choice(numbers), 2.0
        elif self.text in _SIGNS:
            sign, binding = _SIGNS[self.text]
            right = self.operands[1].written(numbers, binding + 0.5 * (self.text != "multiply"))
            words = first.written(numbers, binding) + sign + right
        elif self.text == "negative":
            words, binding = MINUS + first.written(numbers, 2), 1
        elif self.text == "ᵀ":
            words, binding = first.written(numbers, 3) + "ᵀ", 3
        else:
            listed = ", ".join(each.written(numbers) for each in self.operands)
            return f"{self.text}({listed}){self.which}"
        return f"({words})" if binding < within else words

    def _choice(self, numbers: bool) -> str:
        if self.text == "relu_grad":
            gradient, result = self.operands
            return f"{gradient.written(numbers, 2)} · [{result.written(numbers)} > 0]"
        test, chosen, other = (each.written(numbers) for each in self.operands)
        return f"({chosen} if {test}, else {other})"


def _number(tensor: Tensor, within: float = 0) -> str:
    words = scalar_text(tensor.numpy().item())
    return f"({words})" if words.startswith(MINUS) and within > 1 else words


def scalar_text(value: float) -> str:
    """Four digits, so that arithmetic on the page works out."""
    words = f"{value + 0.0:.4g}" if 1e-3 <= abs(value) < 1e4 else number_text(value + 0.0)
    return MINUS + words[1:] if words.startswith("-") else words


def applied(op: Any, operands: Sequence[Term], attrs: Any) -> Term:
    if op.name in SILENT:
        return operands[0]
    if op.name == "where" and operands[0].is_number:
        return operands[2 if operands[0].text == "0" else 1]
    if op.name == "power" and operands[1].is_number and operands[1].text == "1":
        return operands[0]
    if op.name == "matmul_narrow":
        return applied(matmul, [operands[0], applied(widen, operands[1:], {})], attrs)
    if op.name == "matmul":
        turned = attrs.get("transpose_a"), attrs.get("transpose_b")
        pairs = zip(operands, turned, strict=True)
        operands = [Term("ᵀ", [each], size=each.size) if turn else each for each, turn in pairs]
    if op.name == "full":
        return Term(scalar_text(attrs["value"]), is_number=True)
    return Term(op.name, operands, size=min(1 + sum(each.size for each in operands), _LONGEST + 1))


class Scribe(Observer):
    """Gives each tensor that a rule computes its term."""

    def __init__(self) -> None:
        self._terms: dict[Any, Term] = {}  # by tensor, or by its place on the tape

    def note(self, key: Any, term: Term) -> None:
        self._terms[key] = term

    def term(self, tensor: Tensor) -> Term:
        found = self._terms.get(tensor) or self._terms.get((tensor.node, tensor.index))
        if found is None and tensor.size == 1 and tensor.data is not None:
            return Term(_number(tensor), is_number=True)
        return found or Term("…", size=_LONGEST + 1)

    def op(self, op: Any, inputs: Any, attrs: Any, outputs: Any) -> None:
        if isinstance(op, Primitive):
            term = applied(op, list(map(self.term, inputs)), attrs)
            plain = term.operands and all(each.is_number for each in term.operands)
            if not (plain and all(each.size == 1 for each in outputs)):  # else show the result
                for number, output in enumerate(outputs):
                    self._terms[output] = (
                        replace(term, which=f"[{number}]") if outputs[1:] else term
                    )
