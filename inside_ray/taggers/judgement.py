"""What every tagger is, and how its probabilities become tags and spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from inside_ray.records import ERROR_TAGS, Floats, SourceSpan, Span, Tag, TextRow, Unscored
from inside_ray.text.claims import makes_no_claim
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, overlapping, spans_of_tags


@dataclass(frozen=True)
class SentenceJudgement:
    probability: float  # that something in it is wrong
    contradicted: bool = False  # if it is wrong: whether the source says otherwise
    # None from a tagger that cannot tell. Patterns and shared words then do.
    no_claim: bool | None = None
    evidence: tuple[SourceSpan, ...] | None = None


@dataclass(frozen=True)
class Judgement:
    wrong: Floats  # [words] the chance that each word is wrong
    kinds: Floats  # [words, 4] the chance of each of ERROR_TAGS, if it is
    risk: float  # the chance that some word is wrong
    missing: float | None = None  # the chance of M; None from a tagger that cannot tell
    # From a tagger that judges whole sentences, and chooses its own spans inside those that it flags:
    sentences: tuple[SentenceJudgement, ...] | None = None  # one for each of `trimmed_sentences`
    marked: NDArray[np.bool_] | None = None  # [words]
    left_out: tuple[SourceSpan, ...] = ()  # if something is missing, the likeliest parts of the source

    @classmethod
    def untyped(cls, wrong: Floats) -> "Judgement":
        """From a tagger that says nothing of kinds, so its wrong words are N. The risk is the likeliest word's."""
        kinds = np.tile([float(tag is Tag.N) for tag in ERROR_TAGS], (len(wrong), 1))
        return cls(wrong, kinds, float(wrong.max()))

    @classmethod
    def certain(cls, tags: Sequence[Tag]) -> "Judgement":
        """From tags that come with no probabilities: one for each word, then one for [EOS]."""
        kinds = np.array([[tag is kind for kind in ERROR_TAGS] for tag in tags[:-1]], float).reshape(-1, 4)
        return cls(kinds.sum(axis=1), kinds, float(kinds.any()), float(tags[-1] is Tag.M))


@dataclass(frozen=True)
class Cutoffs:
    """The probabilities from which a word is marked, a text is flagged, and M is given."""

    word: float = 0.5
    summary: float = 0.5
    missing: float = 0.5

    def with_word(self, word: float | None) -> "Cutoffs":
        """With the user's threshold for words, where they gave one."""
        return self if word is None else replace(self, word=word)


class WordJudge(Protocol):
    """A tagger that is loaded."""

    cutoffs: Cutoffs

    def judge(self, rows: Sequence[TextRow]) -> Sequence[Judgement | Unscored]:
        """One result for each row. Each has a word to judge, and a source, unless the tagger `tells_refusals`."""


def judge_rows(tagger: WordJudge, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
    """Settles the rows that need no model, and gives the tagger the rest."""
    results: dict[int, Judgement | Unscored] = {}
    for index, row in enumerate(rows):
        if not row.source.strip() and not row.nothing_retrieved:
            results[index] = Unscored("the source is empty")
        elif not find_words(row.text):
            results[index] = Unscored("the text has no words" if row.text.strip() else "the text is empty")
        elif row.nothing_retrieved and not getattr(tagger, "tells_refusals", False):
            results[index] = _without_source(row.text)
    rest = [index for index in range(len(rows)) if index not in results]
    if rest:
        results.update(zip(rest, tagger.judge([_with_question(rows[index]) for index in rest]), strict=True))
    return [results[index] for index in range(len(rows))]


def _without_source(text: str) -> Judgement:
    """Every claim is unsupported, and a refusal is right."""
    words = find_words(text)
    wrong = np.zeros(len(words))
    sentences = []
    for start, end in trimmed_sentences(text):
        is_claim = not makes_no_claim(text[start:end])
        wrong[overlapping(words, start, end)] = is_claim
        sentences.append(SentenceJudgement(float(is_claim)))
    return replace(Judgement.untyped(wrong), sentences=tuple(sentences), marked=wrong > 0)


def _with_question(row: TextRow) -> TextRow:
    """For the taggers that read `dialogue`, and know no question. The default reads `passages` and `question`."""
    if not row.question:
        return row
    return replace(row, source=f"{row.source}\n\n{row.question}", given_passages=row.passages)


def decide(summary: str, judgement: Judgement, cutoffs: Cutoffs) -> tuple[list[Tag], tuple[Span, ...]]:
    """A tag for each word and one for [EOS], and the spans that they make."""
    marked = judgement.wrong >= cutoffs.word if judgement.marked is None else judgement.marked
    tags = [
        ERROR_TAGS[int(kinds.argmax())] if mark else Tag.O for mark, kinds in zip(marked, judgement.kinds, strict=True)
    ]
    missing = judgement.missing is not None and judgement.missing >= cutoffs.missing
    words, chances = find_words(summary), judgement.wrong.tolist()
    spans = spans_of_tags(words, tags, chances)
    if judgement.sentences is not None:  # no span runs on into the next sentence
        runs = (overlapping(words, start, end) for start, end in trimmed_sentences(summary))
        parts = (slice(run.start, run.stop) for run in runs)
        spans = tuple(span for part in parts for span in spans_of_tags(words[part], tags[part], chances[part]))
    return [*tags, Tag.M if missing else Tag.O], spans


def by_source(sources: Sequence[str]) -> dict[str, list[int]]:
    """The indices that share each source, so that it is read once."""
    groups: dict[str, list[int]] = {}
    for index, source in enumerate(sources):
        groups.setdefault(source, []).append(index)
    return groups


def across_windows(views: Sequence[Judgement | Unscored]) -> Judgement | Unscored:
    """A word is right if any window of the source supports it; something may be missing from any."""
    judged = [view for view in views if isinstance(view, Judgement)]
    if len(judged) < len(views):
        return next(view for view in views if isinstance(view, Unscored))
    chances = np.stack([view.wrong for view in judged])
    wrong = chances.min(axis=0)
    kinds = np.stack([view.kinds for view in judged])[chances.argmin(axis=0), np.arange(len(wrong))]
    return Judgement(wrong, kinds, float(1 - np.prod(1 - wrong)), max(view.missing or 0 for view in judged))
