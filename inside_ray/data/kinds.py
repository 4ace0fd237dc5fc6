"""The kind of a question that comes as plain text, from its form."""

import re
from dataclasses import replace
from string import ascii_uppercase

from inside_ray.records import QARow

_CHOICE = re.compile(r"\s*\(?([A-Za-z])[.)]\s+(\S.*)")
_RESULT = re.compile(r"\\boxed\{[^{}]{0,200}[\d\\]|(?:^|\n)#### *[-+$]*\d[\d,./]*%?\Z")


def with_kind(row: QARow) -> QARow:
    """Lettered lines at a question's end are choices. A result in a box or after #### was worked out."""
    if row.history or row.system:  # a conversation is no exam
        return row
    row = with_choices(row, _choices_in(row.question))
    if row.kind != "short":
        return row
    has_result = any(_RESULT.search(text) for text in (row.answer or "", *row.references))
    are_values = all(re.search(r"[\d\\]", reference) for reference in row.references)
    return replace(row, kind="worked") if has_result and are_values else row


def with_choices(row: QARow, choices: list[str]) -> QARow:
    """Each right choice is a reference by its letter, its text and both. With none right, it stays short."""
    forms = [(letter, text, f"{letter}. {text}") for letter, text in zip(ascii_uppercase, choices, strict=False)]
    named = {reference.strip("().").upper() for reference in row.references}
    right = [names for names in forms if names[2] in row.references]
    right = right or [names for names in forms if names[0] in named]
    right = right or [names for names in forms if names[1].strip("().").upper() in named]
    if not choices or (row.references and not right):
        return row
    references = tuple(name for names in right for name in names)
    return replace(row, kind="choice", choices=tuple(choices), references=references)


def _choices_in(question: str) -> list[str]:
    lines = [line for line in question.removesuffix("Answer:").splitlines() if line.strip()]
    letters = ""
    choices: list[str] = []
    while len(lines) > 1 and not letters.startswith("A") and (match := _CHOICE.fullmatch(lines[-1])):
        letters = match[1].upper() + letters
        choices.insert(0, match[2].strip())
        lines.pop()
    fewest = 2 if "?" in "".join(lines) else 3
    return choices if len(choices) >= fewest and ascii_uppercase.startswith(letters) else []
