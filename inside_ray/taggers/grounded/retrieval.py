"""Which facts of a source bear on a claim, by the words that they share and by meaning."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from inside_ray.records import Floats
from inside_ray.text.context import SHORT_WORDS, Claim
from inside_ray.text.facts import Fact, facts_of
from inside_ray.text.overlap import content_stems, stems
from inside_ray.text.person import USER, in_second_person
from inside_ray.text.values import values_in

Embed = Callable[[Sequence[str]], Floats]  # [texts, d], each of length 1

CONTEXT_WEIGHT = 0.3  # of a word that only the claim's context has
COVERED_WEIGHT = 0.3  # of a word that a chosen fact holds already
MEANING_WEIGHT = 0.6
NEIGHBOUR_GAIN = 0.08  # a fact beside a chosen one often says who "it" is
LINK_GAIN = 0.12  # one that shares a rare word with the first may be a second hop


class Source:
    """A source's facts, ready to be searched."""

    def __init__(self, passages: Sequence[str], embed: Embed, titles: Sequence[str | None] = ()) -> None:
        """A passage's title says what its facts are about, as a heading does."""
        # Retrieved passages often overlap, and a fact that comes twice would take the place of another.
        distinct: dict[tuple[str, str], Fact] = {}
        for fact in facts_of(passages):
            title = titles[fact.passage] if titles else None
            if title == USER:
                fact = fact._replace(text=in_second_person(fact.text), lead=in_second_person(fact.lead))
            elif title and not fact.lead:
                fact = fact._replace(lead=f"{title}:")
            distinct.setdefault((fact.lead, fact.text), fact)
        self.facts = list(distinct.values())
        self.texts = [_with_lead(fact) for fact in self.facts]
        self.stems = [keys_of(text) for text in self.texts]
        self._embed = embed
        self._vectors: dict[str, Floats] = {}  # of the facts and the claims, by their text
        self._holders: dict[str, list[int]] = defaultdict(list)
        for at, own in enumerate(self.stems):
            for stem in own:
                self._holders[stem].append(at)

    @cached_property
    def phrases(self) -> set[tuple[str, ...]]:
        """Every stem and pair of stems, function words too."""
        runs = map(stems, self.texts)
        return {tuple(run[at : at + size]) for run in runs for size in (1, 2) for at in range(len(run))}

    @cached_property
    def vectors(self) -> Floats:
        embed_together([(self, self.texts)])
        return np.stack([self._vectors[text] for text in self.texts])

    def has_all(self, keys: Iterable[str]) -> bool:
        return all(key in self._holders for key in keys)

    def rarity(self, stem: str) -> float:
        return float(np.log1p(len(self.facts) / (1 + len(self._holders.get(stem, ())))))

    def shared(self, weights: Mapping[str, float]) -> Floats:
        """[facts] the sum of the weights of the stems that each holds."""
        total = np.zeros(len(self.facts))
        for stem in sorted(weights):
            total[self._holders.get(stem, [])] += weights[stem]
        return total

    def shared_by_passage(self, weights: Mapping[str, float]) -> Floats:
        """[facts] the same for each one's whole passage."""
        passages = np.array([fact.passage for fact in self.facts])
        total = np.zeros(passages.max() + 1)
        for stem in sorted(weights):
            total[passages[self._holders.get(stem, [])]] += weights[stem]
        return total[passages]

    def wanted(self, claim: Claim, context_weight: float = CONTEXT_WEIGHT) -> dict[str, float]:
        """The stems to look for, with weights that add up to 1."""
        beside = 1 if _is_short(claim) else context_weight
        weights = {stem: beside * self.rarity(stem) for stem in keys_of(claim.context)}
        weights |= {stem: self.rarity(stem) for stem in keys_of(claim.text)}
        total = sum(sorted(weights.values()))
        return {stem: weight / total for stem, weight in weights.items()}

    def likeness(self, claim: Claim) -> Floats:
        """[facts] the cosine of each to the claim."""
        query = query_for(claim)
        embed_together([(self, [query])])
        return self.vectors @ self._vectors[query]

    def ranked(self, claim: Claim, lengths: Sequence[int], budget: int) -> list[int]:
        """Facts whose `lengths` fit the budget. Each is the one that adds most to those before it."""
        if not self.facts:
            return []
        wanted = self.wanted(claim)
        left = np.array(lengths, float)  # infinite once a fact is chosen
        base = np.zeros(len(left)) if left.sum() <= budget else MEANING_WEIGHT * self.likeness(claim)
        near = np.zeros(len(left))
        chosen: list[int] = []
        while not chosen or left.min() <= budget:
            gains = self.shared(wanted) + base + near
            best = int(np.where(left <= budget, gains, -np.inf).argmax() if chosen else gains.argmax())
            if not chosen:
                links = {stem: LINK_GAIN for stem in self.stems[best] - set(wanted) if len(self._holders[stem]) <= 3}
                base = base + np.minimum(self.shared(links), LINK_GAIN)
            chosen.append(best)
            budget -= lengths[best]
            left[best] = np.inf
            if len(chosen) <= 3:
                near[max(best - 1, 0) : best + 2] = NEIGHBOUR_GAIN
            for stem in self.stems[best] & set(wanted):
                wanted[stem] *= COVERED_WEIGHT
        return chosen

    def written(self, chosen: Sequence[int]) -> str:
        """The facts in the source's order. A lead is left out where the fact before has said it."""
        parts = []
        before: Fact | None = None
        for fact in (self.facts[at] for at in sorted(chosen)):
            said = before is not None and (fact.lead == before.lead or before.text.startswith(fact.lead.rstrip(".:")))
            parts.append(fact.text if said else _with_lead(fact))
            before = fact
        return " ".join(parts)


def embed_together(wanted: Sequence[tuple[Source, Sequence[str]]]) -> None:
    """Each source gets the vectors of its texts that it lacks, all in one call of the embedder that they share."""
    lacking = [(source, text) for source, texts in wanted for text in texts if text not in source._vectors]
    if texts := list(dict.fromkeys(text for _, text in lacking)):
        vectors = dict(zip(texts, wanted[0][0]._embed(texts), strict=True))
        for source, text in lacking:
            source._vectors[text] = vectors[text]


def query_for(claim: Claim) -> str:
    return f"{claim.context} {claim.text}" if _is_short(claim) else claim.text


def keys_of(text: str) -> set[str]:
    """The stems of its content words, and its numbers by value."""
    return content_stems(text).union(*(value.keys for value in values_in(text)))


def _with_lead(fact: Fact) -> str:
    return fact.text if fact.text.startswith(fact.lead) else f"{fact.lead} {fact.text}"


def _is_short(claim: Claim) -> bool:
    return len(claim.origins) <= SHORT_WORDS
