"""From any tagger's judgement to each sentence's verdict and evidence."""

from collections.abc import Mapping, Sequence

from inside_ray.records import Sentence, SourceSpan, Span, Tag, TextRow, Verdict
from inside_ray.taggers.judgement import Judgement, SentenceJudgement
from inside_ray.text.claims import is_heading, makes_no_claim, without_asides
from inside_ray.text.overlap import content_stems, index_of
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, overlapping

# What a marked word counts for in finding evidence. A wrong name or number often stands elsewhere in the source,
# but a wrong claim is about the part that has its words.
MARKED_NAME, MARKED_CLAIM = 0.3, 1.5
FEW_STEMS = 2  # a sentence with no more than these is looked up together with its question


def sentences_of(row: TextRow, judgement: Judgement, spans: Sequence[Span]) -> tuple[Sentence, ...]:
    words = find_words(row.text)
    places = trimmed_sentences(row.text)
    judged = judgement.sentences or [
        SentenceJudgement(float(judgement.wrong[overlapping(words, start, end)].max())) for start, end in places
    ]
    return tuple(
        _sentence(row, start, end, sentence, [spans[at] for at in overlapping(spans, start, end)])
        for (start, end), sentence in zip(places, judged, strict=True)
    )


def _sentence(row: TextRow, start: int, end: int, judged: SentenceJudgement, spans: Sequence[Span]) -> Sentence:
    text = row.text[start:end]
    no_claim = (makes_no_claim(text) or is_heading(text)) if judged.no_claim is None else judged.no_claim
    if no_claim and not spans:
        return Sentence(start, end, text, Verdict.NO_CLAIM, judged.probability, None)
    evidence = _by_words(row, start, end, spans) if judged.evidence is None else judged.evidence
    places = tuple(map(row.with_origin, evidence))
    verdict = Verdict.SUPPORTED
    if spans:
        verdict = Verdict.CONTRADICTED if judged.contradicted and places else Verdict.UNSUPPORTED
    return Sentence(start, end, text, verdict, judged.probability, places[0] if places else None, places[1:])


def _by_words(row: TextRow, start: int, end: int, spans: Sequence[Span]) -> tuple[SourceSpan, ...]:
    emphasis = {
        stem: MARKED_CLAIM if span.tag is Tag.N else MARKED_NAME
        for span in spans
        for stem in content_stems(row.text[max(span.start, start) : min(span.end, end)])
    }
    place = evidence_in(row.passages, without_asides(row.text[start:end]), emphasis, row.question)
    return (place,) if place else ()


def evidence_in(
    passages: tuple[str, ...], sentence: str, emphasis: Mapping[str, float], question: str | None
) -> SourceSpan | None:
    index = index_of(passages)
    stems = content_stems(sentence)
    if question and len(stems) <= FEW_STEMS:
        stems |= content_stems(question)
    at = index.nearest(stems, emphasis)
    return None if at is None else SourceSpan(*index.statements[at][:3])
