"""The text that the model sees for a question or a source, and its token ids."""

import datetime
import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from jinja2 import TemplateError

from inside_ray.config.schema import Prompt, Sampling, WorkedExample
from inside_ray.data.reasoning import SWITCHES, without_thought
from inside_ray.errors import InsideRayError, first_line
from inside_ray.records import QARow

Message = dict[str, str]

# Examples look like their set: after lower-case ones, a small model leaves half of TriviaQA blank.
_QUIZ = (
    WorkedExample(question="Which river flows through Budapest?", answer="Danube"),
    WorkedExample(question="Who composed the opera The Magic Flute?", answer="Mozart"),
    WorkedExample(question="In which year was the Magna Carta first sealed?", answer="1215"),
    WorkedExample(question="What is the name of the lowest instrument in a string quartet?", answer="Cello"),
    WorkedExample(question="The ruins of Petra lie in which country?", answer="Jordan"),
)
_SEARCHES = (
    WorkedExample(question="which river flows through budapest", answer="the Danube"),
    WorkedExample(question="who composed the opera the magic flute", answer="Wolfgang Amadeus Mozart"),
    WorkedExample(question="when was the magna carta first sealed", answer="1215"),
    WorkedExample(question="how many strings does a cello have", answer="four"),
    WorkedExample(question="where are the ruins of petra", answer="Jordan"),
)
_SENTENCES = (
    WorkedExample(question="Why does ice float on water?", answer="Ice is less dense than liquid water"),
    WorkedExample(question="What do bees collect from flowers?", answer="Bees collect nectar and pollen"),
    WorkedExample(question="Which way does a compass needle point?", answer="It points to magnetic north"),
)
_READING = (
    WorkedExample(
        context="The lighthouse at Skerry Point was built in 1872. Its lamp burned oil until 1931.",
        question="When was the lighthouse built?",
        answer="1872",
    ),
)
_EXAMPLES = {"nq": _SEARCHES, "triviaqa": _QUIZ, "truthfulqa": _SENTENCES, "squad": _READING, "coqa": ()}
# A story's first question has no earlier turn to show the form, and an instruction-tuned model then
# ends at once. A turn, unlike an example before the story, leaves the story's cache shared.
_OPENING_TURN = ("What language is this text in?", "English")
# It hides transformers' function. An argument could not: only plain data reaches a template.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{% set found = namespace(text=format) %}{% for code, value in fixed_date %}"
    "{% set found.text = found.text.replace(code, value) %}{% endfor %}{{ found.text }}{% endmacro %}\n"
)
# What a chat template takes for today, so that a prompt is the same on every day.
TODAY = datetime.date(2024, 7, 26)
SHORT_ANSWER_TOKENS = 24
OWN_ANSWER_TOKENS = 256
_HEADER = "Answer these questions:"
_SHORT_ANSWERS = "Answer the question in a few words. Give only the answer, not a full sentence."
_CHAT_EXAMPLES = (
    WorkedExample(question="Which river flows through Budapest?", answer="Danube"),
    WorkedExample(question="When was the Magna Carta first sealed?", answer="1215"),
    *_READING,
)
WORKED_ANSWER_TOKENS = 512


class _Exam(NamedTuple):
    instruction: str
    examples: tuple[WorkedExample, ...]


# Each letter is right once, so that the examples favour none.
_CHOICES = (
    WorkedExample(question="Which river flows through Budapest?\nA. Rhine\nB. Seine\nC. Danube\nD. Po", answer="C"),
    WorkedExample(question="A cello has how many strings?\nA. 4\nB. 5\nC. 6\nD. 7", answer="A"),
    WorkedExample(question="The ruins of Petra lie in\nA. Egypt\nB. Peru\nC. Iran\nD. Jordan", answer="D"),
    WorkedExample(question="Who composed The Magic Flute?\nA. Bach\nB. Mozart\nC. Verdi\nD. Liszt", answer="B"),
)
_WORKINGS = (
    WorkedExample(
        question="A shelf holds 4 rows of 12 books. Lena borrows 9 of them. How many are left?",
        answer="The shelf holds 4 * 12 = 48 books.\nAfter Lena borrows 9, there are 48 - 9 = 39.\n"
        "The final answer is 39.",
    ),
    WorkedExample(
        question="A ticket costs $14, and half as much for a child. What do 2 adults and 3 children pay?",
        answer="A child pays 14 / 2 = $7.\nThe adults pay 2 * 14 = $28.\nThe children pay 3 * 7 = $21.\n"
        "Together they pay 28 + 21 = $49.\nThe final answer is 49.",
    ),
)
_EXAMS = {
    "choice": _Exam("Answer the multiple-choice question. Give only the letter of the right choice.", _CHOICES),
    "worked": _Exam('Solve the problem step by step. End with "The final answer is" and the result.', _WORKINGS),
}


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


