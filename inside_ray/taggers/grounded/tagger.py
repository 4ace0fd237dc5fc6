"""Judges a text a sentence at a time. Its risk is that of its riskiest sentence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from inside_ray.progress import reported
from inside_ray.records import ERROR_TAGS, Floats, Tag, TextRow, Unscored
from inside_ray.taggers.grounded.checker import Asked, Checker, Reading
from inside_ray.taggers.grounded.evidence import evidence_for
from inside_ray.taggers.grounded.leaning import without_inherited_errors
from inside_ray.taggers.grounded.marks import kind_of, spans_in, word_share
from inside_ray.taggers.grounded.omissions import with_omissions
from inside_ray.taggers.grounded.retrieval import Source
from inside_ray.taggers.grounded.weights import Kind
from inside_ray.taggers.judgement import Cutoffs, Judgement, SentenceJudgement, by_source
from inside_ray.text.claims import is_about_the_exchange, makes_no_claim
from inside_ray.text.context import SHORT_WORDS, Claim, claims_of
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.text.overlap import index_of
from inside_ray.text.people import proper_names, speaker_words
from inside_ray.text.words import find_words

MOST_SOURCES = 32  # that stay prepared
MOST_CLAIMS = 1000  # that are remembered for one source
SOURCES_AT_ONCE = 256  # where the device gains by batches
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
        self._checker = cache(load)
        self._at_once = SOURCES_AT_ONCE if self._checker("english").batches else 1
        self._threshold = threshold
        self._prepared = lru_cache(MOST_SOURCES)(partial(_Prepared, self._checker))

    def prepare(self, row: TextRow) -> None:
        """Does all that needs only the row's source."""
        prepared = self._prepared(row.passages, row.titles)
        source = prepared.source("english" if prepared.languages == {ENGLISH} else "multilingual")
        if source and source.facts:
            _ = source.vectors, source.phrases

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: dict[int, Judgement | Unscored] = {}
        groups = list(by_source((row.passages, row.titles) for row in rows).items())
        for some in reported([groups[at : at + self._at_once] for at in range(0, len(groups), self._at_once)]):
            claims = {at: claims_of(rows[at]) for _, members in some for at in members}
            texts = [(self._prepared(*source), claims[at]) for source, members in some for at in members]
            for (at, own), checked in zip(claims.items(), self._check_texts(texts), strict=True):
                results[at] = judgement_of(rows[at], own, list(map(checked.get, own)))
        return [results[at] for at in range(len(rows))]

    def check(
        self, passages: tuple[str, ...], claims: Sequence[Claim], titles: tuple[str | None, ...] = ()
    ) -> list[Checked | Unscored]:
        """The claims of one text, in its order. None is empty."""
        (checked,) = self._check_texts([(self._prepared(passages, titles), claims)])
        return [checked[claim] for claim in claims]

    def _check_texts(
        self, texts: Sequence[tuple["_Prepared", Sequence[Claim]]]
    ) -> list[dict[Claim, Checked | Unscored]]:
        first = iter(self._check([(prepared, claim) for prepared, claims in texts for claim in claims if claim.text]))
        results = [{claim: next(first) for claim in claims if claim.text} for _, claims in texts]
        again = []
        for (prepared, _), own in zip(texts, results, strict=True):
            read = [(claim, checked.reading) for claim, checked in own.items() if isinstance(checked, Checked)]
            again += [(own, claim, (prepared, mended)) for claim, mended in without_inherited_errors(read)]
        for (own, claim, _), checked in zip(again, self._check([asked for *_, asked in again]), strict=True):
            own[claim] = checked
        return results

    def _check(self, claims: Sequence[tuple["_Prepared", Claim]]) -> list[Checked | Unscored]:
        """A claim goes to the English checker only if it, its context and all the source are in English."""
        keys = [(prepared, _key(claim)) for prepared, claim in claims]
        found = {(prepared, claim): prepared.checked.get(claim) for prepared, claim in keys}
        by_kind: dict[Kind, dict[tuple[_Prepared, Claim], Asked]] = {}
        for prepared, claim in (key for key, known in found.items() if not known):
            language = language_of(f"{claim.text} {claim.context}")
            kind: Kind = "english" if prepared.languages | {language} == {ENGLISH} else "multilingual"
            if (source := prepared.source(kind)) and self._checker(kind).can_read(claim.text):
                by_kind.setdefault(kind, {})[prepared, claim] = Asked(source, claim, language in prepared.languages)
        for kind, asked in by_kind.items():
            readings = self._checker(kind).check(list(asked.values()))
            for ((prepared, claim), own), reading in zip(asked.items(), readings, strict=True):
                found[prepared, claim] = prepared.checked[claim] = self._checked(kind, own, reading)
        for prepared, _ in keys:
            prepared.forget_if_full()
        return [found[key] or Unscored("the tagger cannot read this script") for key in keys]

    def _checked(self, kind: Kind, asked: Asked, reading: Reading) -> Checked:
        calibration = self._checker(kind).calibration
        probability = reading.probability(calibration)
        if not asked.source.facts:  # whatever is claimed is unsupported
            probability = float(not _declines(asked.claim.text, reading, kind))
        threshold = calibration.threshold if self._threshold is None else self._threshold
        return Checked(reading, probability, probability >= threshold, asked.source)


class _Prepared:
    """A source, and the claims that were checked against it. A stream comes back with each new sentence."""

    def __init__(
        self, checker: Callable[[Kind], Checker], passages: tuple[str, ...], titles: tuple[str | None, ...]
    ) -> None:
        self.languages = {language_of(passage) for passage in passages if passage.strip()} or {ENGLISH}
        self.checked: dict[Claim, Checked] = {}
        self._checker = checker
        self._passages = passages
        self._titles = titles
        self._sources: dict[Kind, Source | None] = {}

    def source(self, kind: Kind) -> Source | None:
        """None if that checker cannot read it."""
        if kind not in self._sources:
            checker = self._checker(kind)
            can_read = checker.can_read("\n".join(self._passages))
            self._sources[kind] = Source(self._passages, checker.embed, self._titles) if can_read else None
        return self._sources[kind]

    def forget_if_full(self) -> None:
        if len(self.checked) > MOST_CLAIMS:
            self.checked = {}
            self._sources = {}  # they keep the claims' vectors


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
    share = word_share(is_contradicted=contradicted)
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
