"""From a model's logits for tokens to logits for words, for sources and texts of any length."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from inside_ray.records import Tag
from inside_ray.text.windows import windows
from inside_ray.text.words import find_words, tidy, tokens_of_words

LABELS = tuple(Tag)


class Reader(ABC):
    """Runs a model on a source and its texts, for training and for tagging alike."""

    def __init__(self, model: Any, tokenizer: Any, window: int, chunk: int) -> None:
        """A source is read in windows of `window` tokens, and a text in chunks of `chunk`."""
        self.model = model
        self.tokenizer = tokenizer
        self._window = window
        self._chunk = chunk

    @abstractmethod
    def _read(self, window: list[int], chunks: list[list[int]]) -> Sequence[torch.Tensor]:
        """For each chunk, [tokens + 1, 6]: a row for each token, then one for its end."""

    def logits(self, source: str, texts: Sequence[str]) -> list[torch.Tensor]:
        """For each text, [words + 1, 6]: a row for each word, then one for [EOS]."""
        texts = [tidy(text) for text in texts]
        encoded = tokenize(self.tokenizer, texts)
        by_text = [chunks_of(ids, self._chunk) for ids in encoded.input_ids]
        by_window = []
        for window in windows(tokenize(self.tokenizer, [source]).input_ids[0], self._window):
            outputs = iter(self._read(window, [chunk for chunks in by_text for chunk in chunks]))
            joined = [_joined([next(outputs) for _ in chunks]) for chunks in by_text]
            by_window.append(list(map(by_word, texts, encoded.offset_mapping, joined)))
        return [_best_supported(torch.stack(views)) for views in zip(*by_window, strict=True)]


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
    rows = [tokens[indices or [end]].mean(0) for indices in tokens_of_words(find_words(text), offsets)]
    return torch.stack([*rows, tokens[end]])


def error_odds(logits: torch.Tensor) -> torch.Tensor:
    """[..., words + 1, 6] to log-odds [..., words + 1]: of any error for a word, and of M for [EOS]."""
    words = logits[..., :-1, 1:5].logsumexp(-1)
    return torch.cat([words, logits[..., -1:, 5]], dim=-1) - logits[..., 0]


def _best_supported(views: torch.Tensor) -> torch.Tensor:
    """[windows, words + 1, 6]. A word is right if any window supports it; M may come from any window."""
    odds = error_odds(views)
    chosen = torch.cat([odds[:, :-1].argmin(0), odds[:, -1:].argmax(0)])
    return views[chosen, torch.arange(views.shape[1], device=views.device)]
