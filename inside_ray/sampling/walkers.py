"""The answers of a run as they are written, one row of each array for each. Both engines share these rules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from inside_ray.records import Completion, Floats, embedding_name
from inside_ray.sampling.arrays import NONE, Flags, Ints
from inside_ray.sampling.details import Alternatives
from inside_ray.sampling.draws import draw_keys, prompt_key
from inside_ray.sampling.endings import find_stop
from inside_ray.sampling.logits import Choosers, choose
from inside_ray.sampling.request import Bounds, Request, Result
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.sampling.vocabulary import Vocabulary


class Rules:
    """What holds for every run of an engine."""

    def __init__(
        self, settings: SamplerSettings, tokenizer: Any, end_tokens: frozenset[int], layers: Sequence[int]
    ) -> None:
        self.seed, self.sampling, self.pooling = settings.seed, settings.sampling, settings.embedding.pooling
        self.vocabulary, self.end_tokens = Vocabulary(tokenizer), np.array(sorted(end_tokens), int)
        self.embedding_names = [embedding_name(self.pooling, layer) for layer in layers]


class Walkers:
    """One for each walk of each request, in that order. Methods take indices into them."""

    def __init__(self, rules: Rules, requests: Sequence[Request]) -> None:
        self.rules, self.requests = rules, requests
        walks = [(request, walk) for request in requests for walk in request.walks]
        self.request = np.repeat(np.arange(len(requests)), [len(request.walks) for request in requests])
        self.limit = np.array([len(walk.forced or ()) or request.max_new_tokens for request, walk in walks])
        self.embed = np.array([request.embed for request, _ in walks])
        self._forced = np.array([bool(walk.forced) for _, walk in walks])
        self._sample = np.array([NONE if walk.sample is None else walk.sample for _, walk in walks])
        # Whether its features are among the request's activations.
        self.gathers = np.array([r.activations and w.sample is not None and not w.clipped for r, w in walks])
        self.attends = np.array([walk.attention for _, walk in walks])
        self._keeps_alternatives = np.array([walk.alternatives for _, walk in walks])
        self._alternatives = Alternatives(rules.vocabulary)
        numbers: dict[Bounds | None, int] = {None: 0}
        self.clip = np.array([numbers.setdefault(r.bounds if w.clipped else None, len(numbers)) for r, w in walks])
        self.bounds = list(numbers)  # `clip` indexes these

        count, longest = len(walks), self.limit.max()
        self.tokens = np.zeros((count, longest), np.int32)  # a forced walk's are there from the start
        for at in np.flatnonzero(self._forced):
            self.tokens[at, : self.limit[at]] = walks[at][1].forced
        self.steps = np.zeros(count, int)  # tokens taken
        self.length = np.full(count, NONE)  # tokens of the answer, once it has ended
        # The slots of the prompt's last token, and of each token after it that has been forwarded.
        self.path = np.full((count, longest + 1), NONE, np.int32)
        self.depth = np.zeros(count, int)  # slots in the path
        self._figures = np.zeros((count, longest, 3), np.float32)  # log-probability, entropy and energy
        self._cut = np.full(count, NONE)  # where a stop string begins in its text
        self._at_end_token = np.zeros(count, bool)
        self._special = np.array([request.special for request, _ in walks])
        self._keys = np.array([prompt_key(rules.seed, request.prompt) for request in requests], object)
        self._closers = rules.vocabulary.closers(frozenset(stop for request in requests for stop in request.stop))

    def done(self, which: Ints) -> Flags:
        """An answer that is cut off needs one more forward pass, for the state at its last token."""
        length = self.length[which]
        return (length != NONE) & ((self.depth[which] > length) | ~self.embed[which])

    def visit(self, which: Ints, slots: Ints) -> None:
        """Their latest tokens are forwarded into these slots."""
        self.path[which, self.depth[which]] = slots
        self.depth[which] += 1

    def advance(self, which: Ints, rows: Ints, logits: torch.Tensor, *, fixed_calls: bool = False) -> None:
        """Gives each its next token, from its row of `logits` [rows, vocabulary]."""
        steps, forced = self.steps[which], self._forced[which]
        drawing = np.flatnonzero((self._sample[which] != NONE) & ~forced)
        keys = draw_keys(self._keys[self.request[which[drawing]]], self._sample[which[drawing]], steps[drawing])
        choosers = Choosers(rows, np.where(forced, self.tokens[which, steps], NONE), drawing, keys.copy())
        chosen = choose(logits, choosers, self.rules.sampling, fixed_calls=fixed_calls)
        found = chosen.cpu().numpy()  # a pass's one wait for the device
        tokens = found[:, 0].astype(int)
        self.tokens[which, steps], self._figures[which, steps] = tokens, found[:, 1:]
        self.steps[which] += 1
        if (keeping := self._keeps_alternatives[which]).any():
            self._alternatives.add(which[keeping], rows[keeping], tokens[keeping], logits)

        at_limit = which[steps + 1 == self.limit[which]]
        self.length[at_limit] = self.limit[at_limit]
        ended = (tokens[:, None] == self.rules.end_tokens).any(1) & ~forced
        self.length[which[ended]] = steps[ended]  # the end token is no part of the answer
        self._at_end_token[which[ended]] = True
        self._stop(which[(self._closers[tokens] > 0) & ~ended & ~forced])

    def _stop(self, which: Ints) -> None:
        """Ends those whose text now holds a stop string."""
        answers: dict[int, str] = {}
        for at, text in zip(which.tolist(), self._decode(which, self.steps[which]), strict=True):
            request = self.requests[self.request[at]]
            if (cut := find_stop(text, request.stop, chat=request.chat)) is not None:
                self._cut[at], self.length[at], answers[at] = cut, self.steps[at], text[:cut].rstrip()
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
            own = self._special[which] == special
            rows = zip(self.tokens[which[own], : counts.max()].tolist(), counts[own].tolist(), strict=True)
            texts[own] = self.rules.vocabulary.decode([tokens[:count] for tokens, count in rows], special=special)
        return texts.tolist()

    def results(
        self, embeddings: Sequence[Floats], activations: Sequence[Floats], attention: Mapping[int, Floats]
    ) -> list[Result]:
        """Once all are done. Takes each walker's [layers, d], [steps, d] and [layers, steps], where it has them."""
        completions, results, first = self._completions(embeddings, attention), [], 0
        for request in self.requests:
            own = range(first, first + len(request.walks))
            gathered = [activations[at] for at in own if self.gathers[at]]
            results.append(Result(tuple(completions[first : own.stop]), np.concatenate(gathered) if gathered else None))
            first = own.stop
        return results

    def _completions(self, embeddings: Sequence[Floats], attention: Mapping[int, Floats]) -> list[Completion]:
        tokens, counts = self.tokens[:, : self.steps.max()], self.steps - self._at_end_token
        whole = self._decode(np.arange(len(tokens)), counts)
        cuts = zip(whole, self._cut.tolist(), strict=True)
        texts = [(text if cut == NONE else text[:cut]).strip() for text, cut in cuts]
        ends, plain = np.zeros(tokens.shape, int), np.flatnonzero(~self._special)  # nothing reads a thought's ends
        ends[plain] = self.rules.vocabulary.ends(tokens[plain], counts[plain], [whole[at] for at in plain])
        ends = np.minimum(ends, np.array([len(text) for text in texts])[:, None])
        cut_off = (~self._forced & ~self._at_end_token & (self._cut == NONE)).tolist()
        completions = []
        for at, (steps, length) in enumerate(zip(self.steps.tolist(), self.length.tolist(), strict=True)):
            logprobs, entropy, energy = self._figures[at, :steps].T.copy()
            named = dict(zip(self.rules.embedding_names, embeddings[at], strict=True)) if self.embed[at] else {}
            ids, own_ends = tuple(tokens[at, :steps].tolist()), tuple(ends[at, :steps].tolist())
            details = self._alternatives.of(at), attention.get(at), cut_off[at]
            completions.append(Completion(texts[at], ids, length, logprobs, entropy, energy, named, own_ends, *details))
        return completions
