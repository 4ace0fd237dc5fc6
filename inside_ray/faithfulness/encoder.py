"""Runs a token classifier on a source and its summaries, for training and for tagging alike.

A source is several times longer than a summary, so it is read once for all its summaries: they follow it
in one row, each at the positions it would have alone. A summary sees the source and itself, and the
source sees only itself, so no summary changes another's result.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Any

import torch

from inside_ray.errors import InsideRayError
from inside_ray.faithfulness.tagger import windows
from inside_ray.faithfulness.words import find_words, tidy, tokens_of_words
from inside_ray.records import Tag

LABELS = tuple(Tag)
MODEL_TYPES = ("deberta-v2", "roberta", "xlm-roberta", "bert", "electra")
PACKED_SUMMARY_TOKENS = 400  # attention is quadratic in the row; past this, reading the source again is cheaper


class PairEncoder:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        config = model.config
        if config.model_type not in MODEL_TYPES:
            raise InsideRayError(
                f"{config.name_or_path} is a {config.model_type} model. "
                f"A trained tagger needs one of: {', '.join(MODEL_TYPES)}"
            )
        self.model, self.tokenizer = model, tokenizer
        pair = tokenizer("a", "b")
        parts = groupby(zip(pair.sequence_ids(), pair.input_ids, strict=True), key=lambda item: item[0])
        self._open, self._between, self._close = ([i for _, i in part] for at, part in parts if at is None)
        self._relative = config.model_type == "deberta-v2" and not config.position_biased_input
        self._first_position = config.pad_token_id + 1 if "roberta" in config.model_type else 0
        # Relative positions have no hard end; 1.5 times their range keeps nearly every dialogue whole.
        room = int(config.max_position_embeddings * (1.5 if self._relative else 1)) - self._first_position
        self._piece = min(128, room // 4)
        self._window = room - self._piece - len(self._open + self._between + self._close)

    def logits(self, source: str, summaries: Sequence[str]) -> list[torch.Tensor]:
        """For each summary, [words + 1, 6]: a row for each word, then one for [EOS]."""
        texts = [tidy(summary) for summary in summaries]
        encoded = self._encode(texts)
        pieces = [
            (owner, ids[at : at + self._piece] + self._close)
            for owner, ids in enumerate(encoded.input_ids)
            for at in range(0, max(len(ids), 1), self._piece)
        ]
        by_window = []
        for window in windows(self._encode([source]).input_ids[0], self._window):
            shared = self._open + window + self._between
            outputs = [out for pack in _packs([ids for _, ids in pieces]) for out in self._forward(shared, pack)]
            own: list[list[torch.Tensor]] = [[] for _ in texts]
            for (owner, _), output in zip(pieces, outputs, strict=True):
                own[owner].append(output)
            by_window.append(list(map(self._by_word, texts, encoded.offset_mapping, own)))
        return [_best_supported(torch.stack(views)) for views in zip(*by_window, strict=True)]

    def _encode(self, texts: list[str]) -> Any:
        return self.tokenizer(
            texts,
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )

    def _by_word(self, text: str, offsets: Any, pieces: list[torch.Tensor]) -> torch.Tensor:
        tokens = torch.cat([*(piece[: -len(self._close)] for piece in pieces), pieces[-1][-1:]])
        end = len(tokens) - 1
        # A word that the tokenizer drops, such as an invisible letter, is judged with the summary's end.
        rows = [tokens[indices or [end]].mean(0) for indices in tokens_of_words(find_words(text), offsets)]
        return torch.stack([*rows, tokens[end]])

    def _forward(self, shared: list[int], pack: list[list[int]]) -> Sequence[torch.Tensor]:
        device, sizes = self.model.device, [len(shared), *map(len, pack)]
        ids = torch.tensor([shared + [token for piece in pack for token in piece]], device=device)
        part = torch.repeat_interleave(torch.tensor(sizes)).to(device)
        starts = torch.tensor([0, *(end - len(shared) for end in accumulate(sizes[:-1]))], device=device)
        positions = torch.arange(len(part), device=device) - starts[part]
        sees = (part[:, None] == part[None, :]) | (part[None, :] == 0)
        types = (part > 0)[None].long() * (self.model.config.type_vocab_size > 1)
        if self.model.config.model_type == "deberta-v2":
            logits = self._deberta(ids, types, positions, sees)
        else:
            # An additive mask: a boolean one is silently wrong under eager attention.
            mask = torch.where(sees, 0.0, torch.finfo(torch.float32).min)[None, None]
            positions = positions[None] + self._first_position
            logits = self.model(ids, attention_mask=mask, token_type_ids=types, position_ids=positions).logits
        return logits[0].split(sizes)[1:]

    def _deberta(
        self, ids: torch.Tensor, types: torch.Tensor, positions: torch.Tensor, sees: torch.Tensor
    ) -> torch.Tensor:
        """DeBERTa's own forward takes neither a square mask nor relative positions, but its encoder does."""
        body = self.model.base_model
        states = body.embeddings(input_ids=ids, token_type_ids=types, position_ids=positions[None])
        relative = body.encoder.get_rel_pos(states)
        if relative is not None:
            relative = relative[:, positions][:, :, positions]
        states = body.encoder(states, sees[None], output_hidden_states=False, relative_pos=relative)[0]
        return self.model.classifier(self.model.dropout(states))


def _packs(pieces: list[list[int]]) -> Iterator[list[list[int]]]:
    pack: list[list[int]] = []
    for piece in pieces:
        if sum(map(len, pack)) + len(piece) > PACKED_SUMMARY_TOKENS:
            yield pack
            pack = []
        pack.append(piece)
    yield pack


def error_odds(logits: torch.Tensor) -> torch.Tensor:
    """[..., words + 1, 6] to log-odds [..., words + 1]: of any error for a word, and of M for [EOS]."""
    words = logits[..., :-1, 1:5].logsumexp(-1)
    return torch.cat([words, logits[..., -1:, 5]], dim=-1) - logits[..., 0]


def _best_supported(views: torch.Tensor) -> torch.Tensor:
    """[windows, words + 1, 6]. A word is right if any window supports it; M may come from any window."""
    odds = error_odds(views)
    chosen = torch.cat([odds[:, :-1].argmin(0), odds[:, -1:].argmax(0)])
    return views[chosen, torch.arange(views.shape[1], device=views.device)]
