"""What a language model is taught to write in each mode of `summarize`, as token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from inside_ray.config.schema import Mode, Prompt
from inside_ray.data.prompts import Prompter
from inside_ray.records import Tag
from inside_ray.summarisers.modes import EXPLANATION, explanation_of, summary_request
from inside_ray.taggers.readers.base import tokenize
from inside_ray.text.inline import write_inline
from inside_ray.text.words import tidy
from inside_ray.training.examples import Case, Example

MASKED = -100
Item = tuple[Case, Example]


@dataclass(frozen=True)
class Taught:
    prompt: tuple[int, ...]
    completion: list[int]
    labels: list[int]  # the completion, but MASKED where the right token is unknown


def items_of(cases: Sequence[Case]) -> list[Item]:
    """Each summary whose words have tags. A gold one is faithful and complete."""
    gold = [(case, Example.marked(case.reference, missing=False)) for case in cases if case.reference]
    return gold + [(case, example) for case in cases for example in case.labelled if example.tags]


class Completions:
    def __init__(self, prompt: Prompt, modes: Sequence[Mode], tokenizer: Any) -> None:
        self._prompter = Prompter(prompt, tokenizer)
        self._tokenizer = tokenizer
        self._template = prompt.summary_template
        self._modes = modes

    def modes(self, item: Item) -> list[Mode]:
        """With no tags to mark them, wrong words are not taught."""
        case, example = item
        return [mode for mode in self._modes if mode != "plain" or case.reference or not example.faulty]

    def draw(self, item: Item, random: Random) -> Taught:
        return self.taught(item, random.choice(self.modes(item)))

    def taught(self, item: Item, mode: Mode) -> Taught:
        case, example = item
        summary = tidy(example.text)
        tags = [*(example.tags or ()), Tag.M if example.missing else Tag.O]
        body = write_inline(summary, tags) if mode != "plain" else case.reference or summary
        text = ("" if self._prompter.chats else " ") + " ".join(body.split())  # a newline would end the summary
        unknown = len(text) - 1 if mode != "plain" and example.missing is None else -1
        if mode == "explain":
            text += f" {EXPLANATION} {' '.join(explanation_of(summary, tags).split())}"
        encoded = tokenize(self._tokenizer, text)
        labels = [
            MASKED if start <= unknown < end else token
            for token, (start, end) in zip(encoded.input_ids, encoded.offset_mapping, strict=True)
        ]
        prompt = self._prompter.summary(summary_request(mode, case.source, self._template))
        end = self._tokenizer.eos_token_id
        return Taught(prompt, [*encoded.input_ids, end], [*labels, end])
