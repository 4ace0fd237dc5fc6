"""BART with a six-way tag head beside its LM head (Vakharia et al., 2023)."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import BartForConditionalGeneration

from inside_ray.models.batches import model_inputs, padded
from inside_ray.taggers.readers.base import LABELS, Pack, Reader, Tokens

SURPRISES = 5  # the figures that `_surprises` gives for a token
CHUNKS_AT_ONCE = 16
Rows = Sequence[Sequence[int]]


class JointBart(BartForConditionalGeneration):
    """It generates as any BART does. `config.tag_position` says which decoder state tags a token.

    `reading` is the state that has seen the token; `emitting` is the one before it, which wrote the token.
    """

    def __init__(self, config: Any) -> None:
        config.tag_position = getattr(config, "tag_position", "reading")
        super().__init__(config)
        self.tag_head = torch.nn.Linear(config.d_model, len(LABELS))
        self.post_init()

    def framed(self, tokens: Sequence[int]) -> list[int]:
        return [self.config.bos_token_id, *tokens, self.config.eos_token_id]

    def decode(self, sources: Rows, targets: Rows) -> list[torch.Tensor]:
        """For each target, after its own source, [tokens + 1, d]: state t emits token t, and state t + 1 reads it."""
        states = self._decoded(sources, targets).last_hidden_state
        return [row[: len(target) + 1] for row, target in zip(states, targets, strict=True)]

    def follow(self, sources: Rows, targets: Rows) -> list[torch.Tensor]:
        """For each target, [tokens, 6 + SURPRISES + 2 d]: tag logits, surprise, and the states of two inner layers.

        The last layer's states serve the next token, and say less about their own.
        """
        layers = self._decoded(sources, targets, output_hidden_states=True).hidden_states
        wanted = layers[self.config.decoder_layers // 2], layers[-2], layers[-1]
        rows = []
        for at, target in enumerate(targets):
            middle, upper, last = (states[at, : len(target) + 1] for states in wanted)
            surprises = _surprises(self.token_logits(last), target)
            rows.append(torch.cat([self.tag_logits(last), surprises, middle[1:], upper[1:]], 1))
        return rows

    def _decoded(self, sources: Rows, targets: Rows, **options: bool) -> Any:
        """A source that targets share is encoded once. The padding follows each target, so the causal mask hides it."""
        distinct: dict[Tokens, int] = {}
        owners = [distinct.setdefault(tuple(source), len(distinct)) for source in sources]
        inputs = model_inputs(list(distinct), self.device)
        encoded = self.model.encoder(**inputs).last_hidden_state
        return self.model.decoder(
            input_ids=padded([[self.config.decoder_start_token_id, *target] for target in targets], self.device),
            encoder_hidden_states=encoded[owners],
            encoder_attention_mask=inputs["attention_mask"][owners],
            use_cache=False,
            **options,
        )

    def token_logits(self, states: torch.Tensor) -> torch.Tensor:
        """[tokens, vocabulary], from one target's states."""
        return self.lm_head(states[:-1]) + self.final_logits_bias

    def tag_logits(self, states: torch.Tensor) -> torch.Tensor:
        """[tokens, 6], from one target's states, in the order O, W, OB, C, N, M."""
        return self.tag_head(states[1:] if self.config.tag_position == "reading" else states[:-1])


def _surprises(logits: torch.Tensor, tokens: Sequence[int]) -> torch.Tensor:
    """[tokens, SURPRISES]: how likely each token was, how likely the likeliest, and the entropy."""
    log_chances = logits.float().log_softmax(-1)
    actual = log_chances[range(len(tokens)), list(tokens)]
    best = log_chances.amax(-1)
    entropy = torch.special.entr(log_chances.exp()).sum(-1)
    return torch.stack([actual.clamp(min=-12), actual.exp(), best, best.exp(), entropy], 1)


class JointReader(Reader):
    """Tags texts that the model did not write, by having its decoder follow them."""

    def __init__(self, model: JointBart, tokenizer: Any) -> None:
        room = model.config.max_position_embeddings
        super().__init__(model, tokenizer, room - 2, min(256, room - 3))

    def _grouped(self, chunks: list[Tokens]) -> list[list[Tokens]]:
        return [chunks[at : at + CHUNKS_AT_ONCE] for at in range(0, len(chunks), CHUNKS_AT_ONCE)]

    def _forward(self, packs: list[Pack]) -> list[list[torch.Tensor]]:
        sources = [self.model.framed(pack.window) for pack in packs for _ in pack.chunks]
        targets = [self.model.framed(chunk) for pack in packs for chunk in pack.chunks]
        outputs = iter(torch.cat(self._follow(sources, targets)).cpu().split(list(map(len, targets))))
        return [[next(outputs)[1:] for _ in pack.chunks] for pack in packs]

    def _follow(self, sources: Rows, targets: Rows) -> list[torch.Tensor]:
        return list(map(self.model.tag_logits, self.model.decode(sources, targets)))
