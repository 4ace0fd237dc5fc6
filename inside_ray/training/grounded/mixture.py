"""What each step learns from: claims drawn evenly from the labelled sets, beside planted ones."""

from collections.abc import Callable, Iterable
from random import Random

from inside_ray.records import TextRow
from inside_ray.text.overlap import content_stems
from inside_ray.training.grounded.examples import LabelledClaim, claims_of_planted, claims_of_row
from inside_ray.training.planted.answers import planted_answers
from inside_ray.training.planted.chats import planted_chat
from inside_ray.training.planted.marked import Planted
from inside_ray.training.planted.passages import Passages
from inside_ray.training.planted.records import planted_record


class LabelledSet:
    """Draws a wrong claim, the faithful one of its source that is most like it, and any other faithful one."""

    def __init__(self, name: str, claims: Iterable[LabelledClaim]) -> None:
        distinct = list(dict.fromkeys(claims))
        Random(name).shuffle(distinct)
        self.wrong = [claim for claim in distinct if claim.is_wrong]
        self.faithful = [claim for claim in distinct if not claim.is_wrong]
        self._by_source: dict[tuple[str, ...], list[LabelledClaim]] = {}
        for claim in self.faithful:
            self._by_source.setdefault(claim.passages, []).append(claim)

    def draw(self, number: int) -> list[LabelledClaim]:
        """No wrong claim comes twice before all have come once."""
        drawn = [pool[number % len(pool)] for pool in (self.wrong, self.faithful) if pool]
        if self.wrong and (siblings := self._by_source.get(drawn[0].passages)):
            stems = content_stems(drawn[0].claim.text)
            drawn.append(max(siblings, key=lambda other: _likeness(stems, content_stems(other.claim.text))))
        return drawn


class Mixture:
    def __init__(self, rows: Iterable[TextRow], passages: Passages, seed: int, batch_size: int) -> None:
        """Half of a batch's claims are labelled, three to a draw, and half are planted, two to a draw."""
        self._labelled = max(batch_size // 6, 1)
        self._planted = batch_size // 4
        claims: dict[str, list[LabelledClaim]] = {}
        for row in rows:
            claims.setdefault(row.dataset, []).extend(claims_of_row(row))
        self.sets = {name: LabelledSet(f"{seed} {name}", own) for name, own in sorted(claims.items()) if own}
        self._seed = seed
        self._planters: dict[Callable[[Random], Planted], float] = {
            planted_answers: 0.6,
            planted_chat: 0.15,
            planted_record: 0.1,
            passages.planted: 0.15 if len(passages) else 0,
        }

    @property
    def steps_an_epoch(self) -> float:
        """In which the mean set's wrong claims are drawn once, or half of its faithful ones if those are more."""
        return sum(max(len(own.wrong), len(own.faithful) / 2) for own in self.sets.values()) / self._labelled

    def batch(self, step: int) -> list[LabelledClaim]:
        """It depends on the seed and the step alone, so training resumes exactly."""
        random = Random(f"{self._seed} {step}")
        sets = list(self.sets.values())
        claims = []
        for number in range(step * self._labelled, (step + 1) * self._labelled):
            claims += sets[number % len(sets)].draw(number // len(sets))
        for planter in random.choices(list(self._planters), list(self._planters.values()), k=self._planted):
            claims += claims_of_planted(planter(random))
        return claims


def _likeness(stems: set[str], others: set[str]) -> float:
    return len(stems & others) / max(len(stems | others), 1)
