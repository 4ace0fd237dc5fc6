"""Judges a text a sentence at a time. Its risk is that of its riskiest sentence."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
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
from inside_ray.taggers.grounded.retrieval import Source
from inside_ray.taggers.grounded.weights import Kind
from inside_ray.taggers.judgement import Cutoffs, Judgement, SentenceJudgement
from inside_ray.text.claims import is_about_the_exchange, makes_no_claim
from inside_ray.text.context import SHORT_WORDS, Claim, claims_in
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.text.overlap import index_of
from inside_ray.text.people import proper_names, speaker_words
from inside_ray.text.words import find_words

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
        self._checker = cache(load)
        self._threshold = threshold
        self._checker("english")

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        sharing: dict[tuple[str, ...], list[int]] = {}
        for at, row in enumerate(rows):
            sharing.setdefault(row.passages, []).append(at)
        results: dict[int, Judgement | Unscored] = {}
        for passages, members in reported(sharing.items()):
            claims = {at: claims_in(rows[at].text, rows[at].question) for at in members}
            distinct = {_key(claim): claim for own in claims.values() for claim in own if claim.text}
            checked = dict(zip(distinct, self.check(passages, list(distinct.values())), strict=True))
            for at in members:
                results[at] = judgement_of(rows[at], claims[at], [checked.get(_key(claim)) for claim in claims[at]])
        return [results[at] for at in range(len(rows))]

    def check(self, passages: tuple[str, ...], claims: Sequence[Claim]) -> list[Checked | Unscored]:
        """A claim goes to the English checker only if it, its context and all the source are in English."""
        spoken = {language_of(passage) for passage in passages if passage.strip()} or {ENGLISH}
        languages = [language_of(f"{claim.text} {claim.context}") for claim in claims]
        by_kind: dict[Kind, list[int]] = {}
        for at, language in enumerate(languages):
            by_kind.setdefault("english" if spoken | {language} == {ENGLISH} else "multilingual", []).append(at)
        results: list[Checked | Unscored] = [Unscored("the tagger cannot read this script")] * len(claims)
        for kind, members in by_kind.items():
            checker = self._checker(kind)
            if not checker.can_read("\n".join(passages)):
                continue
            members = [at for at in members if checker.can_read(claims[at].text)]
            source = Source(passages, checker.embed)
            readings = checker.check(
                source, [claims[at] for at in members], [languages[at] in spoken for at in members]
            )
            threshold = checker.calibration.threshold if self._threshold is None else self._threshold
            for at, reading in zip(members, readings, strict=True):
                probability = reading.probability(checker.calibration)
                if not source.facts:  # whatever is claimed is unsupported
                    probability = float(not _declines(claims[at].text, reading, kind))
                results[at] = Checked(reading, probability, probability >= threshold, source)
        return results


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
    no_claim = (reading.makes_no_claim or not has_source) and not spans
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
