"""A summariser as it is known before it loads, and the one that prompts a language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from inside_ray.backends import Backend, BackendPart, Reply
from inside_ray.backends.base import Draw
from inside_ray.components import Fingerprint, Locate
from inside_ray.config.schema import Mode, Summarize
from inside_ray.errors import InsideRayError
from inside_ray.records import Unscored, Written
from inside_ray.summarisers.modes import MOST_TOKENS, read_output, summary_request
from inside_ray.taggers.calibration import CALIBRATION_FILE, calibration_fingerprint


class Summariser(Protocol):
    note: str | None  # what the user should be told
    tokens_forwarded: int

    def write(self, dialogues: Sequence[str]) -> list[list[Written] | Unscored]:
        """For each dialogue its candidates, the usual summary first. No dialogue is empty."""


@dataclass(frozen=True)
class SummariserPart:
    settings: Summarize
    backend: BackendPart  # pinned

    @property
    def _has_tag_head(self) -> bool:
        return (
            self.backend.architecture == "joint" and Path(self.backend.settings.model.name, CALIBRATION_FILE).is_file()
        )

    @property
    def fingerprint(self) -> Fingerprint:
        """What a joint BART's own tags depend on, beyond its back end's weights."""
        if not self._has_tag_head:
            return Fingerprint()
        return calibration_fingerprint(Path(self.backend.settings.model.name), "summariser")

    def check(self) -> None:
        name = self.backend.settings.model.name
        mode = self.settings.mode
        architecture = self.backend.architecture
        if architecture == "encoder":
            raise InsideRayError(f"{name} writes no text. Name a causal or encoder-decoder model with --model")
        if architecture != "causal" and mode not in (("plain", "tags") if self._has_tag_head else ("plain",)):
            raise InsideRayError(f"{name} has no --mode {mode}: that takes a causal model, or for tags a joint BART")

    def load(self, locate: Locate = str) -> Summariser:
        writer = self.backend.settings
        mode = self.settings.mode
        template = writer.prompt.summary_template
        most_tokens = writer.sampling.max_new_tokens
        if self.backend.architecture == "causal":
            draws = [Draw(at, writer.sampling.temperature) for at in range(self.settings.candidates - 1)]
            return PromptedSummariser(
                self.backend.load(locate), mode, template, most_tokens or MOST_TOKENS[mode], draws
            )
        from inside_ray.summarisers.seq2seq import Seq2SeqSummariser

        model = writer.model.replace(name=locate(writer.model.name))
        return Seq2SeqSummariser(model, template, most_tokens or MOST_TOKENS["plain"], self.settings)


class PromptedSummariser:
    def __init__(
        self, backend: Backend, mode: Mode, template: str | None, most_tokens: int, draws: Sequence[Draw] = ()
    ) -> None:
        self._draws = draws
        self._backend = backend
        self._mode = mode
        self._template = template
        self._most_tokens = most_tokens
        self.note = backend.note
        self.tokens_forwarded = 0

    def write(self, dialogues: Sequence[str]) -> list[list[Written] | Unscored]:
        requests = [summary_request(self._mode, dialogue, self._template) for dialogue in dialogues]
        before = self._backend.tokens["tokens_forwarded"]  # a tagger may use the same model
        replies = [self._backend.write(requests, self._most_tokens, draw) for draw in (None, *self._draws)]
        self.tokens_forwarded += self._backend.tokens["tokens_forwarded"] - before
        return list(map(self._read, zip(*replies, strict=True)))

    def _read(self, replies: Sequence[Reply | Unscored]) -> list[Written] | Unscored:
        written = []
        for reply in replies:
            if isinstance(reply, Unscored):
                return reply
            written.append(read_output(self._mode, reply.text, reply.cut_off))
        return written
