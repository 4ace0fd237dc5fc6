"""Each task's result, as it goes to Parquet, the Python API and the server's reply; and how a notebook shows it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import Self, TypeVar

from inside_ray.detectors.scorer import Scores
from inside_ray.detectors.sentences.scorer import SentenceScore
from inside_ray.detectors.words import WordScore, word_scores
from inside_ray.errors import InsideRayError
from inside_ray.records import Generation, Origin, QARow, Sentence, SourceSpan, Span, Tag, TextRow, Unscored, Verdict
from inside_ray.taggers.citing import Citation, Citing
from inside_ray.taggers.judgement import Cutoffs, Judgement, decide
from inside_ray.taggers.verdicts import sentences_of
from inside_ray.text.editing import without
from inside_ray.text.words import WORD

VERY_SURPRISING = 8.0  # a word is shaded fully at this negative log-likelihood


@dataclass(frozen=True)
class Check:
    """Higher scores mean more likely hallucinated. A detector with no score has None, and its reason."""

    question: str
    answer: str | None
    scores: dict[str, float | None] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    samples: tuple[str, ...] = ()
    words: tuple[WordScore, ...] = ()
    sentences: tuple[SentenceScore, ...] = ()  # with the setting `sentences`
    probability: float | None = None  # that the answer is wrong; this and the next need thresholds
    accepted: bool | None = None
    unscored: str | None = None
    cut_off: bool = False  # the model's answer reached the limit on tokens
    no_verdict: str | None = None  # why the answer cannot be judged, though it has scores
    final_answer: str | None = None  # the letter that it picks, or the value that its working ends in
    abstained: bool = False  # it only says that it does not know, which is neither right nor wrong

    @classmethod
    def of(cls, row: QARow, generation: Generation, scored: Scores) -> Self:
        scores = scored.scores.items()
        return cls(
            question=row.question,
            answer=generation.answer.text,
            scores={name: None if isinstance(score, Unscored) else score for name, score in scores},
            reasons={name: score.reason for name, score in scores if isinstance(score, Unscored)},
            samples=tuple(sample.text for sample in generation.samples),
            words=word_scores(generation.answer),
            sentences=scored.sentences,
            probability=scored.probability,
            accepted=scored.accepted,
            cut_off=generation.answer.cut_off,
            no_verdict=scored.no_verdict.reason if scored.no_verdict else None,
            final_answer=generation.answer.final,
            abstained=scored.abstained,
        )

    def _repr_html_(self) -> str:
        marks = [(w.start, w.end, w.surprise / VERY_SURPRISING, f"surprise {w.surprise:.2f}", "") for w in self.words]
        figures = [f"{name} {self.reasons[name] if v is None else f'{v:.3g}'}" for name, v in self.scores.items()]
        if self.probability is not None:
            figures.insert(0, f"{'accepted' if self.accepted else 'not accepted'}, {self.probability:.0%} likely wrong")
        if self.abstained:
            figures.insert(0, "it abstains")
        if self.no_verdict:
            figures.insert(0, f"no verdict: {self.no_verdict}")
        samples = "; ".join(f"{count}× {text}" for text, count in Counter(self.samples).items())
        lines = [f"unscored: {self.unscored}"] if self.unscored else [" · ".join(figures), f"samples: {samples}"]
        for sentence in self.sentences:
            if sentence.evidence:
                chance = sentence.probability
                doubt = "unsupported" if chance is None else f"{chance:.0%} likely made up"
                lines.append(f"{doubt}: {sentence.text} · a sample says: {sentence.evidence.text}")
        return _block(f"<b>{escape(self.question)}</b> {_marked(self.answer or '', marks)}", lines)


@dataclass(frozen=True)
class Tagged:
    text: str
    words: tuple[str, ...]
    tags: tuple[Tag, ...] = ()  # one for each word, then one for [EOS]
    probabilities: tuple[float, ...] = ()  # that each word is wrong
    spans: tuple[Span, ...] = ()
    risk: float | None = None  # that some word is wrong
    flagged: bool | None = None
    unscored: str | None = None
    sentences: tuple[Sentence, ...] = ()
    passages: tuple[str, ...] = field(default=(), repr=False)  # the source, which their evidence points into
    missing_risk: float | None = None  # that a summary leaves out something that matters
    missing: tuple[SourceSpan, ...] = ()  # with M, the parts of the source that it leaves out
    origins: tuple[Origin, ...] = field(default=(), repr=False)  # one for each passage, or none at all

    @classmethod
    def of(cls, row: TextRow, judgement: Judgement | Unscored, cutoffs: Cutoffs) -> Self:
        words = tuple(WORD.findall(row.text))
        if isinstance(judgement, Unscored):
            return cls(row.text, words, unscored=judgement.reason, passages=row.passages, origins=row.origins)
        tags, spans = decide(row.text, judgement, cutoffs)
        return cls(
            text=row.text,
            words=words,
            tags=tuple(tags),
            probabilities=tuple(judgement.wrong.tolist()),
            spans=spans,
            risk=judgement.risk,
            flagged=judgement.risk >= cutoffs.summary if judgement.marked is None else bool(spans),
            sentences=sentences_of(row, judgement, spans),
            passages=row.passages,
            missing_risk=judgement.missing,
            missing=tuple(map(row.with_origin, judgement.left_out)) if tags[-1] is Tag.M else (),
            origins=row.origins,
        )

    @property
    def flagged_sentences(self) -> tuple[Sentence, ...]:
        """This and the next three raise for a text that has words and was not checked."""
        wrong = (Verdict.CONTRADICTED, Verdict.UNSUPPORTED)
        return tuple(sentence for sentence in self._checked() if sentence.verdict in wrong)

    def repaired(self) -> str:
        """The text without its flagged sentences."""
        return without(self.text, self.sentences, self.flagged_sentences)

    def cited(self) -> str:
        """The text with the passages that support each sentence, by their ids or else as `[1][3]`."""
        return Citing(self.text, self.passages, self.origins).cited(self._checked())

    @property
    def wrong_citations(self) -> tuple[Citation, ...]:
        """The text's own that do not support their sentence."""
        return tuple(Citing(self.text, self.passages, self.origins).wrong(self._checked()))

    def _checked(self) -> tuple[Sentence, ...]:
        if self.unscored and WORD.search(self.text):
            raise InsideRayError(f"the text was not checked: {self.unscored}")
        return self.sentences

    def evidence(self, sentence: Sentence) -> str | None:
        """The text of one of its sentences' evidence. Several places are joined by " … "."""
        places = [place for place in (sentence.evidence, *sentence.more_evidence) if place]
        return " … ".join(map(self._quoted, places)) or None

    def _quoted(self, place: SourceSpan) -> str:
        return self.passages[place.passage][place.start : place.end]

    def _repr_html_(self) -> str:
        marks = [(span.start, span.end, 1.0, f"{span.probability:.0%}", str(span.tag)) for span in self.spans]
        if self.unscored:
            return _block(escape(self.text), [f"unscored: {self.unscored}"])
        reasons = [
            f"{sentence.verdict}: {sentence.text} · source: {self.evidence(sentence) or 'nothing on it'}"
            for sentence in self.flagged_sentences
        ]
        reasons += [
            f"[{own.name}] does not support: {self.sentences[own.sentence].text}" for own in self.wrong_citations
        ]
        reasons += [f"left out: {self._quoted(place)}" for place in self.missing]
        return _block(_marked(self.text, marks), [f"risk {self.risk:.2f}", *reasons])


Result = TypeVar("Result", Check, Tagged)


class Results(list[Result]):
    def _repr_html_(self) -> str:
        more = f"<p>and {len(self) - 100} more</p>" if len(self) > 100 else ""
        return "".join(result._repr_html_() for result in self[:100]) + more


def _block(html: str, lines: Iterable[str]) -> str:
    return f"<p>{html}{''.join(f'<br><small>{escape(line)}</small>' for line in lines)}</p>"


def _marked(text: str, marks: Iterable[tuple[int, int, float, str, str]]) -> str:
    """Each mark is a start, an end, a strength, a tooltip and a label."""
    html = ""
    at = 0
    for start, end, strength, tip, label in marks:
        style = f"background:rgba(230,159,0,{0.7 * min(strength, 1):.2f})"
        html += f'{escape(text[at:start])}<span style="{style}" title="{tip}">{escape(text[start:end])}</span>'
        html += f"<sup>{label}</sup>" if label else ""
        at = end
    return html + escape(text[at:])
