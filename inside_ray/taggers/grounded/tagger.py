"""Judges a text a sentence at a time. Its risk is that of its riskiest sentence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from inside_ray.progress import reported
from inside_ray.records import ERROR_TAGS, Floats, Tag, TextRow, Unscored
from inside_ray.taggers.grounded.checker import Checker, Reading
from inside_ray.taggers.grounded.evidence import evidence_for
from inside_ray.taggers.grounded.marks import kind_of, spans_in
from inside_ray.taggers.grounded.omissions import with_omissions
from inside_ray.taggers.grounded.retrieval import MOST_CLAIMS, Source
from inside_ray.taggers.grounded.weights import Kind
from inside_ray.taggers.judgement import Cutoffs, Judgement, SentenceJudgement, by_source
from inside_ray.text.claims import is_about_the_exchange, makes_no_claim
from inside_ray.text.context import SHORT_WORDS, Claim, claims_in
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.text.overlap import index_of
from inside_ray.text.people import proper_names, speaker_words
from inside_ray.text.words import find_words

MOST_SOURCES = 32  # that stay prepared
# In a flagged sentence, a word is marked from this share of the likeliest word's probability on. What the source
# contradicts is mostly a word or two, and what it lacks a whole clause.
CONTRADICTED_SHARE = 0.6
UNSUPPORTED_SHARE = 0.45
# How readily a span gets each of W, OB, C and N, where its words allow it.
_CONTRADICTED_KINDS = (0.3, 0.2, 0.4, 0.1)
_UNSUPPORTED_KINDS = (0.2, 0.1, 0.4, 0.3)


class Checked(NamedTuple):
    reading: Reading
    probability: float
    flagged: bool
    source: Source


class _People(NamedTuple):
    """Of the source, in lower case."""

    names: set[str]
    speakers: set[str]


class GroundedTagger:
    cutoffs = Cutoffs()  # for M alone: it chooses its own spans
    tells_refusals = True

    def __init__(self, load: Callable[[Kind], Checker], threshold: float | None = None) -> None:
        """The multilingual checker is loaded by the first text that needs it. `threshold` replaces their own."""
        checker = cache(load)
        checker("english")
        self._prepared = lru_cache(MOST_SOURCES)(partial(_Prepared, checker, threshold))

    def prepare(self, row: TextRow) -> None:
        """Does all that needs only the row's source."""
        prepared = self._prepared(row.passages, row.titles)
        source = prepared.source("english" if prepared.languages == {ENGLISH} else "multilingual")
        if source and source.facts:
            _ = source.vectors, source.phrases

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: dict[int, Judgement | Unscored] = {}
        for (passages, titles), members in reported(by_source((row.passages, row.titles) for row in rows).items()):
            for at in members:
                row = rows[at]
                claims = claims_in(row.text, row.question, {origin.id for origin in row.origins if origin.id})
                said = [claim for claim in claims if claim.text]
                checked = dict(zip(said, self.check(passages, said, titles), strict=True))
                results[at] = judgement_of(row, claims, [checked.get(claim) for claim in claims])
        return [results[at] for at in range(len(rows))]

    def check(
        self, passages: tuple[str, ...], claims: Sequence[Claim], titles: tuple[str | None, ...] = ()
    ) -> list[Checked | Unscored]:
        return self._prepared(passages, titles).check(claims)


class _Prepared:
    """A source, and the claims that were checked against it. A stream comes back with each new sentence."""

    def __init__(
        self,
        checker: Callable[[Kind], Checker],
        threshold: float | None,
        passages: tuple[str, ...],
        titles: tuple[str | None, ...],
    ) -> None:
        self.languages = {language_of(passage) for passage in passages if passage.strip()} or {ENGLISH}
        self._checker = checker
        self._threshold = threshold
        self._passages = passages
        self._titles = titles
        self._sources: dict[Kind, Source | None] = {}
        self._checked: dict[Claim, Checked | Unscored] = {}

    def source(self, kind: Kind) -> Source | None:
        """None if that checker cannot read it."""
        if kind not in self._sources:
            checker = self._checker(kind)
            can_read = checker.can_read("\n".join(self._passages))
            self._sources[kind] = Source(self._passages, checker.embed, self._titles) if can_read else None
        return self._sources[kind]

    def check(self, claims: Sequence[Claim]) -> list[Checked | Unscored]:
        """A claim goes to the English checker only if it, its context and all the source are in English."""
        if len(self._checked) > MOST_CLAIMS:
            self._checked = {}
        checked = self._checked
        by_kind: dict[Kind, dict[Claim, bool]] = {}
        for claim in (key for key in map(_key, claims) if key not in checked):
            language = language_of(f"{claim.text} {claim.context}")
            kind: Kind = "english" if self.languages | {language} == {ENGLISH} else "multilingual"
            by_kind.setdefault(kind, {})[claim] = language in self.languages
        for kind, one_language in by_kind.items():
            checked.update(self._read(kind, one_language))
        return [checked.get(_key(claim), Unscored("the tagger cannot read this script")) for claim in claims]

    def _read(self, kind: Kind, one_language: Mapping[Claim, bool]) -> Iterator[tuple[Claim, Checked]]:
        if not (source := self.source(kind)):
            return
        checker = self._checker(kind)
        claims = [claim for claim in one_language if checker.can_read(claim.text)]
        readings = checker.check(source, claims, [one_language[claim] for claim in claims])
        threshold = checker.calibration.threshold if self._threshold is None else self._threshold
        for claim, reading in zip(claims, readings, strict=True):
            probability = reading.probability(checker.calibration)
            if not source.facts:  # whatever is claimed is unsupported
                probability = float(not _declines(claim.text, reading, kind))
            yield claim, Checked(reading, probability, probability >= threshold, source)


