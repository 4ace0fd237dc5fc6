"""Labelled rows and planted texts as labelled claims."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from inside_ray.records import Span, Tag, TextRow
from inside_ray.taggers.grounded.network import CONTRADICTED, NO_CLAIM, SUPPORTED, UNSUPPORTED
from inside_ray.text.claims import makes_no_claim
from inside_ray.text.context import Claim, claims_in, claims_of
from inside_ray.text.words import find_words, overlapping
from inside_ray.training.planted import marked
from inside_ray.training.planted.marked import Planted, unmarked

WRONG = (CONTRADICTED, UNSUPPORTED)
_PLANTED_CLASSES = {
    marked.CONTRADICTED[0]: CONTRADICTED,
    marked.UNSUPPORTED[0]: UNSUPPORTED,
    marked.NO_CLAIM[0]: NO_CLAIM,
    marked.RIGHT[0]: SUPPORTED,
}


@dataclass(frozen=True)
class LabelledClaim:
    passages: tuple[str, ...]
    claim: Claim
    classes: tuple[int, ...]  # it is one of these
    wrong_words: tuple[bool, ...] | None  # for each word of the claim, where that is known
    titles: tuple[str | None, ...] = ()  # of the passages

    @property
    def is_wrong(self) -> bool:
        return self.classes[0] in WRONG


def claims_of_row(row: TextRow) -> Iterator[LabelledClaim]:
    """None from a faulty text of several sentences, if nothing says where it is wrong."""
    claims = [claim for claim in claims_of(row) if claim.text]
    spans = spans_of(row)
    if spans is None:
        if row.faulty and len(claims) == 1:
            yield LabelledClaim(row.passages, claims[0], WRONG, None, row.titles)
        return
    for claim in claims:
        inside = [at for at, span in enumerate(spans) if span.start < claim.end and span.end > claim.start]
        wrong = _wrong_words(row.text, claim, [(spans[at].start, spans[at].end) for at in inside])
        if any(wrong):
            # Some sets mark whole sentences, which says nothing of words.
            words = None if all(wrong) else wrong
            yield LabelledClaim(row.passages, claim, _wrong_classes(row, inside), words, row.titles)
        elif not inside:
            classes = _faithful_classes(row.text[claim.start : claim.end])
            yield LabelledClaim(row.passages, claim, classes, wrong, row.titles)


def claims_of_planted(planted: Planted) -> Iterator[LabelledClaim]:
    for text, marks in map(unmarked, planted.texts):
        for claim in claims_in(text, planted.question):
            inside = [mark for mark in marks if mark.start < claim.end and mark.end > claim.start]
            if claim.text and inside:
                own = next(
                    own for opening, own in _PLANTED_CLASSES.items() if any(opening == m.opening for m in inside)
                )
                places = [(mark.start, mark.end) for mark in inside if _PLANTED_CLASSES[mark.opening] in WRONG]
                yield LabelledClaim(planted.passages, claim, (own,), _wrong_words(text, claim, places))


def _wrong_words(text: str, claim: Claim, places: Sequence[tuple[int, int]]) -> tuple[bool, ...]:
    words = find_words(text)
    wrong = {at for start, end in places for at in overlapping(words, start, end)}
    return tuple(origin in wrong for origin in claim.origins)


def _wrong_classes(row: TextRow, spans: Sequence[int]) -> tuple[int, ...]:
    if not row.conflicts:
        return WRONG
    return (CONTRADICTED,) if any(row.conflicts[at] for at in spans) else (UNSUPPORTED,)


def _faithful_classes(sentence: str) -> tuple[int, ...]:
    """Labels don't tell a refusal from a supported claim, so where it may be one, either will do."""
    unsure = makes_no_claim(sentence) or sentence.rstrip("*").endswith((":", "?", "!"))
    return (SUPPORTED, NO_CLAIM) if unsure else (SUPPORTED,)


def spans_of(row: TextRow) -> tuple[Span, ...] | None:
    """A faulty summary with no spans is wrong where it differs from its correction."""
    if row.spans is not None:
        return row.spans
    if row.faulty is False:
        return ()
    words = find_words(row.text)
    if not (row.faulty and row.corrected and words):
        return None
    before, after = ([word.text.lower() for word in own] for own in (find_words(row.corrected), words))
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    # Where words were only left out, the one that follows the gap stands for them.
    places = [(min(first, len(words) - 1), last) for kind, _, _, first, last in changes if kind != "equal"]
    return tuple(Span(words[first].start, words[max(first, last - 1)].end, Tag.N) for first, last in places) or None