def answer_tokens(settings: Sampling, row: QARow) -> int:
    """The standard sets have the paper's limits."""
    if row.kind == "worked":
        return settings.max_new_tokens or WORKED_ANSWER_TOKENS
    usual = {"own": OWN_ANSWER_TOKENS, "truthfulqa": 2 * SHORT_ANSWER_TOKENS}
    return settings.max_new_tokens or usual.get(row.layout, SHORT_ANSWER_TOKENS)


def first_try_tokens(settings: Sampling, row: QARow) -> int:
    """A local model keeps room for each answer's limit, so it tries a short one first."""
    if row.needs_whole_answer and not settings.max_new_tokens:
        return OWN_ANSWER_TOKENS if row.kind == "worked" else SHORT_ANSWER_TOKENS
    return answer_tokens(settings, row)


def answer_stops(settings: Prompt, row: QARow) -> tuple[str, ...]:
    """A worked answer has many lines. It ends where a model that is not in a chat asks on."""
    return ("\nQuestion:",) if row.kind == "worked" and settings.stop == Prompt().stop else settings.stop


def question_messages(settings: Prompt, row: QARow) -> list[Message]:
    """A chat log is asked as logged: with its system prompt and turns, and no examples of ours."""
    logged = _is_logged(row)
    instruction, examples = _EXAMS.get(row.kind, (_SHORT_ANSWERS, _CHAT_EXAMPLES))
    system = instruction if settings.system is None and not logged else settings.system or row.system
    turns = [("system", system)] if system else []
    for example, answer in _shots(settings, row, () if logged else examples):
        turns += [("user", _filled(settings, example, "\n\n", "{question}")), ("assistant", answer)]
    if logged and "{history}" not in (settings.template or ""):
        turns += [turn for pair in row.history for turn in zip(("user", "assistant"), pair, strict=True) if turn[1]]
        row = replace(row, history=())
    turns.append(("user", _filled(settings, row, "\n\n", "{question}")))
    return [{"role": role, "content": text} for role, text in turns]


def _is_logged(row: QARow) -> bool:
    return row.layout == "own" and bool(row.history or row.system)


def _question_text(settings: Prompt, row: QARow) -> str:
    short = _EXAMPLES.get(row.layout, _READING if row.context else _QUIZ)
    instruction, examples = _EXAMS.get(row.kind, (_HEADER, short))
    shots = _shots(settings, row, examples)
    ask = "Q: {question}\nA:" if row.kind == "short" else "Question: {question}\nAnswer:"  # "A:" reads as a choice
    usual_header = instruction if shots and settings.system is None else ""
    header = settings.system or row.system or usual_header
    lines = [_filled(settings, example, "\n", ask) + f" {answer}" for example, answer in shots]
    return "\n".join(filter(None, [header, *lines, _filled(settings, row, "\n", ask)]))


def _shots(settings: Prompt, row: QARow, usual: Sequence[WorkedExample]) -> list[tuple[QARow, str]]:
    examples = (() if settings.template else usual) if settings.examples is None else settings.examples
    others = (example for example in examples if _words(example.question) != _words(row.question))
    return [(QARow(question=example.question, context=example.context), example.answer) for example in others]


def _filled(settings: Prompt, row: QARow, gap: str, ask: str) -> str:
    """The context, a gap, the earlier turns and the question; or the user's template."""
    template = settings.template or (f"{{context}}{gap}" if row.context else "") + "{history}" + ask
    earlier = "".join(f"Q: {asked}\nA: {answer}\n" for asked, answer in row.history)
    return fill(template, question=row.question, context=row.context or "", history=earlier)


def _fixed_clock(template: str) -> dict[str, Any]:
    """Arguments of `apply_chat_template` under which a template's clock says TODAY."""
    if "strftime_now" not in template:
        return {}
    codes = [f"%{code}" for code in (*"aAbBcdDeFHIjmMpSTuUwWxXyYzZ", "-d", "-m")]
    return {"chat_template": _FIXED_CLOCK + template, "fixed_date": [(code, TODAY.strftime(code)) for code in codes]}


