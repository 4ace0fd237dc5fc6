"""Text from tokens, for many answers at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from inside_ray.sampling.arrays import Ints

PART_OF_A_CHARACTER = "\ufffd"


class TokenTable:
    """A count for each token, from the text that it adds to an answer. It is filled on demand."""

    def __init__(self, pieces: Callable[[list[int]], list[str]], count: Callable[[str], int]) -> None:
        self._pieces = pieces
        self._count = count
        self._counts = np.empty(0, np.int32)  # -1 where it is not yet known

    def __getitem__(self, tokens: Ints) -> Ints:
        if (missing := int(tokens.max(initial=0)) + 1 - len(self._counts)) > 0:
            self._counts = np.pad(self._counts, (0, missing), constant_values=-1)
        if new := np.unique(tokens[self._counts[tokens] < 0]).tolist():
            self._counts[new] = list(map(self._count, self._pieces(new)))
        return self._counts[tokens]


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._lengths = TokenTable(self._pieces, len)
        self._indents = TokenTable(self._pieces, lambda piece: len(piece) - len(piece.lstrip()))
        self._stop_tables: dict[frozenset[str], TokenTable] = {}

    def decode(self, texts: Sequence[Sequence[int]], *, special: bool = False) -> list[str]:
        """`special` tokens are left out unless they are asked for."""
        distinct: dict[tuple[int, ...], int] = {}
        places = [distinct.setdefault(tuple(tokens), len(distinct)) for tokens in texts]
        if backend := getattr(self._tokenizer, "backend_tokenizer", None):
            # transformers' own `batch_decode` is a loop in Python, and five times slower.
            decoded = backend.decode_batch(list(distinct), skip_special_tokens=not special)
        else:
            options = {"skip_special_tokens": not special, "clean_up_tokenization_spaces": False}
            decoded = [self._tokenizer.decode(tokens, **options) for tokens in distinct]
        return [decoded[at] for at in places]

    def may_stop(self, stops: frozenset[str]) -> TokenTable:
        """Marks every token that could complete one of these stop strings, so that no other needs a look."""
        if stops not in self._stop_tables:
            last = {stop[-1] for stop in stops}
            if not "".join(last).isascii():
                last.add(PART_OF_A_CHARACTER)
            self._stop_tables[stops] = TokenTable(
                lambda tokens: self._pieces(tokens, special=True), lambda piece: not last.isdisjoint(piece)
            )
        return self._stop_tables[stops]

    def ends(self, tokens: Ints, counts: Ints, texts: Sequence[str]) -> Ints:
        """[answers, steps]: the length of the text, without leading space, after each token.

        Each answer is the first `counts` of its row of `tokens` [answers, steps], and decodes to its text.
        """
        inside = np.arange(tokens.shape[1]) < counts[:, None]
        lengths = self._lengths[tokens] * inside
        indents = self._indents[tokens] * inside
        visible = lengths > indents
        before_first_word = visible.cumsum(1) == visible
        ends = (lengths - indents * before_first_word).cumsum(1)
        # Where tokens share a character, their pieces do not add up to the text.
        uneven = np.flatnonzero(ends[:, -1] != [len(text.lstrip()) for text in texts])
        rows = zip(tokens[uneven].tolist(), counts[uneven].tolist(), strict=True)
        prefixes = self.decode([row[:end] for row, count in rows for end in range(1, count + 1)])
        answers, steps = inside[uneven].nonzero()
        ends[uneven[answers], steps] = [len(prefix.lstrip()) for prefix in prefixes]
        last = ends[np.arange(len(ends)), counts - 1] * (counts > 0)
        return np.where(inside, ends, last[:, None])

    @cached_property
    def _word(self) -> list[int]:
        return self._tokenizer("a", add_special_tokens=False).input_ids

    def _pieces(self, tokens: list[int], *, special: bool = False) -> list[str]:
        """After a word, since some tokenizers drop a space at the start of a text."""
        word, *texts = self.decode([self._word, *([*self._word, token] for token in tokens)], special=special)
        return [text[len(word) :] for text in texts]
