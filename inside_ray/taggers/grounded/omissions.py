"""What the summary of a dialogue leaves out: the turns that say most, and whose words it lacks."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.special import expit

from inside_ray.records import Floats, SourceSpan, TextRow
from inside_ray.taggers.judgement import Judgement
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.text.overlap import FUNCTION_WORDS, SourceIndex, content_stems, index_of, stem
from inside_ray.text.people import TIME_WORDS, speaker_words
from inside_ray.text.words import WORD

MAIN_TURNS = 8  # only these count, so that a long dialogue is not always found wanting
COVERED_FROM = 0.5  # the share of a turn's weight at which a summary has it whole
MOST_SPANS = 3
SPECIFIC_WEIGHT = 2  # of a name, a number or a time
# Of the share that is left out, of the compression, and a bias: benchmarks/omissions.py prints them.
CALIBRATION = (0.36, 1.39, -2.23)
_SMALL_TALK = frozenset(
    (
        "ah all alright anyway awesome bye cool course dear don fine get go good got great guys ha haha hahaha hello "
        "hey hi hmm just know let like lol maybe mean much nice no not nope now oh ok okay omg one please problem "
        "really right see sorry sounds sure thank thanks think u very want well wow xd yeah yep yes"
    ).split()
)


def with_omissions(row: TextRow, judgement: Judgement) -> Judgement:
    """Only for the summary of an English dialogue: nothing else has been measured."""
    index = index_of(row.passages)
    if row.question or not index.is_dialogue or language_of(row.text) != ENGLISH:
        return judgement
    turns = turns_of(index)
    share, lacking = left_out(index, row.text)
    most = [at for at in np.argsort(-lacking, kind="stable")[:MOST_SPANS] if lacking[at] > lacking.max() / 2]
    chance = float(expit(np.dot(CALIBRATION, [share, compression(index, row.text), 1]))) if most else 0.0
    return replace(judgement, missing=chance, left_out=tuple(turns[at] for at in sorted(most)))


def left_out(index: SourceIndex, summary: str) -> tuple[float, Floats]:
    """The share of the main turns' weight that the summary lacks, and [turns] what it lacks of each."""
    ignored = FUNCTION_WORDS | _SMALL_TALK | speaker_words("\n".join(index.passages))
    turns = [_weights(index.passages[turn.passage][turn.start : turn.end], ignored) for turn in turns_of(index)]
    holders = Counter(word for turn in turns for word in turn)
    said = content_stems(summary)
    weight = np.array([sum(own / holders[word] ** 0.5 for word, own in turn.items()) for turn in turns], float)
    kept = np.array([sum(own / holders[word] ** 0.5 for word, own in turn.items() if word in said) for turn in turns])
    weight[np.argsort(-weight, kind="stable")[MAIN_TURNS:]] = 0
    lacking = np.maximum(weight - kept / COVERED_FROM, 0)
    return float(lacking.sum() / max(weight.sum(), 1e-9)), lacking


def compression(index: SourceIndex, summary: str) -> float:
    words = sum(len(WORD.findall(passage)) for passage in index.passages)
    return float(np.log(max(words, 1) / max(len(WORD.findall(summary)), 1)))


def turns_of(index: SourceIndex) -> list[SourceSpan]:
    """The statements of one line are one turn."""
    turns: dict[tuple[int, int], SourceSpan] = {}
    for statement in index.statements:
        line = statement.passage, index.passages[statement.passage].rfind("\n", 0, statement.start)
        start = turns[line].start if line in turns else statement.start
        turns[line] = SourceSpan(statement.passage, start, statement.end)
    return list(turns.values())


def _weights(turn: str, ignored: frozenset[str]) -> dict[str, float]:
    """By stem. A turn's first word is its speaker, and the second has a capital whatever it is."""
    weights = {}
    for at, word in enumerate(WORD.findall(turn)):
        if word.lower() not in ignored:
            specific = word[0].isdigit() or word.lower() in TIME_WORDS or (at > 1 and word.istitle())
            weights[stem(word)] = SPECIFIC_WEIGHT if specific else 1.0
    return weights
