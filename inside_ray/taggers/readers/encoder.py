"""Runs a token classifier on a source and its texts.

A source is several times longer than a text, so it is read once for all its texts: they follow it
in one row, each at the positions it would have alone. A text sees the source and itself, and the
source sees only itself, so no text changes another's result.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import torch

from inside_ray.errors import InsideRayError
from inside_ray.models.batches import padded
from inside_ray.taggers.readers.base import Pack, Reader, Tokens
from inside_ray.taggers.readers.deberta import PackedDeberta

PACKED_TOKENS = 400  # attention is quadratic in the row; past this, reading the source again is cheaper
PADDING = -1  # its segment


class PairEncoder(Reader):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        config = model.config
        if config.model_type == "deberta-v2" and getattr(config, "conv_kernel_size", 0):
            raise InsideRayError(
                f"{config.name_or_path} has a convolution, which would mix the texts of one source. Use a DeBERTa-v3"
            )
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

    def _grouped(self, chunks: list[Tokens]) -> Iterator[list[Tokens]]:
        run: list[Tokens] = []
        for chunk in chunks:
            if sum(map(len, run)) + len(chunk) > PACKED_TOKENS:
                yield run
                run = []
            run.append(chunk)
        yield run

    def _forward(self, packs: list[Pack]) -> list[list[torch.Tensor]]:
        tokens, segments, places = zip(*map(self._row, packs), strict=True)
        device = self.model.device
        ids = padded(tokens, device)
        segment = padded(segments, device, PADDING)
        positions = padded(places, device)
        sees = (segment[:, :, None] == segment[:, None]) | (segment[:, None] == 0)
        types = (segment > 0).long() * (self.model.config.type_vocab_size > 1)
        if self.model.config.model_type == "deberta-v2":
            states = self.model.base_model.embeddings(ids, types, positions)
            logits = self._deberta(states, positions, sees)
        else:
            # An additive mask: a boolean one is silently wrong under eager attention.
            mask = torch.where(sees, 0.0, torch.finfo(torch.float32).min)[:, None]
            positions = positions + self._first_position
            logits = self.model(ids, attention_mask=mask, token_type_ids=types, position_ids=positions).logits
        return [
            [row[own.index(number) :][: len(chunk) + 1] for number, chunk in enumerate(pack.chunks, 1)]
            for row, own, pack in zip(logits.cpu(), segments, packs, strict=True)
        ]

    def _row(self, pack: Pack) -> tuple[list[int], list[int], list[int]]:
        """Its tokens, and each one's segment and position. The source is segment 0."""
        tokens = [*self._open, *pack.window, *self._between]
        shared = len(tokens)
        segments = [0] * shared
        positions = list(range(shared))
        for number, chunk in enumerate(pack.chunks, 1):
            closed = [*chunk, *self._close]
            tokens += closed
            segments += [number] * len(closed)
            positions += range(shared, shared + len(closed))
        return tokens, segments, positions

    def _deberta(self, states: torch.Tensor, positions: torch.Tensor, sees: torch.Tensor) -> torch.Tensor:
        """DeBERTa's own forward takes neither a square mask nor relative positions, but its encoder does."""
        encoder = self.model.base_model.encoder
        relative = encoder.get_rel_pos(states)
        if relative is not None:
            relative = relative[0, positions[:, :, None], positions[:, None]]
        if self._layers and relative is not None:
            states = self._layers(states, relative, sees)
        else:
            if relative is not None:  # its layers take either one table for all rows, or one for each head of each
                relative = relative.repeat_interleave(self.model.config.num_attention_heads, dim=0)[None]
            states = encoder(states, sees, output_hidden_states=False, relative_pos=relative)[0]
        return self.model.classifier(self.model.dropout(states))
