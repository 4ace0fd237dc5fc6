"""Finds the columns of a user's own file by their common names."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from inside_ray.config.schema import Columns
from inside_ray.data.readout import listed
from inside_ray.data.record import Record, as_json, column_key
from inside_ray.errors import InsideRayError

Roles = dict[str, str | None]  # the column that has each role

# What the settings and a run's manifest call these two roles.
_SETTING_NAMES = {"source": "dialogue", "text": "summary"}
# The name of a role's setting wins. Then each group counts only where the file has no earlier name.
_OTHER_NAMES: dict[str, list[tuple[str, ...]]] = {
    "id": [("uid",), ("qid",), ("question_id",)],
    "question": [
        ("questions", "query", "prompt", "input"),
        ("user_input", "user_query", "dialogue_history"),
        ("messages",),
    ],
    "references": [
        (
            *("reference", "answers", "reference_answer", "gold_answer", "golden_answer"),
            *("correct_answer", "expected_answer", "ground_truth", "target"),
        ),
        ("ground_truths", "expected_output", "right_answer", "right_response"),
        ("answer",),
    ],
    "answer": [
        ("response", "output", "prediction", "completion", "generated_answer", "model_answer"),
        ("actual_output", "chatgpt_response"),
    ],
    "correct": [("is_correct", "right")],
    "samples": [("sampled_responses", "sampled_answers")],
    "sentences": [],
    "sentence_labels": [],
    "context": [("contexts", "retrieved_contexts", "passage", "passages", "story"), ("retrieval_context", "knowledge")],
    "source": [
        (
            *("dialog", "conversation", "transcript", "source", "document", "article"),
            *("context", "contexts", "retrieved_contexts", "passage", "passages"),
        ),
        ("retrieval_context", "knowledge"),
        ("retrieved_context", "documents", "doc"),
    ],
    "text": [
        ("answer", "response", "output", "text"),
        ("actual_output", "chatgpt_response", "right_summary"),
        ("claim",),
    ],
    "reference_summary": [("gold_summary", "reference", "references"), ("expected_output",)],
}
_LAYOUT_COLUMNS = ("spans", "tags", "tagged", "missing", "split", "best_answer", "generated_summary")
# Never what a hint proposes.
_NO_TEXT: tuple[str, ...] = ("id", "split", "spans", "tags", "labels", "label", "correct", "missing", "row_label")
_NO_TEXT += ("faithful", "hallucinated")
_MOST_LEVELS = 5
ORIGINS = ("source", "document", "article", "documents", "doc")  # often only a text's address
_ADDRESS = re.compile(
    r"[a-z][a-z0-9]+://\S+|www\.\S+|[^\n]+\.(pdf|docx?|pptx?|xlsx?|html?|md|txt|csv|json)([#:]\S+)?", re.IGNORECASE
)
_LABEL = re.compile(r"[!-~]+( [!-~]+){0,2}(?<![.!?])")  # up to three words that are no sentence
_LONGEST_ADDRESS = 2000


def setting_name(role: str) -> str:
    return _SETTING_NAMES.get(role, role)


def setting(role: str, key: str) -> str:
    """As it is typed in a shell."""
    return shlex.quote(f"data.columns.{setting_name(role)}={key}")


def named_columns(columns: Columns) -> dict[str, str]:
    """By role, the columns that the user has named."""
    roles = {name: role for role, name in _SETTING_NAMES.items()}
    return {roles.get(name, name): column_key(column) for name, column in columns if column}


def names_of(*roles: str) -> list[str]:
    return [name for role in roles for group in _ranked_names(role) for name in group]


def _ranked_names(role: str) -> list[tuple[str, ...]]:
    return [(setting_name(role),), *_OTHER_NAMES[role]]


def header_names(columns: Columns) -> frozenset[str]:
    named = named_columns(columns).values()
    return frozenset([*named, *(key.partition(".")[0] for key in named), *names_of(*_OTHER_NAMES), *_LAYOUT_COLUMNS])


def holds_text(names: Iterable[str], columns: Columns) -> bool:
    """Whether an object is, by its names, a row or the columns of a table."""
    named = (key.partition(".")[0] for role, key in named_columns(columns).items() if role != "id")
    return not {*names_of("question"), "dialogue", "answer", "response", *named}.isdisjoint(map(column_key, names))


def with_nested(record: Record) -> Record:
    """A field that is named as `inputs.query` or `choices.0.text` becomes a column of that name."""
    nested = {}
    for key in record.named.values():
        top = next((key[:at] for at, mark in enumerate(key) if mark == "." and record.has(key[:at])), None)
        if record.has(key) or top is None:
            continue
        value = record.parsed(top)
        for step in key.removeprefix(f"{top}.").split("."):
            if value is None or value == "":  # a gap in the outer field is a gap in the inner one
                break
            if step not in (fields := _fields(value)):
                raise record.error(f"it has no field {key} (found: {listed(_paths(record, [top]))})")
            value = fields[step]
        nested[key] = value
    return record.with_values(nested) if nested else record


def _fields(value: Any) -> dict[str, Any]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return {column_key(str(name)): inner for name, inner in pairs}


def _paths(record: Record, keys: Iterable[str]) -> Iterator[str]:
    """The names of those columns that hold text, and of the texts inside those that hold objects.

    None leads into a list of several objects, of which it would reach just one.
    """

    def walk(path: str, value: Any, level: int) -> Iterator[str]:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            if len(value) > 1:
                return
            value = {"0": value[0]}
        if not isinstance(value, dict):
            yield path
        elif level < _MOST_LEVELS:
            for name, inner in _fields(value).items():
                if name and "." not in name:
                    yield from walk(f"{path}.{name}", inner, level + 1)

    for key in keys:
        yield from walk(key, record.parsed(key), 0)


def find_columns(record: Record, *required: str, optional: Iterable[str]) -> Roles:
    """A column that an earlier role took is not offered to a later one."""
    columns: Roles = {}
    for role in (*required, *optional):
        columns[role] = find_column(record, role, taken=columns.values())
    if missing := [role for role in required if not columns[role]]:
        raise _missing(record, missing, [*columns.values(), *record.named.values(), *names_of("question", "answer")])
    for role in ("answer", "text"):
        if role not in record.named and (key := columns.get(role)):
            _check_same_column(record, role, key, columns)
    record.readout.use(columns)
    return columns


def _check_same_column(record: Record, role: str, key: str, columns: Roles) -> None:
    """A row that lacks its text must not have another column checked in its place."""
    readout = record.readout
    earlier = readout.roles.get(role, [])
    others = [name for name in names_of(role) if record.has(name) and name not in columns.values()]
    if key in readout.passed_over or any(name in earlier for name in others):
        rivals = list(dict.fromkeys([*earlier, key]))
        raise record.error(
            f"some rows have their {role} in `{rivals[0]}`, and others only have `{rivals[-1]}`. "
            "Give every row the same column, with null where it has no text"
        )
    readout.passed_over.update(others)


def find_column(record: Record, role: str, *, taken: Iterable[str | None] = ()) -> str | None:
    if key := record.named.get(role):
        if not record.has(key):
            raise InsideRayError(f"{record.where} has no column {key!r} (found: {listed(record.values)})")
        return key
    taken = {*taken, *record.named.values()}
    if record.has("context", "retrieval_context") and record.values["context"] in (None, "", [], "[]"):
        taken.add("context")  # deepeval writes both, and fills either
    origins = [name for name in ORIGINS if role == "source" and record.has(name) and name not in taken]
    # Those that only name a source, such as `faq.pdf`, yield to a column that holds one.
    labels = [name for name in origins if is_label(record, name)]
    if labels and any(record.has(name) and name not in (*labels, *taken) for name in names_of("source")):
        taken.update(labels)
    for group in _ranked_names(role):
        names = [name for name in group if record.has(name) and name not in taken]
        if names and names[0] in origins:  # it has no rank above a column of passages
            names += [name for name in names_of("context") if name not in (*names, *taken) and record.get(name)]
        if len(names) > 1:
            raise InsideRayError(
                f"{record.where}: {' or '.join(names)} could be the {role} column. "
                f"Choose with {' or '.join(setting(role, name) for name in names)}"
            )
        if names:
            return names[0]
    return None


def is_address(record: Record, key: str) -> bool:
    """Whether the column holds URLs or files' names."""
    texts = _short_texts(record, key)
    return bool(texts) and all(_ADDRESS.fullmatch(text) and text.count(" ") < 6 for text in texts or ())


