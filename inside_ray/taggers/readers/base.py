"""From a model's logits for tokens to logits for words, for sources and texts of any length."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import torch
from torch.nn.functional import embedding_bag

from inside_ray.models.batches import in_batches, limits_for
from inside_ray.progress import portion
from inside_ray.records import Tag
from inside_ray.text.windows import windows
from inside_ray.text.words import find_words, tidy, tokens_of_words

LABELS = tuple(Tag)
SOURCES_AT_ONCE = 64  # bounds the memory of their outputs
Tokens = tuple[int, ...]
Reading = tuple[str, Sequence[str]]  # a source and its texts


class Pack(NamedTuple):
    """One row of a batch: a window of a source, and chunks of its texts."""

    window: Tokens
    chunks: tuple[Tokens, ...]

    def length(self) -> int:
        return len(self.window) + sum(map(len, self.chunks))


class Reader(ABC):
    """Runs a model on sources and their texts, for training and for tagging alike."""

    def __init__(self, model: Any, tokenizer: Any, window: int, chunk: int) -> None:
        """A source is read in windows of `window` tokens, and a text in chunks of `chunk`."""
        self.model = model
        self.tokenizer = tokenizer
        self._window = window
        self._chunk = chunk

    @abstractmethod
    def _grouped(self, chunks: list[Tokens]) -> Iterable[Sequence[Tokens]]:
        """The runs of chunks that share a reading of their window."""

    @abstractmethod
    def _forward(self, packs: list[Pack]) -> Iterable[Sequence[torch.Tensor]]:
        """For each chunk of each pack, [tokens + 1, 6] on the CPU: a row for each token, then one for its end."""

    def length(self, reading: Reading) -> int:
        source, texts = reading
        return sum(map(len, tokenize(self.tokenizer, [source, *texts]).input_ids))

    def logits(self, readings: Sequence[Reading]) -> Iterator[list[torch.Tensor]]:
        """For each text of each source, [words + 1, 6] on the CPU: a row for each word, then one for [EOS]."""
        for start in range(0, len(readings), SOURCES_AT_ONCE):
            some = readings[start : start + SOURCES_AT_ONCE]
            with portion(start / len(readings), (start + len(some)) / len(readings)):
                by_source = self._together(some)
            yield from by_source

    def _together(self, readings: Sequence[Reading]) -> list[list[torch.Tensor]]:
        texts = list(dict.fromkeys(text for _, own in readings for text in own))
        encoded = tokenize(self.tokenizer, list(map(tidy, texts)))
        offsets = dict(zip(texts, encoded.offset_mapping, strict=True))
        chunks = {
            text: list(map(tuple, chunks_of(ids, self._chunk)))
            for text, ids in zip(texts, encoded.input_ids, strict=True)
        }
        sources = tokenize(self.tokenizer, [source for source, _ in readings]).input_ids
        by_source = [list(map(tuple, windows(ids, self._window))) for ids in sources]
        packs = []
        for (_, own), parts in zip(readings, by_source, strict=True):
            runs = self._grouped(list(dict.fromkeys(chunk for text in own for chunk in chunks[text])))
            packs += [Pack(window, tuple(run)) for run in runs for window in parts]
        forwarded = in_batches(self._forward, packs, Pack.length, limits_for(self.model))
        outputs: dict[Tokens, dict[Tokens, torch.Tensor]] = {}  # by window and chunk
        for pack, found in zip(packs, forwarded, strict=True):
            outputs.setdefault(pack.window, {}).update(zip(pack.chunks, found, strict=True))

        def words(text: str, parts: list[Tokens]) -> torch.Tensor:
            views = [_joined([outputs[window][chunk] for chunk in chunks[text]]) for window in parts]
            return _best_supported(torch.stack([by_word(tidy(text), offsets[text], view) for view in views]))

        return [[words(text, parts) for text in own] for (_, own), parts in zip(readings, by_source, strict=True)]


def tokenize(tokenizer: Any, texts: str | list[str]) -> Any:
    """With offsets, and no special token: users' text stays text."""
    return tokenizer(
        texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )


def chunks_of(ids: list[int], size: int) -> list[list[int]]:
    """There is always one."""
    return [ids[at : at + size] for at in range(0, max(len(ids), 1), size)]


def _joined(chunks: Sequence[torch.Tensor]) -> torch.Tensor:
    """Only the last chunk's end is the text's."""
    return torch.cat([*(chunk[:-1] for chunk in chunks), chunks[-1][-1:]])


def by_word(text: str, offsets: Sequence[tuple[int, int]], tokens: torch.Tensor) -> torch.Tensor:
    """[tokens + 1, 6] to [words + 1, 6]. A word that the tokenizer drops is judged with the text's end."""
    end = len(tokens) - 1
    bags = [*(indices or [end] for indices in tokens_of_words(find_words(text), offsets)), [end]]
    members = torch.tensor(list(chain.from_iterable(bags)), device=tokens.device)
    starts = torch.tensor([0, *accumulate(map(len, bags[:-1]))], device=tokens.device)
    return embedding_bag(members, tokens, starts, mode="mean")


def error_odds(logits: torch.Tensor) -> torch.Tensor:
    """[..., words + 1, 6] to log-odds [..., words + 1]: of any error for a word, and of M for [EOS]."""
    words = logits[..., :-1, 1:5].logsumexp(-1)
    return torch.cat([words, logits[..., -1:, 5]], dim=-1) - logits[..., 0]


def _best_supported(views: torch.Tensor) -> torch.Tensor:
    """[windows, words + 1, 6]. A word is right if any window supports it; M may come from any window."""
    odds = error_odds(views)
    chosen = torch.cat([odds[:, :-1].argmin(0), odds[:, -1:].argmax(0)])
    return views[chosen, torch.arange(views.shape[1], device=views.device)]
