"""Runs a token classifier on a source and its texts.

A source is several times longer than a text, so it is read once for all its texts: they follow it
in one row, each at the positions it would have alone. A text sees the source and itself, and the
source sees only itself, so no text changes another's result.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import torch

from inside_ray.taggers.readers.base import Reader
from inside_ray.taggers.readers.deberta import PackedDeberta

PACKED_TOKENS = 400  # attention is quadratic in the row; past this, reading the source again is cheaper


class PairEncoder(Reader):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        config = model.config
        pair = tokenizer("a", "b")
        runs = groupby(zip(pair.sequence_ids(), pair.input_ids, strict=True), key=lambda item: item[0])
        special = [[token for _, token in run] for sequence, run in runs if sequence is None]
        self._open, self._between, self._close = special
        self._first_position = config.pad_token_id + 1 if "roberta" in config.model_type else 0
        self._layers = PackedDeberta(model) if PackedDeberta.serves(config) else None
        # Relative positions have no hard end; 1.5 times their range keeps nearly every source whole.
        relative = config.model_type == "deberta-v2" and not config.position_biased_input
        room = int(config.max_position_embeddings * (1.5 if relative else 1)) - self._first_position
        chunk = min(128, room // 4)
        super().__init__(model, tokenizer, room - chunk - sum(map(len, special)), chunk)

    def _read(self, window: list[int], chunks: list[list[int]]) -> list[torch.Tensor]:
        shared = self._open + window + self._between
        outputs = [output for pack in _packs(chunks) for output in self._forward(shared, pack)]
        return [output[: len(chunk) + 1] for chunk, output in zip(chunks, outputs, strict=True)]

    def _forward(self, shared: list[int], pack: list[list[int]]) -> tuple[torch.Tensor, ...]:
        row = [(token, 0, at) for at, token in enumerate(shared)]
        for number, chunk in enumerate(pack, 1):
            row += [(token, number, at) for at, token in enumerate(chunk + self._close, len(shared))]
        ids, segment, positions = torch.tensor(row, device=self.model.device).T
        sees = (segment[:, None] == segment) | (segment == 0)
        types = (segment[None] > 0).long() * (self.model.config.type_vocab_size > 1)
        if self.model.config.model_type == "deberta-v2":
            logits = self._deberta(ids[None], types, positions, sees)
        else:
            # An additive mask: a boolean one is silently wrong under eager attention.
            mask = torch.where(sees, 0.0, torch.finfo(torch.float32).min)[None, None]
            positions = positions[None] + self._first_position
            output = self.model(ids[None], attention_mask=mask, token_type_ids=types, position_ids=positions)
            logits = output.logits[0]
        return logits.split(segment.bincount().tolist())[1:]

    def _deberta(
        self, ids: torch.Tensor, types: torch.Tensor, positions: torch.Tensor, sees: torch.Tensor
    ) -> torch.Tensor:
        """DeBERTa's own forward takes neither a square mask nor relative positions, but its encoder does."""
        body = self.model.base_model
        states = body.embeddings(input_ids=ids, token_type_ids=types, position_ids=positions[None])
        relative = body.encoder.get_rel_pos(states)
        if relative is not None:
            relative = relative[:, positions][:, :, positions]
        if self._layers and relative is not None:
            states = self._layers(states[0], relative[0], sees)
        else:
            states = body.encoder(states, sees[None], output_hidden_states=False, relative_pos=relative)[0][0]
        return self.model.classifier(self.model.dropout(states))


def _packs(chunks: list[list[int]]) -> Iterator[list[list[int]]]:
    pack: list[list[int]] = []
    for chunk in chunks:
        if sum(map(len, pack)) + len(chunk) > PACKED_TOKENS:
            yield pack
            pack = []
        pack.append(chunk)
    yield pack
