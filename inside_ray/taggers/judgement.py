"""What every tagger is, and how its probabilities become tags and spans."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from inside_ray.records import ERROR_TAGS, Floats, SourceSpan, Span, Tag, TextRow, Unscored
from inside_ray.text.claims import makes_no_claim, without_asides
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, overlapping, spans_of_tags

Source = TypeVar("Source", bound=Hashable)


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
        """From a tagger that knows no kinds: wrong words are N. The risk is the likeliest word's."""
        return cls(wrong, kinds_of([Tag.N] * len(wrong)), float(wrong.max()))

    @classmethod
    def certain(cls, tags: Sequence[Tag]) -> "Judgement":
        """From tags that come with no probabilities: one for each word, then one for [EOS]."""
        kinds = kinds_of(tags[:-1])
        return cls(kinds.sum(axis=1), kinds, float(kinds.any()), float(tags[-1] is Tag.M))

    @classmethod
    def of_sentences(cls, text: str, sentences: Sequence[SentenceJudgement], cutoff: float) -> "Judgement":
        """From a tagger that marks whole sentences, but for asides such as citations."""
        words = find_words(text)
        wrong = np.zeros(len(words))
        for (start, end), sentence in zip(trimmed_sentences(text), sentences, strict=True):
            for word in find_words(without_asides(text[start:end])):
                wrong[overlapping(words, start + word.start, start + word.end)] = sentence.probability
        return replace(cls.untyped(wrong), sentences=tuple(sentences), marked=(wrong >= cutoff) & (wrong > 0))


def kinds_of(tags: Sequence[Tag]) -> Floats:
    """`Judgement.kinds`, where each word's is known."""
    return np.array([[tag is kind for kind in ERROR_TAGS] for tag in tags], float).reshape(-1, 4)


@dataclass(frozen=True)
class Cutoffs:
    """The probabilities from which a word is marked, a text is flagged, and M is given."""

    word: float = 0.5
    summary: float = 0.5
    missing: float = 0.5

    def with_word(self, word: float | None) -> "Cutoffs":
        """With the user's threshold for words, where they gave one."""
        return self if word is None else replace(self, word=word)

    def marks(self, judgement: Judgement) -> NDArray[np.bool_]:
        """For each word."""
        return judgement.wrong >= self.word if judgement.marked is None else judgement.marked


class RiskCutoffs(Cutoffs):
    """Those of `calibrate`: a text has marks if and only if its risk reaches `summary`."""

    def marks(self, judgement: Judgement) -> NDArray[np.bool_]:
        if judgement.risk < self.summary:
            return np.zeros(len(judgement.wrong), bool)
        marked = super().marks(judgement)
        return marked if marked.any() else judgement.wrong == judgement.wrong.max()


class WordJudge(Protocol):
    """A tagger that is loaded."""

    cutoffs: Cutoffs = Cutoffs()
    tells_refusals: bool = False  # from claims, by itself. Only then is it given rows with nothing retrieved

    def judge(self, rows: Sequence[TextRow]) -> Sequence[Judgement | Unscored]:
        """One result for each row. Each has a word to judge."""


def judge_rows(tagger: WordJudge, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
    """Settles the rows that need no model, and gives the tagger the rest. It gets a repeated row once."""
    results: dict[int, Judgement | Unscored] = {}
    for index, row in enumerate(rows):
        if not row.source.strip() and not row.nothing_retrieved:
            results[index] = Unscored("the source is empty")
        elif not find_words(row.text):
            results[index] = Unscored("the text has no words" if row.text.strip() else "the text is empty")
        elif row.nothing_retrieved and not tagger.tells_refusals:  # every claim is unsupported
            sentences = [row.text[start:end] for start, end in trimmed_sentences(row.text)]
            judged = [SentenceJudgement(float(not makes_no_claim(sentence))) for sentence in sentences]
            results[index] = Judgement.of_sentences(row.text, judged, cutoff=1)
    alike: dict[Hashable, list[int]] = {}
    for index, row in enumerate(rows):
        if index not in results:
            asked = row.source, row.passages, row.origins, row.nothing_retrieved, row.question, row.reference, row.text
            alike.setdefault(asked, []).append(index)
    if alike:
        found = tagger.judge([rows[indices[0]] for indices in alike.values()])
        for indices, result in zip(alike.values(), found, strict=True):
            results |= dict.fromkeys(indices, result)
    return [results[index] for index in range(len(rows))]


def source_with_question(row: TextRow) -> str:
    """The input of models that users have stored. Elsewhere only the source is evidence."""
    return f"{row.source}\n\n{row.question}" if row.question else row.source


def decide(text: str, judgement: Judgement, cutoffs: Cutoffs) -> tuple[list[Tag], tuple[Span, ...]]:
    """A tag for each word and one for [EOS], and the spans that they make."""
    marked = cutoffs.marks(judgement)
    likeliest = [ERROR_TAGS[at] for at in judgement.kinds.argmax(axis=1)]
    tags = [kind if mark else Tag.O for mark, kind in zip(marked, likeliest, strict=True)]
    words = find_words(text)
    chances = judgement.wrong.tolist()
    spans: list[Span] = []
    # Where sentences were judged, no span runs on into the next one.
    for start, end in [(0, len(text))] if judgement.sentences is None else trimmed_sentences(text):
        inside = overlapping(words, start, end)
        run = slice(inside.start, inside.stop)
        spans += spans_of_tags(words[run], tags[run], chances[run])
    missing = judgement.missing is not None and judgement.missing >= cutoffs.missing
    return [*tags, Tag.M if missing else Tag.O], tuple(spans)


def by_source(sources: Iterable[Source]) -> dict[Source, list[int]]:
    """The indices that share each source, so that it is read once."""
    groups: dict[Source, list[int]] = {}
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
    missing = max(view.missing or 0 for view in judged)
    return Judgement(wrong, kinds, float(1 - np.prod(1 - wrong)), missing)
