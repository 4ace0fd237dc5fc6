"""Finds the columns of a user's own file by their common names."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from inside_ray.config.schema import Columns
from inside_ray.data.readout import listed
from inside_ray.data.record import Record, as_json, column_key
from inside_ray.errors import InsideRayError

Named = Mapping[str, str]  # by role, the keys of the columns that are settled already
Found = dict[str, str | None]  # by role

# A role's own name wins. Then each group counts only where the file has no name of an earlier one.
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
    "dialogue": [
        (
            *("dialog", "conversation", "transcript", "source", "document", "article"),
            *("context", "contexts", "retrieved_contexts", "passage", "passages"),
        ),
        ("retrieval_context", "knowledge"),
    ],
    "summary": [("answer", "response", "output", "text"), ("actual_output", "chatgpt_response", "right_summary")],
    "reference_summary": [("gold_summary", "reference", "references"), ("expected_output",)],
}
_LAYOUT_COLUMNS = ("spans", "tags", "tagged", "missing", "split", "best_answer", "generated_summary")
_NO_TEXT = ("id", "split", "spans", "tags", "labels", "missing", "row_label")  # never what a hint proposes
_MOST_LEVELS = 5


def named_columns(columns: Columns) -> dict[str, str]:
    return {role: column_key(name) for role, name in columns if name}


def names_of(*roles: str) -> list[str]:
    return [name for role in roles for group in [(role,), *_OTHER_NAMES[role]] for name in group]


def header_names(columns: Columns) -> frozenset[str]:
    named = named_columns(columns).values()
    return frozenset([*named, *(key.partition(".")[0] for key in named), *names_of(*_OTHER_NAMES), *_LAYOUT_COLUMNS])


def holds_text(values: Mapping[str, Any], columns: Columns) -> bool:
    """Whether an object is, by its names, a row or the columns of a table."""
    named = (key.partition(".")[0] for role, key in named_columns(columns).items() if role != "id")
    return not {*names_of("question"), "dialogue", "answer", "response", *named}.isdisjoint(map(column_key, values))


def with_nested(record: Record, named: Named) -> Record:
    """Each field that a name such as `inputs.query` or `choices.0.text` reaches becomes a column of that name."""
    found = {}
    for key in named.values():
        top = next((key[:at] for at, mark in enumerate(key) if mark == "." and record.has(key[:at])), None)
        if record.has(key) or top is None:
            continue
        value = record.spelt(top)
        for step in key.removeprefix(f"{top}.").split("."):
            if value is None or value == "":  # a gap in the outer field is a gap in the inner one
                break
            if step not in (fields := _fields(value)):
                raise record.error(f"it has no field {key} (found: {listed(_paths(record, [top]))})")
            value = fields[step]
        found[key] = value
    return record.with_values(found) if found else record


def _fields(value: Any) -> dict[str, Any]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return {column_key(str(name)): inner for name, inner in pairs}


def _paths(record: Record, keys: Iterable[str]) -> Iterator[str]:
    """The names of those columns that hold text, and of the texts inside those that hold objects."""

    def walk(path: str, value: Any, level: int) -> Iterator[str]:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {"0": value[0]}
        if not isinstance(value, dict):
            yield path
        elif level < _MOST_LEVELS:
            for name, inner in _fields(value).items():
                if name and "." not in name:
                    yield from walk(f"{path}.{name}", inner, level + 1)

    for key in keys:
        yield from walk(key, record.spelt(key), 0)


def find_columns(record: Record, named: Named, *required: str, optional: Iterable[str]) -> Found:
    """A column that an earlier role took is not offered to a later one."""
    found: Found = {}
    for role in (*required, *optional):
        found[role] = find_column(record, role, named, taken=found.values())
    if missing := [role for role in required if not found[role]]:
        raise _missing(record, missing, [*found.values(), *named.values(), *names_of("question", "answer")])
    record.readout.use(found)
    return found


def find_column(record: Record, role: str, named: Named, *, taken: Iterable[str | None] = ()) -> str | None:
    if key := named.get(role):
        if not record.has(key):
            raise InsideRayError(f"{record.where} has no column {key!r} (found: {listed(record.values)})")
        return key
    taken = {*taken, *named.values()}
    if record.has("context", "retrieval_context") and record.values["context"] in (None, "", [], "[]"):
        taken.add("context")  # deepeval writes both, and fills either
    for group in [(role,), *_OTHER_NAMES[role]]:
        found = [name for name in group if name in record.values and name not in taken]
        if len(found) > 1:
            raise InsideRayError(
                f"{record.where}: {' or '.join(found)} could be the {role} column. "
                f"Choose with {' or '.join(setting(role, name) for name in found)}"
            )
        if found:
            return found[0]
    return None


def setting(role: str, key: str) -> str:
    """As it is typed in a shell."""
    return shlex.quote(f"data.columns.{role}={key}")


def _missing(record: Record, roles: Sequence[str], taken: Sequence[str | None]) -> InsideRayError:
    """Its hint proposes only columns that no role has, and that hold text."""
    free = _paths(record, (key for key in record.values if key not in taken and key not in _NO_TEXT))
    texts = [key for key in free if key not in taken and not isinstance(record.values.get(key), list | bytes)]
    if len(texts) < len(roles):
        advice = "Add one" if len(roles) == 1 else "Add them"
    else:
        advice = f"Name {'it' if len(roles) == 1 else 'them'} with {' '.join(map(setting, roles, texts))}"
    problem = f"{record.where} has no {' column and no '.join(roles)} column (found: {listed(record.values)})"
    return InsideRayError(". ".join(filter(None, [problem, advice, record.readout.other_reading])))


def refuse_objects(record: Record, found: Found, *roles: str) -> None:
    for role in roles:
        if isinstance(record.values.get(key := found.get(role) or ""), dict):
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


def holds_summaries(record: Record, named: Named) -> bool:
    """A `context` or `source` alone does not say so: the question may be in a column that we do not know."""
    if "dialogue" in named or "summary" in named:
        return True
    marks = ("dialogue", "dialog", "conversation", "transcript", "summary", "tagged", "spans", "right_summary")
    return any(map(record.has, marks)) and not find_column(record, "question", named)
