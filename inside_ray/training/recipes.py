"""What a tagger is shown of a source in one epoch: our six-tag recipe, and the proxy's."""

import re
from dataclasses import dataclass, replace
from random import Random

from inside_ray.config.schema import Model
from inside_ray.taggers.trained import with_reference
from inside_ray.training.corruption import Corruptor
from inside_ray.training.examples import Case, Example
from inside_ray.training.synthetic import drop_clause, plant_error

# Names that go with any pronoun, since a summary's "he" or "she" stays as it is.
_NAMES = (
    "Alex Sam Chris Jordan Taylor Morgan Casey Jamie Robin Charlie Riley Avery Quinn Jesse Kim Lee Pat Terry "
    "Dana Leslie Frankie Billie Sasha Andy Ash Blake Cameron Drew Kelly Nicky Noel Shannon Toni Val"
).split()
_PLACEHOLDER = re.compile(r"(?<!\w)#*[Pp]erson([1-9])\b#?(?!\w)")


@dataclass(frozen=True)
class Lesson:
    source: str
    examples: list[Example]


class SixTagRecipe:
    """People's labels and corrections, the gold summary, and planted errors of each kind."""

    def __init__(self, synthetic: int) -> None:
        self._synthetic = synthetic

    def suits(self, case: Case) -> bool:
        return True

    def lesson(self, case: Case, random: Random, *, as_given: bool = False) -> Lesson:
        """With `as_given`, the examples go with the case's own source, and nothing beside it."""
        case = _with_names(case, random) if not as_given and random.random() < 0.75 else case
        examples = [*case.labelled, *case.corrected]
        bases = case.faithful
        shown = case.reference if case.labelled and not as_given and random.random() < 0.15 else None
        if case.reference and not shown:  # a copy of the shown reference would teach only copying
            examples.append(Example.marked(case.reference, missing=False))
            bases.append(case.reference)
            if case.may_corrupt and self._synthetic and (shortened := drop_clause(case.reference, random)):
                examples.append(shortened)
        for _ in range(self._synthetic if case.may_corrupt and bases else 0):
            if planted := plant_error(random.choice(bases), case.source, random):
                examples.append(planted)
        return Lesson(with_reference(case.source, shown), list(dict.fromkeys(examples)))


class ProxyRecipe:
    """BART's corruptions alone. Half of the time, half of the gold summary's words are shown."""

    def __init__(self, synthetic: int, corruptor: Model) -> None:
        self._count = max(synthetic, 1)
        self._corrupt = Corruptor(corruptor)

    def suits(self, case: Case) -> bool:
        return case.may_corrupt and case.reference is not None

    def lesson(self, case: Case, random: Random, *, as_given: bool = False) -> Lesson:
        assert case.reference is not None
        kept = " ".join(word for word in case.reference.split() if random.random() < 0.5)
        corrupted = self._corrupt(case.reference, case.source, self._count, random)
        shown = kept if not as_given and random.random() < 0.5 else None
        return Lesson(with_reference(case.source, shown), [Example.marked(case.reference), *corrupted])


Recipe = SixTagRecipe | ProxyRecipe


def _with_names(case: Case, random: Random) -> Case:
    """DialogSum's `#Person1#` becomes a name, as in real chats. One word stands for one, so tags hold."""
    names = random.sample(_NAMES, 10)

    def named(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: names[int(match[1])], text)

    if not _PLACEHOLDER.search(case.source):
        return case
    return replace(
        case,
        source=named(case.source),
        reference=case.reference and named(case.reference),
        labelled=tuple(replace(example, text=named(example.text)) for example in case.labelled),
        corrected=tuple(replace(example, text=named(example.text)) for example in case.corrected),
    )
