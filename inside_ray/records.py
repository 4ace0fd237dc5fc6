"""The typed rows that pass between the parts."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Layout = Literal["own", "coqa", "squad", "nq", "triviaqa", "truthfulqa"]
QuestionKind = Literal["short", "choice", "worked"]
Split = Literal["train", "validation", "test"]


@dataclass(frozen=True, kw_only=True)
class Row:
    """A row's identity is its data set and its position there; `id` is only the user's label."""

    dataset: str = ""
    position: int = 0
    id: str = ""
    extra: tuple[tuple[str, str], ...] = ()  # the file's other columns, which are carried through
    unreadable: str | None = None  # why it cannot be scored, such as an image in its conversation


@dataclass(frozen=True, kw_only=True)
class QARow(Row):
    question: str
    references: tuple[str, ...] = ()
    context: str | None = None
    history: tuple[tuple[str, str], ...] = ()  # earlier turns, with their gold answers
    system: str | None = None  # a chat log's own system prompt
    layout: Layout = "own"
    kind: QuestionKind = "short"
    choices: tuple[str, ...] = ()  # the question's text lists them too, lettered from A
    answer: str | None = None  # one to check, in place of the model's own
    correct: bool | None = None  # the user's verdict on it
    samples: tuple[str, ...] | None = None  # other answers that its system gave, in place of the model's own
    sentences: tuple[tuple[int, int], ...] | None = None  # where the answer's are, if the user says
    sentence_labels: tuple[bool | None, ...] | None = None  # for each of those, whether it is made up
    nothing_retrieved: bool = field(default=False, compare=False)  # its contexts are an empty list

    @property
    def has_source(self) -> bool:
        """Whether its answer should rest on passages, even if the retriever found none."""
        return bool(self.context) or self.nothing_retrieved

    @property
    def needs_whole_answer(self) -> bool:
        """A standard set's answer ends at the paper's limit, and is judged as it stands there."""
        return self.layout == "own"


class Alternative(NamedTuple):
    text: str
    logprob: float


@dataclass(frozen=True)
class Completion:
    """One answer. The arrays cover every generated token; the first `length` are the answer's own."""

    text: str
    token_ids: tuple[int, ...]
    length: int
    logprobs: Floats
    entropy: Floats
    energy: Floats
    embeddings: dict[str, Floats] = field(default_factory=dict)  # by `embedding_name`
    ends: tuple[int, ...] = ()  # where each token ends in the text
    alternatives: tuple[tuple[Alternative, ...], ...] | None = None  # at each step; the token that was taken is first
    # [middle layers, scored steps - 1]: the weight that a step gives the token before it, in each layer's keenest head
    attention: Floats | None = None
    cut_off: bool = False  # it reached the limit on tokens before it ended
    # Where a reader read it: the same answer in the endpoint's tokens, with their log-probabilities.
    written: "Completion | None" = None
    final: str | None = None  # the letter that it picks, or the value that its working ends in

    def with_final(self, final: str | None) -> "Completion":
        return replace(self, final=final, written=self.written and self.written.with_final(final))

    @property
    def compared(self) -> str:
        """What agrees with another answer, or does not."""
        return self.final or self.text

    @property
    def scored(self) -> slice:
        """The steps that detectors read. An empty answer made one choice, to stop, and is judged on it."""
        return slice(0, max(self.length, 1))

    @property
    def surprise(self) -> float:
        """The negative log-likelihood."""
        return -float(self.logprobs[self.scored].sum(dtype=float))

    @property
    def mean_surprise(self) -> float:
        return self.surprise / self.scored.stop


def embedding_name(pooling: str, layer: int) -> str:
    return f"{pooling}:{layer}"


@dataclass(frozen=True)
class Generation:
    """All that one pass of the model gives for a question."""

    answer: Completion
    samples: tuple[Completion, ...]
    clipped: tuple[Completion, ...] = ()
    p_true: float | None = None  # the model's own chance that the answer is true, where it was asked


@dataclass(frozen=True)
class Unscored:
    """Why a row, or one detector on it, has no score."""

    reason: str


