"""The answers and samples as they are written. Both engines share these rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from inside_ray.records import Completion, Floats, embedding_name
from inside_ray.sampling.arrays import NONE, Flags, Ints
from inside_ray.sampling.details import Alternatives
from inside_ray.sampling.draws import draw_keys, prompt_key
from inside_ray.sampling.endings import find_stop
from inside_ray.sampling.logits import SamplingInputs, choose
from inside_ray.sampling.request import Bounds, Request
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.vocabulary import Vocabulary


class DecodingRules:
    """What holds for every run of an engine."""

    def __init__(
        self, settings: SamplerSettings, tokenizer: Any, end_tokens: frozenset[int], layers: Sequence[int]
    ) -> None:
        self.seed = settings.seed
        self.sampling = settings.sampling
        self.pooling = settings.embedding.pooling
        self.vocabulary = Vocabulary(tokenizer)
        self.end_tokens = np.array(sorted(end_tokens), int)
        self.embedding_names = [embedding_name(self.pooling, layer) for layer in layers]


class Sequences:
    """A sequence for each decoding of each request, as a row of each array. `which` indexes them."""

    def __init__(self, rules: DecodingRules, requests: Sequence[Request]) -> None:
        self.rules = rules
        self.requests = requests
        decodings = [decoding for request in requests for decoding in request.decodings]
        counts = [len(request.decodings) for request in requests]

        # What is asked of each.
        self.request = np.repeat(np.arange(len(requests)), counts)
        self.limit = np.array([r.limit(decoding) for r in requests for decoding in r.decodings])
        self.embed = np.repeat([request.embed for request in requests], counts)
        self.attends = np.array([decoding.attention for decoding in decodings])
        self._special = np.repeat([request.special for request in requests], counts)
        self._forced = np.array([bool(decoding.forced) for decoding in decodings])
        self._sample = np.array([NONE if d.sample is None else d.sample for d in decodings])
        self._keeps_alternatives = np.array([decoding.alternatives for decoding in decodings])
        clipped = np.array([decoding.clipped for decoding in decodings])
        activations = np.repeat([request.activations for request in requests], counts)
        self.gathers = activations & (self._sample != NONE) & ~clipped  # its features, for the bank
        numbers: dict[Bounds | None, int] = {None: 0}
        bounds = [r.bounds if d.clipped else None for r in requests for d in r.decodings]
        self.clip = np.array([numbers.setdefault(key, len(numbers)) for key in bounds])
        self.bounds = list(numbers)  # `clip` indexes these

        # How far each has come.
        count = len(decodings)
        longest = self.limit.max()
        self.tokens = np.zeros((count, longest), np.int32)  # forced ones are there from the start
        for at in np.flatnonzero(self._forced):
            self.tokens[at, : self.limit[at]] = decodings[at].forced
        self.steps = np.zeros(count, int)  # tokens taken
        self.length = np.full(count, NONE)  # tokens of the answer, once it has ended
        # The cache slots of the prompt's last token, and of each forwarded token after it.
        self.slot_table = np.full((count, longest + 1), NONE, np.int32)
        self.depth = np.zeros(count, int)  # slots in that table
        self._stats = np.zeros((count, longest, 3), np.float32)  # log-probability, entropy, energy
        self._cut = np.full(count, NONE)  # where a stop string begins in its text
        self._at_end_token = np.zeros(count, bool)
        self._alternatives = Alternatives(rules.vocabulary)

        self._keys = np.array([prompt_key(rules.seed, r.prompt) for r in requests], object)
        stops = frozenset(stop for request in requests for stop in request.stop)
        self._may_stop = rules.vocabulary.may_stop(stops)

    def done(self, which: Ints) -> Flags:
        """An answer that is cut off needs one more forward pass, for the state at its last token."""
        length = self.length[which]
        return (length != NONE) & ((self.depth[which] > length) | ~self.embed[which])

    def append_slots(self, which: Ints, slots: Ints) -> None:
        """Their latest tokens are forwarded into these slots."""
        self.slot_table[which, self.depth[which]] = slots
        self.depth[which] += 1

    def append_tokens(self, which: Ints, rows: Ints, logits: torch.Tensor, *, fixed_calls: bool = False) -> None:
        """Gives each its next token, from its row of `logits` [rows, vocabulary]."""
        steps = self.steps[which]
        forced = self._forced[which]
        drawing = np.flatnonzero((self._sample[which] != NONE) & ~forced)
        samples = which[drawing]
        keys = draw_keys(self._keys[self.request[samples]], self._sample[samples], steps[drawing])
        forced_tokens = np.where(forced, self.tokens[which, steps], NONE)
        inputs = SamplingInputs(rows, forced_tokens, drawing, keys.copy())
        chosen = choose(logits, inputs, self.rules.sampling, fixed_calls=fixed_calls)
        on_host = chosen.cpu().numpy()  # a pass's one wait for the device
        tokens = on_host[:, 0].astype(int)
        self.tokens[which, steps] = tokens
        self._stats[which, steps] = on_host[:, 1:]
        self.steps[which] += 1
        if (keeping := self._keeps_alternatives[which]).any():
            self._alternatives.add(which[keeping], rows[keeping], tokens[keeping], logits)

        at_limit = which[steps + 1 == self.limit[which]]
        self.length[at_limit] = self.limit[at_limit]
        ended = (tokens[:, None] == self.rules.end_tokens).any(1) & ~forced
        self.length[which[ended]] = steps[ended]  # the end token is no part of the answer
        self._at_end_token[which[ended]] = True
        self._stop(which[(self._may_stop[tokens] > 0) & ~ended & ~forced])

    def _stop(self, which: Ints) -> None:
        """Ends those whose text now holds a stop string."""
        answers: dict[int, str] = {}
        for at, text in zip(which.tolist(), self._decode(which, self.steps[which]), strict=True):
            request = self.requests[self.request[at]]
            if (cut := find_stop(text, request.stop, chat=request.chat)) is not None:
                self._cut[at] = cut
                self.length[at] = self.steps[at]
                answers[at] = text[:cut].rstrip()
        # A token such as ".\n" ends the answer and is its last; tokens that only spell the stop are not.
        which = np.array(list(answers), int)
        while len(which := which[self.length[which] > 0]):
            shorter = zip(which.tolist(), self._decode(which, self.length[which] - 1), strict=True)
            which = which[[text.startswith(answers[at]) for at, text in shorter]]
            self.length[which] -= 1

    def _decode(self, which: Ints, counts: Ints) -> list[str]:
        """The text of the first `counts` tokens of each."""
        texts = np.empty(len(which), object)
        for special in np.unique(self._special[which]).tolist():
            alike = self._special[which] == special
            rows = self.tokens[which[alike], : counts.max()].tolist()
            tokens = [row[:count] for row, count in zip(rows, counts[alike].tolist(), strict=True)]
            texts[alike] = self.rules.vocabulary.decode(tokens, special=special)
        return texts.tolist()

    def completions(self, embeddings: Mapping[int, list[Floats]], attention: Mapping[int, Floats]) -> list[Completion]:
        """Once all are done. Takes [layers, d] and [layers, steps] for the sequences that have them."""
        tokens = self.tokens[:, : self.steps.max()]
        counts = self.steps - self._at_end_token
        whole = self._decode(np.arange(len(tokens)), counts)
        cuts = zip(whole, self._cut.tolist(), strict=True)
        texts = [(text if cut == NONE else text[:cut]).strip() for text, cut in cuts]
        ends = np.zeros(tokens.shape, int)
        plain = np.flatnonzero(~self._special)  # nothing reads a thought's ends
        ends[plain] = self.rules.vocabulary.ends(tokens[plain], counts[plain], [whole[at] for at in plain])
        ends = np.minimum(ends, np.array([len(text) for text in texts])[:, None])
        cut_off = (~self._forced & ~self._at_end_token & (self._cut == NONE)).tolist()
        completions = []
        for at, steps in enumerate(self.steps.tolist()):
            logprobs, entropy, energy = self._stats[at, :steps].T.copy()
            completion = Completion(
                texts[at],
                tuple(tokens[at, :steps].tolist()),
                int(self.length[at]),
                logprobs,
                entropy,
                energy,
                embeddings=dict(zip(self.rules.embedding_names, embeddings.get(at, ()), strict=False)),
                ends=tuple(ends[at, :steps].tolist()),
                alternatives=self._alternatives.of(at),
                attention=attention.get(at),
                cut_off=cut_off[at],
            )
            completions.append(completion)
        return completions
