"""The rows that a head is fitted on, and their sentences as examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from inside_ray.data.splits import dialogue_key
from inside_ray.records import Floats, SummaryRow
from inside_ray.taggers.grounded.head import MEMBERS
from inside_ray.taggers.grounded.overlap import overlap_features
from inside_ray.text.claims import claim_text
from inside_ray.text.overlap import index_of
from inside_ray.training.head.marked import PLANTED
from inside_ray.training.head.sentences import LabelledSentence, sentences_of
from inside_ray.training.head.states import KeptStates

Group = Literal["dialogue", "prose", "planted"]


@dataclass(frozen=True)
class Example:
    labelled: LabelledSentence
    states: Floats  # [words, layers, d]
    overlap: Floats  # [words, FEATURES]
    fold: int
    group: Group


@dataclass(frozen=True)
class Corpus:
    rows: Sequence[SummaryRow]
    examples: list[Example]  # a sentence that several rows share is one
    members: list[list[int]]  # for each row, its examples


def read_corpus(
    rows: Sequence[SummaryRow], states: KeptStates, seed: int, progress: Callable[[int, int], None] = lambda *_: None
) -> Corpus:
    """All the rows of a source fall in one fold."""
    keys = sorted({dialogue_key(row.dialogue) for row in rows})
    Random(seed).shuffle(keys)
    folds = {key: at % MEMBERS for at, key in enumerate(keys)}
    sharing: dict[tuple[tuple[str, ...], str | None], list[int]] = {}
    for at, row in enumerate(rows):
        sharing.setdefault((row.passages, row.question), []).append(at)
    examples: list[Example] = []
    members: list[list[int]] = [[] for _ in rows]
    for done, ((passages, question), own) in enumerate(sharing.items()):
        progress(done, len(sharing))
        index, first = index_of(passages), rows[own[0]]
        labelled = {at: list(sentences_of(rows[at])) for at in own}
        distinct = list(dict.fromkeys(sentence for sentences in labelled.values() for sentence in sentences))
        for at, sentences in labelled.items():
            members[at] = [len(examples) + distinct.index(sentence) for sentence in sentences]
        fold = folds[dialogue_key(first.dialogue)]
        group: Group = "planted" if first.dataset.startswith(PLANTED) else "dialogue" if index.is_dialogue else "prose"
        for sentence, read in zip(distinct, states.of(index, question, [one.text for one in distinct]), strict=True):
            overlap = overlap_features(index, question, claim_text(sentence.text))
            examples.append(Example(sentence, read, overlap, fold, group))
    return Corpus(rows, examples, members)
