"""Sample there, read here: an endpoint writes the answers, and a local model reads them in one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from inside_ray.backends.base import Backend, BackendPart, Conversation, Placement, Reply
from inside_ray.backends.endpoint import EndpointBackend, EndpointPart
from inside_ray.backends.local import LocalPart
from inside_ray.backends.registry import backend
from inside_ray.components import MODEL_REVISION, Fingerprint, Locate, Needs, content_key
from inside_ray.config.load import section_settings
from inside_ray.progress import portion
from inside_ray.records import Completion, QARow, Unscored
from inside_ray.sampling.request import Answered, Bounds

WRITING_SHARE = 0.7  # of a batch's progress


@backend("reader")
@dataclass(frozen=True)
class ReaderPart(EndpointPart):
    """`model.name` is the writer's name at the endpoint. The section's other settings are the reader's."""

    gives = LocalPart.gives
    reads_given_answers = True
    clips = True
    title = "an endpoint with a reader"

    reads: bool = False  # it does once it is settled for answers; summaries and tags need the endpoint alone

    @property
    def _reader(self) -> LocalPart:
        model = self.settings.model
        return LocalPart(replace(self.settings, model=model.replace(name=model.reader, reader=None)))

    def _with(self, reader: BackendPart) -> Self:
        """With all that the reader has settled."""
        model = reader.settings.model
        model = model.replace(name=self.settings.model.name, reader=model.name)
        return replace(self, settings=replace(reader.settings, model=model))

    def for_answers(self) -> Self:
        writer = self.pinned()
        reader = writer._reader.for_answers()
        names = {content_key("model.name"): content_key("model.reader")}
        digests = {names.get(name, name): digest for name, digest in reader.found.digests.items()}
        return replace(self._with(reader), found=writer.found | Fingerprint(digests=digests), reads=True)

    def placed(self, gpu_gb: float, beside_gb: float, batch_rows: int) -> Placement:
        if not self.reads:
            return super().placed(gpu_gb, beside_gb, batch_rows)
        placement = self._reader.placed(gpu_gb, beside_gb, batch_rows)
        return placement._replace(backend=self._with(placement.backend))

    @property
    def needs(self) -> Needs:
        return self._reader.needs if self.reads else Needs()

    @property
    def bounds_fingerprint(self) -> Fingerprint:
        reader = Fingerprint(section_settings("model", self.settings.model, "reader"))
        return (super().bounds_fingerprint | reader).without(MODEL_REVISION)

    def load(self, locate: Locate = str) -> Backend:
        writer = EndpointBackend(self.settings)
        return ReaderBackend(writer, self._reader.load(locate)) if self.reads else writer


class ReaderBackend(Backend):
    def __init__(self, writer: Backend, reader: Backend) -> None:
        self._writer = writer
        self._reader = reader
        self.note = reader.note

    @property
    def tokens(self) -> Mapping[str, int]:
        return self._reader.tokens

    def chat(self, conversations: Sequence[Conversation]) -> list[Reply | Unscored]:
        return self._writer.chat(conversations)

    def answer(
        self,
        rows: Sequence[QARow],
        bounds: Bounds | None = None,
        *,
        activations: bool = False,
        self_check: bool = False,
    ) -> list[Answered | Unscored]:
        with portion(0, WRITING_SHARE):
            written = self._writer.answer(rows)
        pairs = zip(rows, written, strict=True)
        to_read = [_row_to_read(row, result) for row, result in pairs if isinstance(result, Answered)]
        with portion(WRITING_SHARE, 1):
            read = iter(self._reader.answer(to_read, bounds, activations=activations, self_check=self_check))
        return [_joined(next(read), result) if isinstance(result, Answered) else result for result in written]


def _joined(read: Answered | Unscored, written: Answered) -> Answered | Unscored:
    if isinstance(read, Unscored):
        return read
    answer = _with_writers(read.generation.answer, written.generation.answer)
    samples = tuple(map(_with_writers, read.generation.samples, written.generation.samples))
    return replace(read, generation=replace(read.generation, answer=answer, samples=samples))


def _with_writers(read: Completion, written: Completion) -> Completion:
    """Only the writer knows whether it was cut off, and how likely it found its own tokens."""
    return replace(read, cut_off=written.cut_off, written=written if written.token_ids else None)


def _row_to_read(row: QARow, written: Answered) -> QARow:
    """The endpoint was asked in a chat, and a reader that can chat takes a user's own row so too."""
    generation = written.generation
    samples = tuple(sample.text for sample in generation.samples)
    layout = row.layout if row.history or row.layout == "coqa" else "own"  # an own row with turns is a chat log
    return replace(row, answer=generation.answer.text, samples=samples, layout=layout)
