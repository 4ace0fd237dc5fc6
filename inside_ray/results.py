"""What the Python API returns, and how it looks in a notebook."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import TypeVar

from inside_ray.detectors.sentences.scorer import SentenceScore
from inside_ray.detectors.words import WordScore
from inside_ray.records import Sentence, SourceSpan, Span, Tag, Verdict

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

    def _repr_html_(self) -> str:
        marks = [(w.start, w.end, w.surprise / VERY_SURPRISING, f"surprise {w.surprise:.2f}", "") for w in self.words]
        figures = [f"{name} {self.reasons[name] if v is None else f'{v:.3g}'}" for name, v in self.scores.items()]
        if self.probability is not None:
            figures.insert(0, f"{'accepted' if self.accepted else 'not accepted'}, {self.probability:.0%} likely wrong")
        if self.no_verdict:
            figures.insert(0, f"no verdict: {self.no_verdict}")
        samples = "; ".join(f"{count}× {text}" for text, count in Counter(self.samples).items())
        lines = [f"unscored: {self.unscored}"] if self.unscored else [" · ".join(figures), f"samples: {samples}"]
        for one in self.sentences:
            if one.evidence:
                doubt = "unsupported" if one.probability is None else f"{one.probability:.0%} likely made up"
                lines.append(f"{doubt}: {one.text} · a sample says: {one.evidence.text}")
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

    def evidence(self, sentence: Sentence) -> str | None:
        """The text of one of its sentences' evidence. Several places are joined by " … "."""
        places = [place for place in (sentence.evidence, *sentence.more_evidence) if place]
        return " … ".join(map(self._quoted, places)) or None

    def _quoted(self, place: SourceSpan) -> str:
        return self.passages[place.passage][place.start : place.end]

    def _repr_html_(self) -> str:
        marks = [(span.start, span.end, 1.0, f"{span.probability:.0%}", str(span.tag)) for span in self.spans]
        line = f"unscored: {self.unscored}" if self.unscored else f"risk {self.risk:.2f}"
        wrong = [one for one in self.sentences if one.verdict in (Verdict.CONTRADICTED, Verdict.UNSUPPORTED)]
        reasons = [f"{one.verdict}: {one.text} · source: {self.evidence(one) or 'nothing on it'}" for one in wrong]
        reasons += [f"left out: {self._quoted(place)}" for place in self.missing]
        return _block(_marked(self.text, marks), [line, *reasons])


Result = TypeVar("Result", Check, Tagged)


class Results(list[Result]):
    def _repr_html_(self) -> str:
        more = f"<p>and {len(self) - 100} more</p>" if len(self) > 100 else ""
        return "".join(result._repr_html_() for result in self[:100]) + more


def _block(html: str, lines: Iterable[str]) -> str:
    return f"<p>{html}{''.join(f'<br><small>{escape(line)}</small>' for line in lines)}</p>"


def _marked(text: str, marks: Iterable[tuple[int, int, float, str, str]]) -> str:
    """Each mark is a start, an end, a strength, a tooltip and a label."""
    html, at = "", 0
    for start, end, strength, tip, label in marks:
        style = f"background:rgba(230,159,0,{0.7 * min(strength, 1):.2f})"
        html += f'{escape(text[at:start])}<span style="{style}" title="{tip}">{escape(text[start:end])}</span>'
        html, at = html + (f"<sup>{label}</sup>" if label else ""), end
    return html + escape(text[at:])
