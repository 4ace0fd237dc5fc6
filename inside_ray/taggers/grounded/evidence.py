"""The places of a source that a verdict rests on."""

from collections.abc import Sequence

import numpy as np

from inside_ray.records import SourceSpan, Tag
from inside_ray.taggers.grounded.retrieval import MEANING_WEIGHT, Source, keys_of
from inside_ray.taggers.verdicts import MARKED_CLAIM, MARKED_NAME
from inside_ray.text.context import Claim
from inside_ray.text.overlap import content_stems

CONTEXT_WEIGHT = 0.02  # it only breaks ties: the sentence before has evidence of its own
LEAST_LIKENESS = 0.35  # of a fact that shares no word with a flagged claim
LEAST_ADDED = 0.15  # the share of the claim's words, by weight, that a further place must add
PASSAGE_WEIGHT = 0.5  # of the claim's words that stand anywhere in a fact's passage
MOST_PLACES = 3


def evidence_for(source: Source, claim: Claim, marked: Sequence[tuple[str, Tag]]) -> tuple[SourceSpan, ...]:
    """The fact that is nearest by words and meaning, then any that hold what it lacks. `marked` are its wrong spans."""
    if not source.facts:
        return ()
    emphasis = {
        key: MARKED_CLAIM if tag is Tag.N and not any(map(str.isdigit, text)) else MARKED_NAME
        for text, tag in marked
        for key in keys_of(text)
    }
    wanted = {key: weight * emphasis.get(key, 1) for key, weight in source.wanted(claim, CONTEXT_WEIGHT).items()}
    shared = source.shared(wanted)
    likeness = source.likeness(claim)
    around = 0 if marked else PASSAGE_WEIGHT * source.shared_by_passage(wanted)
    chosen = [int(np.argmax(shared + MEANING_WEIGHT * likeness + around))]
    if marked and not shared[chosen[0]] and likeness[chosen[0]] < LEAST_LIKENESS:
        return ()
    lacking = content_stems(claim.text) - set(emphasis)
    while len(chosen) < MOST_PLACES:
        lacking -= source.stems[chosen[-1]]
        added = source.shared({stem: wanted[stem] for stem in lacking})
        if added.max() < LEAST_ADDED:
            break
        chosen.append(int(np.argmax(np.where(added >= LEAST_ADDED, added + MEANING_WEIGHT * likeness, -np.inf))))
    return tuple(dict.fromkeys(SourceSpan(*source.facts[at][:3]) for at in chosen))