INVALID_REPLY = "the reply is invalid"  # how the reason starts, where a model's output could not be read
REQUEST_FAILED = "the request failed"  # and where an endpoint gave none


def unanswerable(row: QARow) -> Unscored | None:
    if not row.question.strip() and row.samples is None:
        return Unscored("the question is empty")
    if row.kind == "choice" and not row.choices:
        return Unscored("the question lists no choices, and prompt.kind is choice")
    if row.samples == ():
        return Unscored("the row has no samples")
    if row.samples and "" in row.samples:
        return Unscored(f"a sample is empty: number {row.samples.index('') + 1}")
    return Unscored("the answer is empty") if row.answer == "" else None


class Tag(StrEnum):
    O = "O"  # noqa: E741 - faithful
    W = "W"  # wrong person or pronoun
    OB = "OB"  # wrong object
    C = "C"  # wrong circumstance: date, time, place
    N = "N"  # any other error, such as tense
    M = "M"  # something is missing; only on [EOS]


ERROR_TAGS = (Tag.W, Tag.OB, Tag.C, Tag.N)
WORD_TAGS = (Tag.O, *ERROR_TAGS)


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    tag: Tag
    probability: float = 1.0


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"  # the source says otherwise
    UNSUPPORTED = "unsupported"  # the source does not say so
    NO_CLAIM = "no_claim"  # a greeting, a heading, a refusal


@dataclass(frozen=True)
class Origin:
    """What the user calls a passage."""

    id: str | None = None
    title: str | None = None
    url: str | None = None


@dataclass(frozen=True)
class SourceSpan:
    passage: int  # an index into the passages, from 0
    start: int  # in characters of that passage
    end: int
    id: str | None = None  # this and the next two are the passage's `Origin`
    title: str | None = None
    url: str | None = None


@dataclass(frozen=True)
class Sentence:
    start: int
    end: int
    text: str
    verdict: Verdict
    probability: float  # that something in it is wrong
    evidence: SourceSpan | None  # the part of the source that bears on it most
    more_evidence: tuple[SourceSpan, ...] = ()  # further places, where the verdict rests on several


@dataclass(frozen=True, kw_only=True)
class TextRow(Row):
    """A source and a text written from it. In the gold fields, None means unknown, never faithful."""

    source: str
    text: str = ""
    question: str | None = None  # what the text answers, if it is an answer
    reference: str | None = None
    spans: tuple[Span, ...] | None = None
    faulty: bool | None = None  # some word is wrong; known for sets that have no spans, too
    missing: bool | None = None
    kinds: tuple[Tag, ...] | None = None  # the error tags that occur in the summary
    corrected: str | None = None
    split: Split | None = None
    from_samsum_test: bool = False
    # `source` is these, cleaned and joined. They add nothing to it but boundaries, so they are no part of a digest.
    given_passages: tuple[str, ...] = field(default=(), compare=False)
    conflicts: tuple[bool, ...] | None = None  # for each span, whether the source contradicts it, or only lacks it
    # The passages are an empty list: the retriever found none. A source that is only missing is not this.
    nothing_retrieved: bool = field(default=False, compare=False)
    # Its gold fields are a tagger's, from a run's table.
    model_labelled: bool = field(default=False, compare=False)
    origins: tuple[Origin, ...] = ()  # one for each passage, or none at all
    turn: int | None = None  # which of its conversation's answers it is, from 1

    @property
    def passages(self) -> tuple[str, ...]:
        """The source as the user gave it, which is what the offsets of evidence count in."""
        return self.given_passages or (self.source,)

    @property
    def titles(self) -> tuple[str | None, ...]:
        """Of the passages, where they came as objects."""
        return tuple(origin.title for origin in self.origins)

    def with_origin(self, place: SourceSpan) -> SourceSpan:
        return replace(place, **vars(self.origins[place.passage])) if self.origins else place


@dataclass(frozen=True)
class Written:
    """A summary as its model wrote it. The last three are None where no tags or explanation were asked for."""

    summary: str
    output: str
    cut_off: bool
    well_formed: bool | None = None
    own_tags: tuple[Tag, ...] | None = None
    explanation: str | None = None
