"""A claim beside its evidence, as the network's tokens, with cues on how much of its wording the source has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inside_ray.records import Floats
from inside_ray.taggers.grounded.retrieval import Source
from inside_ray.text.context import Claim
from inside_ray.text.overlap import FUNCTION_WORDS, stems
from inside_ray.text.values import is_among, values_in, ways_to, written_as_in
from inside_ray.text.words import Word, find_words, tokens_of_words

EVIDENCE_TOKENS = 400
CONTEXT_TOKENS = 64
CLAIM_TOKENS = 120  # a longer sentence is judged in parts
MAIN_FACTS = 3  # sums and differences are of the numbers in these
MOST_NOTES = 2
CUES = 13
WORDING_CUES = slice(7, CUES)  # they mean nothing where the claim and the source are in two languages


@dataclass(frozen=True)
class Pair:
    """[CLS] evidence [SEP] context claim [SEP]. The context stands with the claim, so it supports nothing."""

    tokens: list[int]
    evidence_tokens: int
    claim: slice  # of the tokens
    cues: Floats  # [tokens, CUES]
    words: dict[int, list[int]]  # for a word of the claim, by its number there, its tokens from the claim's first on

    @property
    def claim_tokens(self) -> int:
        return int(self.claim.stop - self.claim.start)


class PairMaker:
    def __init__(self, tokenizer: Any, source: Source) -> None:
        self._tokenizer = tokenizer
        self._opening = tokenizer.cls_token_id if tokenizer.cls_token else tokenizer.bos_token_id
        self._separator = tokenizer.sep_token_id if tokenizer.sep_token else tokenizer.eos_token_id
        self._source = source
        texts = [fact.text for fact in source.facts]
        self._lengths = [len(ids) + 1 for ids in self._encode(texts).input_ids] if texts else []

    @property
    def source_tokens(self) -> int:
        return sum(self._lengths)

    def pairs(self, claim: Claim, evidence_tokens: int = EVIDENCE_TOKENS, *, one_language: bool = True) -> list[Pair]:
        chosen = self._source.ranked(claim, self._lengths, evidence_tokens)
        evidence = written_as_in(claim.text, self._source.written(chosen))
        main = [self._source.texts[at] for at in chosen[:MAIN_FACTS]]
        words = find_words(claim.text)
        number_cues, notes = _numbers(claim.text, words, evidence, main)
        wording_cues = self._wording(claim, words, evidence, main)
        word_cues = np.column_stack([number_cues, wording_cues * one_language])
        encoded = self._encode([" ".join([evidence, *notes]), claim.context, claim.text])
        seen, context, said = encoded.input_ids
        # Leads and notes come on top of the budget, and one fact may be past it.
        front = [self._opening, *seen[: 2 * evidence_tokens], self._separator]
        places = tokens_of_words(words, encoded.offset_mapping[2])
        return list(self._parts(front, context[-CONTEXT_TOKENS:], said, places, word_cues, one_language))

    def _parts(
        self,
        front: list[int],
        context: list[int],
        said: list[int],
        places: Sequence[list[int]],
        word_cues: Floats,
        one_language: bool,
    ) -> Iterator[Pair]:
        first = len(front) + len(context)
        for at in range(0, len(said), CLAIM_TOKENS):
            part = said[at : at + CLAIM_TOKENS]
            tokens = [*front, *context, *part, self._separator]
            inside = ([token - at for token in own if at <= token < at + len(part)] for own in places)
            words = {word: own for word, own in enumerate(inside) if own}
            cues = np.zeros((len(tokens), CUES), np.float32)
            cues[len(front) : first, 0] = 1
            cues[first:-1, 1] = 1
            cues[first:-1, -1] = one_language
            for word, own in words.items():
                cues[first + np.array(own), 2:-1] = word_cues[word]
            yield Pair(tokens, len(front) - 2, slice(first, len(tokens) - 1), cues, words)

    def _encode(self, texts: list[str]) -> Any:
        texts = [text.encode(errors="replace").decode() for text in texts]  # the tokenizer refuses lone surrogates
        return self._tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )

    def _wording(self, claim: Claim, words: Sequence[Word], evidence: str, main: Sequence[str]) -> Floats:
        """[words, 5]"""
        own = stems(claim.text)
        seen = set(stems(evidence))
        nearest = set(stems(main[0])) if main else set()
        phrases = self._source.phrases
        paired = [tuple(own[at : at + 2]) in phrases for at in range(len(own) - 1)]
        rows = []
        for at, (word, stem) in enumerate(zip(words, own, strict=True)):
            is_content = word.text.lower() not in FUNCTION_WORDS and claim.origins[at] is not None
            unseen = is_content and stem not in seen
            new = unseen and (stem,) not in phrases
            new_name = new and at > 0 and word.text[0].isupper()
            rows.append([unseen, new, new_name, is_content and stem in nearest, any(paired[max(at - 1, 0) : at + 1])])
        return np.array(rows, np.float32)


def _numbers(claim: str, words: Sequence[Word], evidence: str, main: Sequence[str]) -> tuple[Floats, list[str]]:
    """[words, 5] cues, and the arithmetic that would give the claim's other numbers."""
    seen = values_in(evidence)
    terms = [value for fact in main for value in values_in(fact)]
    nearest = values_in(main[0]) if main else []
    cues = np.zeros((len(words), 5), np.float32)
    notes: list[str] = []
    for value in values_in(claim):
        found = is_among(value, seen)
        way = None if found or len(notes) == MOST_NOTES else next(ways_to(value, terms), None)
        notes += [written_as_in(claim, way)] if way else []
        inside = [at for at, word in enumerate(words) if word.start < value.end and word.end > value.start]
        cues[inside] = [1, found, is_among(value, nearest), bool(way), not found and not way]
    return cues, notes
