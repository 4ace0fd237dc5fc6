"""From a source and sentences to the backbone's states at each word. Each sentence sees the parts that match it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from inside_ray.records import Floats
from inside_ray.taggers.readers.claims import Claim, ClaimReader
from inside_ray.text.claims import claim_text
from inside_ray.text.overlap import SourceIndex, content_stems
from inside_ray.text.words import find_words, tokens_of_words

WHOLE_TOKENS = 420  # a source up to this long is one block
BLOCK_TOKENS = 170
MOST_BLOCKS = 4  # that a sentence sees
COVERED_WEIGHT = 0.2  # of a word that another of them holds already
CLAIM_TOKENS, QUESTION_TOKENS = 150, 100
SHORT_ANSWER_WORDS = 6  # an answer up to this long says nothing without its question
PASS_TOKENS = 4000  # bounds the memory of one pass


class Blocks:
    """A source's statements, in runs that stay within one passage."""

    def __init__(self, index: SourceIndex, tokenizer: Any) -> None:
        self._index = index
        spelt = _spell(tokenizer, [one.text for one in index.statements]).input_ids if index.statements else []
        whole = sum(map(len, spelt)) <= WHOLE_TOKENS
        self.tokens: list[list[int]] = [[]]
        self._blocks_of: list[range] = []  # for each statement
        passage = 0
        for statement, ids in zip(index.statements, spelt, strict=True):
            first = None
            for at in range(0, max(len(ids), 1), BLOCK_TOKENS):
                part = ids[at : at + BLOCK_TOKENS]
                full = len(self.tokens[-1]) + len(part) > BLOCK_TOKENS or statement.passage != passage
                if full and self.tokens[-1] and not whole:
                    self.tokens.append([])
                first, passage = len(self.tokens) - 1 if first is None else first, statement.passage
                self.tokens[-1] += part
            self._blocks_of.append(range(first or 0, len(self.tokens)))
        self._stems: list[set[str]] = [set() for _ in self.tokens]
        for own, blocks in zip(index.stems, self._blocks_of, strict=True):
            for block in blocks:
                self._stems[block] |= own

    def for_sentence(self, sentence: str) -> list[int]:
        """That of its nearest statement, then one by one those that add most of what is not yet covered."""
        if len(self.tokens) <= MOST_BLOCKS:
            return list(range(len(self.tokens)))
        wanted = content_stems(sentence)
        nearest = self._index.nearest(wanted)
        chosen = [0 if nearest is None else self._blocks_of[nearest][0]]
        while len(chosen) < MOST_BLOCKS:
            covered = set().union(*(self._stems[block] for block in chosen))
            worth = {one: self._index.weight(one) * (COVERED_WEIGHT if one in covered else 1) for one in sorted(wanted)}
            others = (block for block in range(len(self.tokens)) if block not in chosen)
            gains = {block: sum(own for one, own in worth.items() if one in self._stems[block]) for block in others}
            chosen.append(max(gains, key=gains.__getitem__))
        return sorted(chosen)


def read_sentences(
    reader: ClaimReader, index: SourceIndex, question: str | None, sentences: Sequence[str]
) -> list[Floats]:
    """For each sentence, [words of its `claim_text`, layers, d]."""
    tokenizer, blocks = reader.tokenizer, Blocks(index, reader.tokenizer)
    asked = _spell(tokenizer, [_as_question(question)]).input_ids[0][-QUESTION_TOKENS:] if question else []
    texts = list(map(claim_text, sentences))
    spelt = _spell(tokenizer, texts)
    claims, owners = [], []
    for owner, (text, ids) in enumerate(zip(texts, spelt.input_ids, strict=True)):
        lead = asked if len(find_words(text)) <= SHORT_ANSWER_WORDS else []
        seen = blocks.for_sentence(f"{question} {text}" if lead else text) + [len(blocks.tokens)] * bool(asked)
        for at in range(0, max(len(ids), 1), CLAIM_TOKENS):
            claims.append(Claim([*lead, *ids[at : at + CLAIM_TOKENS]], seen))
            owners.append((owner, len(lead)))
    parts: list[list[torch.Tensor]] = [[] for _ in texts]
    all_blocks = [*blocks.tokens, asked]
    order = sorted(range(len(claims)), key=lambda at: tuple(claims[at].blocks))  # so that few blocks are in two passes
    passes = _passes(all_blocks, [claims[at] for at in order])
    for at, own in zip(order, (own for some in passes for own in reader.states(all_blocks, some)), strict=True):
        owner, lead_tokens = owners[at]
        parts[owner].append(own[lead_tokens:].cpu())
    return list(map(_by_word, texts, spelt.offset_mapping, parts))


def _spell(tokenizer: Any, texts: list[str]) -> Any:
    return tokenizer(
        texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )


def _as_question(question: str) -> str:
    question = question.strip()
    return question if question.endswith(("?", ".", "!")) else f"{question}?"


def _passes(blocks: Sequence[Sequence[int]], claims: Sequence[Claim]) -> Iterator[list[Claim]]:
    some: list[Claim] = []
    seen: set[int] = set()
    tokens = 0
    for claim in claims:
        added = len(claim.tokens) + sum(len(blocks[at]) for at in claim.blocks if at not in seen)
        if some and tokens + added > PASS_TOKENS:
            yield some
            some, seen, tokens = [], set(), 0
            added = len(claim.tokens) + sum(len(blocks[at]) for at in claim.blocks)
        some.append(claim)
        seen.update(claim.blocks)
        tokens += added
    yield some


def _by_word(text: str, offsets: Sequence[tuple[int, int]], parts: Sequence[torch.Tensor]) -> Floats:
    """A word that the tokenizer drops takes the sentence's mean."""
    tokens = torch.cat(list(parts))
    words = [tokens[own or slice(None)].mean(0) for own in tokens_of_words(find_words(text), offsets)]
    return torch.stack(words).nan_to_num().numpy().astype(np.float16)
