"""Which turns or sentences of a source matter: those whose words people's summaries tend to keep."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inside_ray.records import Floats, SourceSpan
from inside_ray.text.overlap import FUNCTION_WORDS, SourceIndex, stem
from inside_ray.text.people import speaker_words
from inside_ray.text.words import WORD


@dataclass(frozen=True)
class SourceWords:
    """A source's units, and the stems of its content words, but for its speakers' names."""

    units: list[SourceSpan]
    stems: list[str]
    holders: list[list[int]]  # for each stem, the units that have it
    features: Floats  # [stems, 7]
    words: int

    def with_priors(self, priors: Mapping[str, float]) -> Floats:
        """The features, each stem's own log-odds of being kept, and whether it has none."""
        own = np.array([(priors.get(one, 0), one not in priors) for one in self.stems], float).reshape(-1, 2)
        return np.hstack([self.features, own])


def source_words(index: SourceIndex) -> SourceWords:
    units = _turns(index) if index.is_dialogue else [SourceSpan(*one[:3]) for one in index.statements]
    texts = [index.passages[unit.passage][unit.start : unit.end] for unit in units]
    speakers = speaker_words("\n".join(index.passages)) if index.is_dialogue else set()
    each = [WORD.findall(text) for text in texts]
    places: dict[str, list[tuple[int, bool]]] = defaultdict(list)  # a unit, and whether it is a name there
    for unit, words in enumerate(each):
        for at, word in enumerate(words):
            if word.lower() not in FUNCTION_WORDS and word.lower() not in speakers:
                places[stem(word)].append((unit, at > index.is_dialogue and word[0].isupper()))
    total = sum(map(len, each))
    features = [
        [
            *(math.log(len(own)), own[0][0] / len(units), any(named for _, named in own)),
            math.log(max(len(each[unit]) for unit, _ in own)),
            *(one[0].isdigit(), min(len(one), 8) / 8, math.log(total)),
        ]
        for one, own in places.items()
    ]
    holders = [sorted({unit for unit, _ in own}) for own in places.values()]
    return SourceWords(units, list(places), holders, np.array(features, float).reshape(-1, 7), total)


def _turns(index: SourceIndex) -> list[SourceSpan]:
    """The statements of one line are one turn."""
    turns: dict[tuple[int, int], SourceSpan] = {}
    for one in index.statements:
        line = one.passage, index.passages[one.passage].rfind("\n", 0, one.start)
        turns[line] = SourceSpan(one.passage, turns[line].start if line in turns else one.start, one.end)
    return list(turns.values())