def is_label(record: Record, key: str) -> bool:
    """Whether the column is too slight for a source: empty, an address, or a word like `web`."""
    texts = _short_texts(record, key)
    return texts is not None and (all(map(_LABEL.fullmatch, texts)) or is_address(record, key))


def _short_texts(record: Record, key: str) -> list[str] | None:
    value = record.parsed(key)
    items = [item for item in (value if isinstance(value, list) else [value]) if item is not None]
    if any(isinstance(item, dict | list) or len(str(item)) > _LONGEST_ADDRESS for item in items):
        return None
    return [text for item in items if (text := str(item).strip())]


def _missing(record: Record, roles: Sequence[str], taken: Sequence[str | None]) -> InsideRayError:
    """Its hint proposes only columns that no role has, and that hold text."""
    free = _paths(record, (key for key in record.values if key not in taken and key not in _NO_TEXT))
    texts = [key for key in free if key not in taken and not isinstance(record.get(key), list | bytes)]
    if len(texts) < len(roles):
        advice = "Add one" if len(roles) == 1 else "Add them"
    else:
        advice = f"Name {'it' if len(roles) == 1 else 'them'} with {' '.join(map(setting, roles, texts))}"
    problem = f"{record.where} has no {' column and no '.join(roles)} column (found: {listed(record.values)})"
    return InsideRayError(". ".join(filter(None, [problem, advice, record.readout.other_reading])))


def refuse_objects(record: Record, columns: Roles, *roles: str) -> None:
    for role in roles:
        if (key := columns.get(role)) and isinstance(record.get(key), dict):
            inner = next(_paths(record, [key]), None)
            advice = f". Name the field that holds it, such as {setting(role, inner)}" if inner else ""
            raise record.error(f"{key} should be text, but is an object{advice}")


def other_columns(record: Record, used: Iterable[str | None]) -> tuple[tuple[str, str], ...]:
    """As text; a list or object as JSON."""
    taken = set(used)
    texts = {
        key: as_json(value) if isinstance(value, dict | list | bytes) else value
        for key, value in record.values.items()
        if key not in taken
    }
    return tuple((record.as_text(key, "a column's name"), record.as_text(value, key)) for key, value in texts.items())


def holds_summaries(record: Record) -> bool:
    """A `context` or `source` alone does not say so: the question's column may be unknown to us."""
    if "source" in record.named or "text" in record.named:
        return True
    marks = ("dialogue", "dialog", "conversation", "transcript", "summary", "tagged", "spans", "right_summary")
    return (any(map(record.has, marks)) or record.has("doc", "claim")) and not find_column(record, "question")