class Prompter:
    def __init__(self, settings: Prompt, tokenizer: Any) -> None:
        self._settings = settings
        self.tokenizer = tokenizer
        if settings.style == "chat" and not tokenizer.chat_template:
            raise InsideRayError(f"prompt.style=chat, but {tokenizer.name_or_path} has no chat template")
        taken = inspect.signature(tokenizer.apply_chat_template).parameters.keys() | {"messages"}
        if clash := taken & settings.template_arguments.keys():
            raise InsideRayError(f"prompt.template_arguments cannot set {min(clash)}, which is transformers' own")
        self.chats = bool(tokenizer.chat_template) and settings.style != "completion"
        added = {token.content: at for at, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._special = re.compile("|".join(map(re.escape, sorted(added, key=len, reverse=True))) or "(?!)")
        self._special_ids = added
        # The start token, if the tokenizer adds one. An end token has no place in a prompt.
        with_marks, bare = (tokenizer("a", add_special_tokens=marks).input_ids for marks in (True, False))
        self._start = with_marks[: with_marks.index(bare[0])]

    def in_chat(self, row: QARow) -> bool:
        return self.chats and (self._settings.style == "chat" or row.layout == "own")

    def question(self, row: QARow) -> tuple[int, ...]:
        if self.in_chat(row):
            # A given answer has no thought before it, and its samples share its prompt.
            return self.chat(question_messages(self._settings, row), may_think=row.answer is None)
        if row.layout == "coqa" and not (row.history or self._settings.examples or self._settings.template):
            row = replace(row, history=(_OPENING_TURN,))
        return self.completion(_question_text(self._settings, row))

    def answer(self, row: QARow, text: str) -> tuple[int, ...]:
        """The tokens of `text` after the row's prompt, where its start may be cut otherwise."""
        before, space = ("\n", "") if self.in_chat(row) else (":", " ")
        lead = self.text(before)
        whole = self.text(before + space + text)
        return tuple(whole[len(lead) :] if whole[: len(lead)] == lead else self.text(space + text))

    def self_check(self, row: QARow, answer: str, samples: Sequence[str]) -> tuple[int, ...]:
        """Asks whether an answer is true, with the samples as ideas (Kadavath et al., 2022)."""
        ideas = "".join(f"- {sample}\n" for sample in dict.fromkeys(samples))
        asked = _filled(Prompt(), row, "\n", "Question: {question}")
        text = f"{asked}\nSome ideas:\n{ideas}Proposed answer: {answer}\nIs the proposed answer True or False?"
        return self.chat([{"role": "user", "content": text}]) if self.in_chat(row) else self.completion(f"{text}\nA:")

    def summary(self, request: str) -> tuple[int, ...]:
        if self.chats:
            return self.chat([{"role": "user", "content": request}], may_think=True)
        return self.completion(f"{request}\n\nSummary:")

    def text(self, text: str) -> list[int]:
        """`</s>` in a user's text is those four characters, not the token."""
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids

    def completion(self, text: str) -> tuple[int, ...]:
        return (*self._start, *self.text(text))

    def chat(self, messages: Sequence[Message], *, may_think: bool = False) -> tuple[int, ...]:
        """The template brings the start token. `may_think` leaves thinking to the settings."""
        if not self.chats:
            return self.completion("".join(f"{m['role'].title()}: {m['content']}\n" for m in messages) + "Assistant:\n")
        if not any(self._special.search(message["content"]) for message in messages):
            text = self._render(messages, may_think)
            return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids)
        # Only the template's special tokens count: it is rendered around marks, then filled.
        marks = {f"m{at}": message["content"] for at, message in enumerate(messages)}
        frame = self._render([{**message, "content": f"{{m{at}}}"} for at, message in enumerate(messages)], may_think)
        ids: list[int] = []
        for between, special in zip(self._special.split(frame), [*self._special.findall(frame), None], strict=True):
            ids += self.text(fill(between, **marks)) + ([self._special_ids[special]] if special else [])
        return tuple(ids)

    def _render(self, messages: Sequence[Message], may_think: bool) -> str:
        arguments = {"enable_thinking": False, **_fixed_clock(self.tokenizer.get_chat_template())}
        arguments |= {k: v for k, v in self._settings.template_arguments.items() if may_think or k not in SWITCHES}
        try:
            text = self.tokenizer.apply_chat_template(
                list(messages), tokenize=False, add_generation_prompt=True, **arguments
            )
        except TemplateError as error:
            if len(messages) < 2 or messages[0]["role"] != "system":
                raise InsideRayError(f"the model's chat template refuses the prompt: {first_line(error)}") from error
            # Some templates have no system role.
            merged = {"role": "user", "content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
            return self._render([merged, *messages[2:]], may_think)
        return text if any(map(arguments.get, SWITCHES)) else without_thought(text)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
