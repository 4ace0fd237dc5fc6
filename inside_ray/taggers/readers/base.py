"""From a model's logits for tokens to logits for words, for sources and summaries of any length."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch

from inside_ray.records import Tag
from inside_ray.text.windows import windows
from inside_ray.text.words import find_words, tidy, tokens_of_words

LABELS = tuple(Tag)


class Reader(ABC):
    """Runs a model on a source and its summaries, for training and for tagging alike."""

    def __init__(self, model: Any, tokenizer: Any, window: int, chunk: int) -> None:
        """A source is read in windows of `window` tokens, and a summary in chunks of `chunk`."""
        self.model, self.tokenizer = model, tokenizer
        self._window, self._chunk = window, chunk

    @abstractmethod
    def _read(self, window: list[int], chunks: list[list[int]]) -> Sequence[torch.Tensor]:
        """For each chunk, [tokens + 1, 6]: a row for each token, then one for its end."""

    def logits(self, source: str, summaries: Sequence[str]) -> list[torch.Tensor]:
        """For each summary, [words + 1, 6]: a row for each word, then one for [EOS]."""
        texts = [tidy(summary) for summary in summaries]
        encoded = self._encode(texts)
        chunks = [
            (owner, ids[at : at + self._chunk])
            for owner, ids in enumerate(encoded.input_ids)
            for at in range(0, max(len(ids), 1), self._chunk)
        ]
        by_window = []
        for window in windows(self._encode([source]).input_ids[0], self._window):
            own: list[list[torch.Tensor]] = [[] for _ in texts]
            for (owner, _), output in zip(chunks, self._read(window, [ids for _, ids in chunks]), strict=True):
                own[owner].append(output)
            joined = [torch.cat([*(chunk[:-1] for chunk in parts), parts[-1][-1:]]) for parts in own]
            by_window.append(list(map(by_word, texts, encoded.offset_mapping, joined)))
        return [_best_supported(torch.stack(views)) for views in zip(*by_window, strict=True)]

    def _encode(self, texts: list[str]) -> Any:
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )


def by_word(text: str, offsets: Sequence[tuple[int, int]], tokens: torch.Tensor) -> torch.Tensor:
    """[tokens + 1, 6] to [words + 1, 6]. A word that the tokenizer drops is judged with the summary's end."""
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
