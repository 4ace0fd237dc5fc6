"""Questions in a user's own file."""

from collections.abc import Iterator
from dataclasses import replace

from inside_ray.data import long_answers
from inside_ray.data.columns import find_column, find_columns, names_of, other_columns, refuse_objects, setting
from inside_ray.data.conversations import Chat
from inside_ray.data.kinds import with_kind
from inside_ray.data.labels import with_label
from inside_ray.data.logs import TRACED_REQUEST, TRACED_RESPONSE, find_log
from inside_ray.data.passages import titled
from inside_ray.data.record import Record, joined
from inside_ray.data.replies import with_reply
from inside_ray.records import QARow


def own_question(record: Record, *, answered: bool) -> Iterator[QARow]:
    """Where the file is `answered`, its `answer` column is the text to check, not the reference."""
    record, chat = _with_chat(record, answered)
    lists = long_answers.list_columns(record) if answered else {}
    roles = ["question", "answer"] if answered else ["question"]
    # Samples need no question to be compared, and sentences make an answer.
    spared = {"question": "samples" in lists, "answer": "sentences" in lists}
    required = [role for role in roles if not spared[role]]
    optional = [*filter(spared.get, roles), "id", "references", "context", *(["correct"] if answered else [])]
    columns = find_columns(record, *required, optional=optional) | lists
    if columns.get("answer") == "answer" and "answer" not in record.named:
        for other in (key for key in names_of("answer") if record.has(key) and key not in columns.values()):
            problem = f"answer is the text to check, and {other} is only carried"
            advice = f"To check {other} instead, say {setting('answer', other)}"
            record.readout.warn(f"answer {other}", f"{problem}. {advice}", once=True)
    record = with_reply(record, columns.get("answer"))
    references = _squad_answers(record, columns["references"])
    refuse_objects(record, columns, "question", "answer", *(["references"] if references is None else []))
    passages = record.passages(columns["context"])
    row = QARow(
        id=record.clean(columns["id"]),
        question=record.clean(columns["question"]),
        references=record.texts(columns["references"]) if references is None else references,
        context=joined(map(titled, passages)) or None,
        nothing_retrieved=not passages,
        history=chat.history if chat else (),
        system=chat.system if chat else None,
        unreadable=chat.unreadable if chat else None,
        answer=record.clean(columns["answer"]) if answered else None,
        correct=record.flag(label) if (label := columns.get("correct")) else None,
        extra=other_columns(record, columns.values()),
    )
    row = with_kind(with_label(row, record) if answered else row)
    yield long_answers.with_lists(row, record, columns) if lists else row


def _with_chat(record: Record, answered: bool) -> tuple[Record, Chat | None]:
    """Where the question is a log, its turns become the columns that the file lacks."""
    if not (log := find_log(record, answered=answered)):
        return record, None
    role = "answer" if answered else "references"
    has_column = bool(find_column(record, role))
    messages = log.messages if answered or log.response_column == TRACED_RESPONSE else log.request
    chat = Chat.of(messages, answered=answered)
    record.readout.use({"history": log.column, "system": log.system_column})
    takes_results = chat.tool_results and not find_column(record, "context")
    own = {key: value for key, value in record.values.items() if key not in (TRACED_REQUEST, TRACED_RESPONSE)}
    record = replace(record, values=own).with_column("question", "last_user_turn", chat.question)
    if not has_column:
        record = record.with_column(role, "last_assistant_turn", chat.answer if answered else [chat.answer])
    if takes_results:
        record = record.with_column("context", "tool_results", chat.tool_results)
    return record, chat


def _squad_answers(record: Record, key: str | None) -> tuple[str, ...] | None:
    """As SQuAD and many sets have them: an object with a list `text`, or objects with a `text`."""
    value = record.get(key) if record.lists is False else record.parsed(key)
    if isinstance(value, dict) and (isinstance(value.get("text"), list) or {"text", "answer_start"} <= value.keys()):
        texts = value["text"]
    elif isinstance(value, list) and value and all(isinstance(item, dict) and "text" in item for item in value):
        texts = [item["text"] for item in value]
    else:
        return None
    return tuple(dict.fromkeys(record.with_values({str(key): texts}).texts(key)))
