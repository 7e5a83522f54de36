"""Sentences as numbers, in batches of about one length."""

from __future__ import annotations

import bisect
import itertools
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.errors import ArgumentError, warn
from .._mxnet.frontend.checks import count, one_of
from ..io import DataBatch, DataDesc, DataIter


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Any = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """The number of each word, and the vocabulary. A new one counts from `start_label`.

    A word that a given `vocab` lacks counts as `unknown_token`, and without one is an error.
    """
    words = {invalid_key: invalid_label} if vocab is None else vocab
    used = {*words.values(), invalid_label}
    free = (number for number in itertools.count(start_label) if number not in used)

    def number_of(word: Any) -> int:
        if word not in words and vocab is not None:
            if unknown_token is None:
                raise ArgumentError(f"the vocabulary has no {word!r}", "Pass an unknown_token.")
            word = unknown_token
        if word not in words:
            words[word] = next(free)
        return words[word]

    return [list(map(number_of, sentence)) for sentence in sentences], words


class BucketSentenceIter(DataIter):
    """Shuffled batches for a language model: the label of each word is the next one.

    Each sentence is padded with `invalid_label` to the shortest of the `buckets` that holds it. By
    default, those are the lengths that fill a batch. A bucket's short last batch is left out.
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(count("batch_size", batch_size))
        self.data_name, self.label_name, self.dtype = data_name, label_name, dtype
        self.invalid_label, self.layout = invalid_label, one_of("layout", layout, "NT", "TN")
        lengths = Counter(map(len, sentences))
        sizes = sorted(set(buckets or [x for x in lengths if x and lengths[x] >= batch_size]))
        rows: list[list[Any]] = [[] for _ in range(len(sizes) + 1)]
        for sentence in sentences:
            rows[bisect.bisect_left(sizes, len(sentence))].append(sentence)
        too_long = rows.pop()
        filled = {size: each for size, each in zip(sizes, rows, strict=True) if each}
        self.buckets = list(filled)
        self.data = [
            np.array([[*row, *[invalid_label] * (size - len(row))] for row in each], dtype)
            for size, each in filled.items()
        ]
        self.idx = [
            (bucket, start)
            for bucket, each in enumerate(self.data)
            for start in range(0, len(each) - batch_size + 1, batch_size)
        ]
        if not self.idx:
            hint = "Give fewer and larger buckets, or a smaller batch_size."
            raise ArgumentError(f"no bucket has the {batch_size} sentences of a batch", hint)
        if too_long:
            warn(f"Left out {len(too_long)} sentence(s) that are longer than the largest bucket.")
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        self.reset()

    def _described(self, length: int) -> list[list[DataDesc]]:
        shape = (self.batch_size, length) if self.layout == "NT" else (length, self.batch_size)
        names = self.data_name, self.label_name
        return [[DataDesc(name, shape, layout=self.layout)] for name in names]

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        for each in self.data:
            np.random.shuffle(each)

    def next(self) -> DataBatch:
        if self.curr_idx == len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        words = self.data[bucket][start : start + self.batch_size]
        following = np.pad(words[:, 1:], ((0, 0), (0, 1)), constant_values=self.invalid_label)
        data, label = (
            [ndarray.array(x if self.layout == "NT" else x.T, dtype=self.dtype)]
            for x in (words, following)
        )
        length = self.buckets[bucket]
        return DataBatch(data, label, 0, None, length, *self._described(length))
