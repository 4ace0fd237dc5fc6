"""BART with a six-way tag head beside its LM head (Vakharia et al., 2023)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import BartForConditionalGeneration

from inside_ray.taggers.readers.base import LABELS, Reader

SURPRISES = 5  # the figures that `_surprises` gives for a token
CHUNKS_AT_ONCE = 16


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

    def encode(self, source: Sequence[int]) -> torch.Tensor:
        """[1, tokens, d]"""
        return self.model.encoder(input_ids=torch.tensor([source], device=self.device)).last_hidden_state

    def decode(self, encoded: torch.Tensor, targets: Sequence[Sequence[int]]) -> list[torch.Tensor]:
        """For each target, [tokens + 1, d]: state t emits token t, and state t + 1 reads it."""
        states = self._decoded(encoded, targets).last_hidden_state
        return [padded[: len(target) + 1] for padded, target in zip(states, targets, strict=True)]

    def follow(self, encoded: torch.Tensor, targets: Sequence[Sequence[int]]) -> list[torch.Tensor]:
        """For each target, [tokens, 6 + SURPRISES + 2 d]: tag logits, surprise, and the states of two inner layers.

        The last layer's states serve the next token, and say less about their own.
        """
        layers = self._decoded(encoded, targets, output_hidden_states=True).hidden_states
        wanted = layers[self.config.decoder_layers // 2], layers[-2], layers[-1]
        rows = []
        for at, target in enumerate(targets):
            middle, upper, last = (states[at, : len(target) + 1] for states in wanted)
            surprises = _surprises(self.token_logits(last), target)
            rows.append(torch.cat([self.tag_logits(last), surprises, middle[1:], upper[1:]], 1))
        return rows

    def _decoded(self, encoded: torch.Tensor, targets: Sequence[Sequence[int]], **options: bool) -> Any:
        """The padding follows each target, so the causal mask hides it."""
        inputs = [torch.tensor([self.config.decoder_start_token_id, *target]) for target in targets]
        return self.model.decoder(
            input_ids=pad_sequence(inputs, True, self.config.pad_token_id).to(self.device),
            encoder_hidden_states=encoded.expand(len(targets), -1, -1),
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

    def _read(self, window: list[int], chunks: list[list[int]]) -> list[torch.Tensor]:
        encoded = self.model.encode(self.model.framed(window))
        outputs = []
        for at in range(0, len(chunks), CHUNKS_AT_ONCE):
            targets = [self.model.framed(chunk) for chunk in chunks[at : at + CHUNKS_AT_ONCE]]
            outputs += [rows[1:] for rows in self._follow(encoded, targets)]
        return outputs

    def _follow(self, encoded: torch.Tensor, targets: list[list[int]]) -> list[torch.Tensor]:
        return list(map(self.model.tag_logits, self.model.decode(encoded, targets)))
