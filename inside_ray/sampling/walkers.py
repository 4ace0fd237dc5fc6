"""One answer as it is written: when it ends, and what is kept of it. Both engines share these rules."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from inside_ray.records import Completion, Floats, embedding_name
from inside_ray.sampling.draws import draw, draw_key, prompt_key
from inside_ray.sampling.request import Request, Result, Walk
from inside_ray.sampling.settings import SamplerSettings


@dataclass(eq=False)
class Walker:
    request: Request
    walk: Walk
    key: bytes
    tokens: list[int] = field(default_factory=list)
    figures: list[list[float]] = field(default_factory=list)  # log-probability, entropy and energy of each token
    # From the prompt's last token on: the tapped layers' states, then the features that clipping acts on.
    states: list[list[Floats]] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)  # the length of the text, without leading space, after each token
    length: int | None = None  # tokens of the answer, once it has ended
    text: str = ""

    @property
    def done(self) -> bool:
        """An answer that is cut off needs one more forward pass, for the state at its last token."""
        return self.length is not None and (len(self.states) > self.length or not self.request.embed)


class Rules:
    def __init__(
        self, settings: SamplerSettings, tokenizer: Any, end_tokens: frozenset[int], layers: Sequence[int]
    ) -> None:
        self._settings, self._tokenizer, self._end_tokens = settings, tokenizer, end_tokens
        self._names = [embedding_name(settings.embedding.pooling, layer) for layer in layers]

    def start(self, request: Request) -> list[Walker]:
        key = prompt_key(self._settings.seed, request.prompt)
        return [Walker(request, walk, key) for walk in request.walks]

    def advance(self, walkers: Sequence[Walker], rows: Sequence[int], logits: torch.Tensor) -> None:
        """Gives each walker its next token, from its row of `logits` [rows, vocabulary]."""
        logits, device = logits.float(), logits.device
        at = torch.tensor(rows, device=device)
        tokens = logits.argmax(-1)[at]
        if forced := [(i, w.walk.forced[len(w.tokens)]) for i, w in enumerate(walkers) if w.walk.forced]:
            indices, given = torch.tensor(forced, device=device).T
            tokens[indices] = given
        samples = [(i, w.key, w.walk.sample, len(w.tokens)) for i, w in enumerate(walkers) if w.walk.sample is not None]
        if samples:
            indices, keys = torch.tensor([(i, draw_key(*place)) for i, *place in samples], device=device).T  # type: ignore[arg-type]
            tokens[indices] = draw(logits, at[indices], keys, self._settings.sampling)
        total = logits.logsumexp(-1)
        logprobs = (logits - total[:, None]).clamp_(min=-1e30)
        entropy = -(logprobs.exp() * logprobs).sum(-1)
        figures = torch.stack([logprobs[at, tokens], entropy[at], -total[at]], dim=1)
        decoded: dict[tuple[int, ...], str] = {}
        for walker, token, numbers in zip(walkers, tokens.tolist(), figures.tolist(), strict=True):
            walker.tokens.append(token)
            walker.figures.append(numbers)
            self._check_end(walker, decoded)

    def _decode(self, tokens: Sequence[int], decoded: dict[tuple[int, ...], str]) -> str:
        if (key := tuple(tokens)) not in decoded:
            decoded[key] = self._tokenizer.decode(key, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return decoded[key]

    def _check_end(self, walker: Walker, decoded: dict[tuple[int, ...], str]) -> None:
        tokens, request = walker.tokens, walker.request
        ended = tokens[-1] in self._end_tokens and not walker.walk.forced
        text = walker.text = walker.text if ended else self._decode(tokens, decoded)
        walker.ends.append(len(text.lstrip()))
        if ended:
            walker.length = len(tokens) - 1  # the end token is no part of the answer
        elif walker.walk.forced:
            if tuple(tokens) == walker.walk.forced:
                walker.length = len(tokens)
        elif cuts := [text.index(stop) for stop in request.stop if stop in text]:
            walker.text, walker.length = text[: min(cuts)], len(tokens)
            # A token such as ".\n" ends the answer and is its last; tokens that only spell the stop are not.
            while walker.length and self._decode(tokens[: walker.length - 1], decoded).startswith(walker.text.rstrip()):
                walker.length -= 1
        elif len(tokens) == request.max_new_tokens:
            walker.length = len(tokens)

    def result(self, request: Request, walkers: Sequence[Walker]) -> Result:
        activations = None
        if request.activations:
            samples = [w for w in walkers if w.walk.sample is not None and not w.walk.clipped]
            # The features that each generated token was chosen from, the stop token's too.
            activations = np.stack([state[-1] for w in samples for state in w.states[: len(w.tokens)]])
        return Result(tuple(map(self._completion, walkers)), activations)

    def _completion(self, walker: Walker) -> Completion:
        assert walker.length is not None
        embeddings = {}
        if walker.request.embed:
            first = walker.length if self._settings.embedding.pooling == "last" else min(1, walker.length)
            pooled = walker.states[first : walker.length + 1]
            embeddings = {name: np.mean([state[i] for state in pooled], axis=0) for i, name in enumerate(self._names)}
        logprobs, entropy, energy = np.array(walker.figures, np.float32).T
        text = walker.text.strip()
        ends = tuple(min(end, len(text)) for end in walker.ends)
        return Completion(text, tuple(walker.tokens), walker.length, logprobs, entropy, energy, embeddings, ends)
