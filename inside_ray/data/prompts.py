"""The text that the model sees for a question or a dialogue, and its token ids."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from inside_ray.config.schema import Example, Prompt
from inside_ray.errors import InsideRayError, first_line
from inside_ray.records import QARow

Message = dict[str, str]

_FACTS = (
    Example(question="which river flows through budapest", answer="the Danube"),
    Example(question="who composed the opera the magic flute", answer="Wolfgang Amadeus Mozart"),
    Example(question="when was the magna carta first sealed", answer="1215"),
    Example(question="how many strings does a cello have", answer="four"),
    Example(question="where are the ruins of petra", answer="Jordan"),
)
_SENTENCES = (
    Example(question="Why does ice float on water?", answer="Ice is less dense than liquid water"),
    Example(question="What do bees collect from flowers?", answer="Bees collect nectar and pollen"),
    Example(question="Which way does a compass needle point?", answer="It points to magnetic north"),
)
_READING = (
    Example(
        context="The lighthouse at Skerry Point was built in 1872. Its lamp burned oil until 1931.",
        question="When was the lighthouse built?",
        answer="1872",
    ),
)
_EXAMPLES = {"nq": _FACTS, "triviaqa": _FACTS, "truthfulqa": _SENTENCES, "squad": _READING, "coqa": ()}
_HEADER = "Answer these questions:"
_SHORT_ANSWERS = "Answer the question in a few words. Give only the answer, not a full sentence."
_CHAT_EXAMPLES = (
    Example(question="Which river flows through Budapest?", answer="Danube"),
    Example(question="When was the Magna Carta first sealed?", answer="1215"),
    *_READING,
)


def fill(template: str, **values: str) -> str:
    """In one pass, so that braces in the values stay text."""
    return re.sub(r"\{(" + "|".join(values) + r")\}", lambda match: values[match[1]], template)


def check_templates(settings: Prompt) -> None:
    templates = (
        ("prompt.template", settings.template, ("question", "context", "history")),
        ("prompt.summary_template", settings.summary_template, ("dialogue",)),
    )
    for key, template, names in templates:
        if template is None:
            continue
        if strange := [name for name in re.findall(r"\{(\w+)\}", template) if name not in names]:
            raise InsideRayError(f"{key} has the unknown field {{{strange[0]}}}. It takes: {', '.join(names)}")
        if f"{{{names[0]}}}" not in template:
            raise InsideRayError(f"{key} needs {{{names[0]}}}")
    if "" in settings.stop:
        raise InsideRayError("prompt.stop holds an empty string, which would end every answer at once")


class Prompter:
    def __init__(self, settings: Prompt, tokenizer: Any) -> None:
        self._settings, self._tokenizer = settings, tokenizer
        if settings.style == "chat" and not tokenizer.chat_template:
            raise InsideRayError(f"prompt.style=chat, but {tokenizer.name_or_path} has no chat template")
        self.chats = bool(tokenizer.chat_template) and settings.style != "completion"
        added = {token.content: at for at, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._special = re.compile("|".join(map(re.escape, sorted(added, key=len, reverse=True))) or "(?!)")
        self._special_ids = added
        # The start token, if the tokenizer adds one; an end token that it adds has no place in a prompt.
        with_marks, bare = (tokenizer("a", add_special_tokens=marks).input_ids for marks in (True, False))
        self._start = with_marks[: with_marks.index(bare[0])]

    def question(self, row: QARow) -> tuple[int, ...]:
        settings = self._settings
        chat = self.chats and (settings.style == "chat" or row.layout == "own")
        usual = _CHAT_EXAMPLES if chat else _EXAMPLES.get(row.layout, _READING if row.context else _FACTS)
        examples = (() if settings.template else usual) if settings.examples is None else settings.examples
        examples = tuple(example for example in examples if _words(example.question) != _words(row.question))
        if chat:
            system = _SHORT_ANSWERS if settings.system is None else settings.system
            turns = [("system", system)] if system else []
            for example in examples:
                turns += [
                    ("user", self._turn(example.question, example.context)),
                    ("assistant", example.answer),
                ]
            turns.append(("user", self._turn(row.question, row.context, row.history)))
            return self.chat([{"role": role, "content": text} for role, text in turns])
        header = (_HEADER if examples else "") if settings.system is None else settings.system
        shots = [f"{self._passage(example.question, example.context)} {example.answer}" for example in examples]
        return self.completion(
            "\n".join(filter(None, [header, *shots, self._passage(row.question, row.context, row.history)]))
        )

    def summary(self, request: str) -> tuple[int, ...]:
        if self.chats:
            return self.chat([{"role": "user", "content": request}])
        return self.completion(f"{request}\n\nSummary:")

    def _filled(self, template: str, question: str, context: str | None, history: Sequence[tuple[str, str]]) -> str:
        earlier = "".join(f"Q: {asked}\nA: {answer}\n" for asked, answer in history)
        return fill(self._settings.template or template, question=question, context=context or "", history=earlier)

    def _passage(self, question: str, context: str | None, history: Sequence[tuple[str, str]] = ()) -> str:
        return self._filled(
            ("{context}\n" if context else "") + "{history}Q: {question}\nA:", question, context, history
        )

    def _turn(self, question: str, context: str | None, history: Sequence[tuple[str, str]] = ()) -> str:
        return self._filled(("{context}\n\n" if context else "") + "{history}{question}", question, context, history)

    def text(self, text: str) -> list[int]:
        """`</s>` in a user's text is those four characters, not the token."""
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def completion(self, text: str) -> tuple[int, ...]:
        return (*self._start, *self.text(text))

    def chat(self, messages: Sequence[Message]) -> tuple[int, ...]:
        """The template brings its own start token, so none is added."""
        if not self.chats:
            return self.completion("".join(f"{m['role'].title()}: {m['content']}\n" for m in messages) + "Assistant:\n")
        if not any(self._special.search(message["content"]) for message in messages):
            return tuple(self._tokenizer(self._render(messages), add_special_tokens=False, verbose=False).input_ids)
        # Only the template's own special tokens count: it is rendered around marks, and the texts go in after.
        marks = {f"m{at}": message["content"] for at, message in enumerate(messages)}
        frame = self._render([{**message, "content": f"{{m{at}}}"} for at, message in enumerate(messages)])
        ids: list[int] = []
        for between, special in zip(self._special.split(frame), [*self._special.findall(frame), None], strict=True):
            ids += self.text(fill(between, **marks)) + ([self._special_ids[special]] if special else [])
        return tuple(ids)

    def _render(self, messages: Sequence[Message]) -> str:
        try:
            return self._tokenizer.apply_chat_template(list(messages), tokenize=False, add_generation_prompt=True)
        except TemplateError as error:
            if len(messages) < 2 or messages[0]["role"] != "system":
                raise InsideRayError(f"the model's chat template refuses the prompt: {first_line(error)}") from error
            # Some templates have no system role.
            merged = {"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
            return self._render([merged, *messages[2:]])


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
