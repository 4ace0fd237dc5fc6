"""From a source and sentences to the backbone's states at each word. Each sentence sees the parts that match it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from inside_ray.records import Floats
from inside_ray.taggers.frozen_head.claims import Claim, ClaimReader
from inside_ray.taggers.readers.base import chunks_of, tokenize
from inside_ray.text.claims import claim_text
from inside_ray.text.overlap import SourceIndex, content_stems
from inside_ray.text.words import find_words, tokens_of_words

WHOLE_TOKENS = 420  # a source up to this long is one block
BLOCK_TOKENS = 170
MOST_BLOCKS = 4  # that a sentence sees
COVERED_WEIGHT = 0.2  # of a word that another of them holds already
CLAIM_TOKENS = 150
QUESTION_TOKENS = 100
SHORT_ANSWER_WORDS = 6  # an answer up to this long says nothing without its question
PASS_TOKENS = 4000  # bounds the memory of one pass


class Blocks:
    """A source's statements, in runs that stay within one passage."""

    def __init__(self, index: SourceIndex, tokenizer: Any) -> None:
        self._index = index
        texts = [statement.text for statement in index.statements]
        encoded = tokenize(tokenizer, texts).input_ids if texts else []
        whole = sum(map(len, encoded)) <= WHOLE_TOKENS
        self.tokens: list[list[int]] = [[]]
        self._stems: list[set[str]] = [set()]
        self._first_block: dict[int, int] = {}  # of each statement
        passage = 0
        for at, statement in enumerate(index.statements):
            for chunk in chunks_of(encoded[at], BLOCK_TOKENS):
                full = len(self.tokens[-1]) + len(chunk) > BLOCK_TOKENS or statement.passage != passage
                if full and self.tokens[-1] and not whole:
                    self.tokens.append([])
                    self._stems.append(set())
                self._first_block.setdefault(at, len(self.tokens) - 1)
                self.tokens[-1] += chunk
                self._stems[-1] |= index.stems[at]
                passage = statement.passage

    def for_sentence(self, sentence: str) -> list[int]:
        """That of its nearest statement, then one by one those that add most of what is not yet covered."""
        if len(self.tokens) <= MOST_BLOCKS:
            return list(range(len(self.tokens)))
        wanted = content_stems(sentence)
        nearest = self._index.nearest(wanted)
        chosen = [0 if nearest is None else self._first_block[nearest]]
        while len(chosen) < MOST_BLOCKS:
            covered = set().union(*(self._stems[block] for block in chosen))
            worth = {stem: self._index.weight(stem) * (COVERED_WEIGHT if stem in covered else 1) for stem in wanted}
            others = (block for block in range(len(self.tokens)) if block not in chosen)
            gains = {block: sum(worth[stem] for stem in sorted(wanted & self._stems[block])) for block in others}
            chosen.append(max(gains, key=gains.__getitem__))
        return sorted(chosen)


def read_sentences(
    reader: ClaimReader, index: SourceIndex, question: str | None, sentences: Sequence[str]
) -> list[Floats]:
    """For each sentence, [words of its `claim_text`, layers, d]."""
    blocks = Blocks(index, reader.tokenizer)
    asked = tokenize(reader.tokenizer, _as_question(question)).input_ids[-QUESTION_TOKENS:] if question else []
    all_blocks = [*blocks.tokens, asked]
    texts = list(map(claim_text, sentences))
    encoded = tokenize(reader.tokenizer, texts)
    pieces = []  # each claim, with its sentence's number and the length of the question that leads it
    for number, (text, ids) in enumerate(zip(texts, encoded.input_ids, strict=True)):
        lead = asked if len(find_words(text)) <= SHORT_ANSWER_WORDS else []
        seen = blocks.for_sentence(f"{question} {text}" if lead else text) + [len(blocks.tokens)] * bool(asked)
        pieces += [(Claim(lead + chunk, seen), number, len(lead)) for chunk in chunks_of(ids, CLAIM_TOKENS)]
    pieces.sort(key=lambda piece: tuple(piece[0].blocks))  # so that few blocks are in two passes
    passes = _passes(all_blocks, [claim for claim, _, _ in pieces])
    outputs = (states for claims in passes for states in reader.states(all_blocks, claims))
    by_sentence: list[list[torch.Tensor]] = [[] for _ in texts]
    for (_, number, lead_tokens), states in zip(pieces, outputs, strict=True):
        by_sentence[number].append(states[lead_tokens:].cpu())
    return list(map(_by_word, texts, encoded.offset_mapping, map(torch.cat, by_sentence)))


def _as_question(question: str) -> str:
    question = question.strip()
    return question if question.endswith(("?", ".", "!")) else f"{question}?"


def _passes(blocks: Sequence[Sequence[int]], claims: Sequence[Claim]) -> Iterator[list[Claim]]:
    batch: list[Claim] = []
    for claim in claims:
        seen = {at for member in [*batch, claim] for at in member.blocks}
        tokens = sum(len(member.tokens) for member in [*batch, claim]) + sum(len(blocks[at]) for at in seen)
        if batch and tokens > PASS_TOKENS:
            yield batch
            batch = []
        batch.append(claim)
    yield batch


def _by_word(text: str, offsets: Sequence[tuple[int, int]], tokens: torch.Tensor) -> Floats:
    """A word that the tokenizer drops takes the sentence's mean."""
    words = [tokens[indices or slice(None)].mean(0) for indices in tokens_of_words(find_words(text), offsets)]
    return torch.stack(words).nan_to_num().numpy().astype(np.float16)