def judgement_of(
    row: TextRow, claims: Sequence[Claim], results: Sequence[Checked | Unscored | None]
) -> Judgement | Unscored:
    """None is for a sentence with nothing to check, such as a title or a link."""
    if failure := next((result for result in results if isinstance(result, Unscored)), None):
        return failure
    count = len(find_words(row.text))
    wrong = np.zeros(count)
    kinds = np.tile([float(tag is Tag.N) for tag in ERROR_TAGS], (count, 1))
    marked = np.zeros(count, bool)
    source = "\n".join(row.passages)
    people = _People(proper_names(source), speaker_words(source) if index_of(row.passages).is_dialogue else set())
    sentences = []
    for claim, checked in zip(claims, results, strict=True):
        if not isinstance(checked, Checked):
            sentences.append(SentenceJudgement(0.0, no_claim=True, evidence=()))
            continue
        sentence, chances, spans = _judged(claim, checked, people)
        places = np.array([origin for origin in claim.origins if origin is not None])
        wrong[places] = chances
        for span, kind in spans:
            marked[places[span]] = True
            kinds[places[span]] = [tag is kind for tag in ERROR_TAGS]
        sentences.append(sentence)
    risk = max(sentence.probability for sentence in sentences)
    return with_omissions(row, Judgement(wrong, kinds, risk, sentences=tuple(sentences), marked=marked))


def _judged(
    claim: Claim, checked: Checked, people: _People
) -> tuple[SentenceJudgement, Floats, list[tuple[range, Tag]]]:
    """The sentence's verdict, and the chances and spans of its own words, which leave out a table's column names."""
    reading = checked.reading
    has_source = bool(checked.source.facts)
    is_own = [origin is not None for origin in claim.origins]
    words = list(compress(find_words(claim.text), is_own))
    chances = expit(reading.words[is_own]) if has_source else np.ones(len(words))
    contradicted = reading.is_contradicted and has_source
    share = CONTRADICTED_SHARE if contradicted else UNSUPPORTED_SHARE
    scores = np.tile(_CONTRADICTED_KINDS if contradicted else _UNSUPPORTED_KINDS, (len(words), 1))
    texts = [word.text for word in words]
    spans = [(span, kind_of(texts, span, scores, *people)) for span in spans_in(chances, share) if checked.flagged]
    # The network takes some courtesies for supported. The patterns only name a sentence that has passed.
    no_claim = not spans and (reading.makes_no_claim or not has_source or makes_no_claim(claim.text))
    marked = [(claim.text[words[span[0]].start : words[span[-1]].end], kind) for span, kind in spans]
    evidence = () if no_claim else evidence_for(checked.source, claim, marked)
    sentence = SentenceJudgement(checked.probability, contradicted, no_claim, evidence)
    return sentence, chances / chances.max() * checked.probability, spans


def _key(claim: Claim) -> Claim:
    """Two sentences that read alike are checked once."""
    return replace(claim, start=0, end=0, origins=tuple(None if origin is None else 0 for origin in claim.origins))


def _declines(sentence: str, reading: Reading, kind: Kind) -> bool:
    """Beside no source at all, the network takes a denial such as "No." for a refusal, so it does not decide alone."""
    if kind == "multilingual":
        return reading.makes_no_claim and len(find_words(sentence)) > SHORT_WORDS
    return makes_no_claim(sentence) or (reading.makes_no_claim and is_about_the_exchange(sentence))
