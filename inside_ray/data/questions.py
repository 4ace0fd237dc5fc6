"""Questions in a user's own file."""

from collections.abc import Iterator

from inside_ray.data import chats, long_answers
from inside_ray.data.columns import (
    Found,
    Named,
    find_column,
    find_columns,
    names_of,
    other_columns,
    refuse_objects,
    setting,
)
from inside_ray.data.record import Record, joined
from inside_ray.data.replies import with_reply
from inside_ray.records import QARow


def own_question(record: Record, named: Named, answered: bool) -> Iterator[QARow]:
    """Where the file is `answered`, its `answer` column is the text to check, not the reference."""
    record, named, chat = _with_chat(record, named, answered)
    optional = ("id", "references", "context", *(["correct"] if answered else []))
    lists = _list_columns(record, named) if answered else {}
    # Samples need no question to be compared, and sentences make an answer.
    spared = {"question": "samples" in lists, "answer": "sentences" in lists}
    roles = ("question", "answer") if answered else ("question",)
    required, optional = [role for role in roles if not spared[role]], (*filter(spared.get, roles), *optional)
    found = find_columns(record, named, *required, optional=optional) | lists
    if found.get("answer") == "answer" and "answer" not in named:
        for other in (key for key in names_of("answer") if record.has(key) and key not in found.values()):
            advice = f"To check {other} instead, say {setting('answer', other)}"
            record.readout.warn(
                f"answer {other}", f"answer is the text to check, and {other} is only carried. {advice}", once=True
            )
    record = with_reply(record, found.get("answer"))
    references = _squad_answers(record, found["references"])
    refuse_objects(record, found, "question", "answer", *(["references"] if references is None else []))
    passages = record.passages(found["context"])
    row = QARow(
        id=record.clean(found["id"]),
        question=record.clean(found["question"]),
        references=record.texts(found["references"]) if references is None else references,
        context=joined(passages) or None,
        nothing_retrieved=not passages,
        history=chat.history if chat else (),
        system=chat.system if chat else None,
        answer=record.clean(found["answer"]) if answered else None,
        correct=record.flag(label) if (label := found.get("correct")) else None,
        extra=other_columns(record, found.values()),
    )
    yield long_answers.with_lists(row, record, found) if lists else row


def _list_columns(record: Record, named: Named) -> Found:
    """A column of such a name that holds no lists is only carried, unless the user has named it."""
    found: Found = {}
    for role in long_answers.ROLES:
        if not (key := find_column(record, role, named)):
            continue
        if role in named or role in record.readout.roles or not long_answers.holds_other_things(record, key):
            found[role] = key
        else:
            record.readout.warn(f"no list {key}", f"{record.where}: {key} is no list, and is only carried")
    record.readout.use(found)
    return found


def _with_chat(record: Record, named: Named, answered: bool) -> tuple[Record, Named, chats.Chat | None]:
    """Where the question is a log, its parts become columns, and take the roles that no other column has."""
    log = find_column(record, "question", named)
    if not chats.may_be_log(record, log):
        return record, named, None
    role = "answer" if answered else "references"
    has_own = bool(find_column(record, role, named))
    if not (chat := chats.read_chat(record, log, answered=answered and not has_own)):
        return record, named, None
    record.readout.use({"history": log})
    parts: dict[str, tuple[str, object]] = {"question": (chats.QUESTION, chat.question)}
    if not has_own:
        parts[role] = chats.ANSWER, chat.answer if answered else [chat.answer]
    if chat.tool_results and not find_column(record, "context", named):
        parts["context"] = chats.TOOL_RESULTS, chat.tool_results
    return record.with_values(dict(parts.values())), {**named, **{role: key for role, (key, _) in parts.items()}}, chat


def _squad_answers(record: Record, key: str | None) -> tuple[str, ...] | None:
    """SQuAD's spellings, which many sets share: an object with a list `text`, or a list of objects with a `text`."""
    value = record.values.get(key or "") if record.lists is False else record.spelt(key)
    if isinstance(value, dict) and (isinstance(value.get("text"), list) or {"text", "answer_start"} <= value.keys()):
        texts = value["text"]
    elif isinstance(value, list) and value and all(isinstance(item, dict) and "text" in item for item in value):
        texts = [item["text"] for item in value]
    else:
        return None
    return tuple(dict.fromkeys(record.with_values({str(key): texts}).texts(key)))
