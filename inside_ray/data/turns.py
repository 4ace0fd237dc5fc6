"""A row for each of the assistant's turns in a log."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from inside_ray.data.columns import ORIGINS, find_column, is_label, names_of, with_nested
from inside_ray.data.conversations import (
    Chat,
    Given,
    Turn,
    by_speaker,
    given_after,
    is_answer,
    turns_of,
    without_thought,
)
from inside_ray.data.labels import is_faulty, label_columns, labelled
from inside_ray.data.logs import CONVERSATION_IDS, Log, find_log
from inside_ray.data.messages import Message, parsed
from inside_ray.data.passages import Passage
from inside_ray.data.record import AnyRow, Reader, Record, as_json, cleaned
from inside_ray.data.summaries import source_fields
from inside_ray.records import TextRow
from inside_ray.text.claims import makes_no_claim
from inside_ray.text.sentences import trimmed_sentences

_CALL_IDS = ("request_id", "custom_id", "trace_id", "traceid")
# The names under which a log's parts stand among the record's columns.
_QUESTION, _ANSWER, _GIVEN = "the user's last message", "each assistant turn", "what the assistant was given"


class TurnReader:
    """Reads one file. `read` takes its other records, and gives a log's own columns their roles.

    A log of calls repeats an answer in every later request. It is one row, that of the call that wrote it,
    for which the file is read `again`.
    """

    def __init__(self, read: Reader, again: Callable[[], Iterable[Record]]) -> None:
        self._read = read
        self._again = again
        self._seen: set[bytes] = set()  # of the answers that only requests hold
        self._last_turn: dict[str, int] = {}
        self._taken: set[tuple[str, int]] = set()
        self._after: dict[str, Given] = {}  # by the id of a response that a later call may go on from

    def __call__(self, record: Record) -> Iterator[AnyRow]:
        log = None if record.has("review_version") else find_log(record)
        if log is None or log.response_column == "summary":
            yield from self._read(record)
            return
        messages = self._with_previous(log)
        turns = list(turns_of(messages))
        earlier = len(turns) if log.response is None else len(turns) - len(_answers(log.response))
        if not turns and log.response is None:
            turns = [Turn(given_after(messages), "")]
        elif log.response is None and Chat.of(messages, answered=True).answer is None:
            record.readout.warn("unanswered", f"{record.where} ends without an answer")
        row, passages = self._own_columns(record, log, turns[-1].text if turns else "")
        name = row.id or str(record.readout.conversations)
        record.readout.conversations += 1
        labels = _labels(record, turns, is_call=log.response is not None)
        numbers = self._unrepeated(record, log, turns, earlier)
        if not numbers:
            record.readout.warn("calls", f"{record.where} only calls a tool, and has no answer to check")
        for at in numbers:
            given = turns[at].given
            own = row if at == len(turns) - 1 else TextRow(extra=row.extra, split=row.split, source="")
            own = replace(
                own,
                id=name,
                text=turns[at].text,
                question=given.question and cleaned(given.question),
                turn=at + 1 if log.response is None else self._number(name, at + 1),
                unreadable=given.unreadable,
                **_fields([*passages, *given.passages]),
            )
            yield own if (faulty := labels.get(at)) is None else labelled(own, record, faulty)

    def _with_previous(self, log: Log) -> list[Message]:
        """The Responses API keeps the earlier turns on its server."""
        messages = log.messages
        if log.previous_id:
            given = self._after.get(log.previous_id)
            missing = "earlier turns in a response that is not above it in the file"
            unreadable = missing if given is None else given.unreadable and "an unreadable part in an earlier response"
            asked = [Message("user", given.question)] if given and given.question else []
            messages = [
                *asked,
                Message("tool", passages=given.passages if given else (), unreadable=unreadable),
                *messages,
            ]
        if log.response_id:
            self._after[log.response_id] = given_after(messages)
        return messages

    def _own_columns(self, record: Record, log: Log, answer: str) -> tuple[TextRow, list[Passage]]:
        """A row with all that the record's other columns say, and the passages of its source column."""
        labels = [label.column for label in label_columns(record)]
        logged = (log.column, log.response_column, log.system_column)
        record.readout.use({"chat log": log.column, "response": log.response_column, "system": log.system_column})
        values = {key: value for key, value in record.values.items() if key not in (*logged, *labels)}
        for ours in sorted(values.keys() & {"question", "turn"}):
            values[f"input_{ours}"] = values.pop(ours)
        if isinstance(request := parsed(record.get(log.column)), dict):  # its model and settings are carried
            values[log.column] = as_json({key: value for key, value in request.items() if _is_setting(value)})
        record = replace(record, values=values)
        source = find_column(record, "source", taken=logged)
        if not source or (source in ORIGINS and "source" not in record.named and is_label(record, source)):
            record = record.with_column("source", _GIVEN, [])  # such a column says where the chat took place
        if name := next(filter(record.get, (*names_of("id"), *CONVERSATION_IDS, *_CALL_IDS)), None):
            record = record.with_role("id", record.named.get("id", name))
        record = record.with_column("question", _QUESTION, None).with_column("text", _ANSWER, answer)
        (row,) = self._read(record)
        assert isinstance(row, TextRow)
        extra = tuple(pair for pair in row.extra if pair[0] != _QUESTION)
        passages = [passage for passage in record.passages(record.named.get("source", source)) if passage]
        return replace(row, extra=extra), passages

    def _unrepeated(self, record: Record, log: Log, turns: list[Turn], earlier: int) -> list[int]:
        if log.response is None:
            return list(range(len(turns)))
        keys = [_key(record, turn.text) for turn in turns[:earlier]]
        new = [at for at, key in enumerate(keys) if key not in self._seen and key not in self._responses]
        self._seen.update(keys)
        return [*new, *range(earlier, len(turns))]

    @cached_property
    def _responses(self) -> set[bytes]:
        logs = ((record, find_log(record)) for record in map(with_nested, self._again()))
        return {_key(record, text) for record, log in logs if log for text in _answers(log.response or ())}

    def _number(self, conversation: str, turn: int) -> int:
        """A request may hold only some of the earlier turns, or none."""
        last = self._last_turn.get(conversation, 0)
        turn = last + 1 if (conversation, turn) in self._taken else turn
        self._last_turn[conversation] = max(last, turn)
        self._taken.add((conversation, turn))
        return turn


def _fields(passages: list[Passage]) -> dict[str, Any]:
    return {"given_passages": (), "origins": (), "nothing_retrieved": False} | source_fields(passages)


def _is_setting(value: Any) -> bool:
    return isinstance(value, bool | int | float) or (isinstance(value, str) and len(value) < 100)


def _answers(messages: Iterable[Message]) -> list[str]:
    return [without_thought(message.text) for message in by_speaker(messages) if is_answer(message)]


def _key(record: Record, answer: str) -> bytes:
    """An answer within its conversation. Where calls name none, within the file."""
    own = record.text(record.named.get("id", "id"))
    is_of_call = any(map(record.has, _CALL_IDS)) or own.startswith(("chatcmpl", "resp_", "msg_"))
    conversation = next(filter(None, map(record.text, CONVERSATION_IDS)), "" if is_of_call else own)
    return hashlib.blake2b(repr((conversation, answer.strip())).encode(), digest_size=12).digest()


def _labels(record: Record, turns: list[Turn], *, is_call: bool) -> dict[int, bool | None]:
    """By turn. A list has a label for each. A lone one is for a call's response, or a chat's only claim."""
    for label in label_columns(record):
        record.readout.use({label.role: label.column})
        value = parsed(record.get(label.column))
        if isinstance(value, list):
            if len(value) != len(turns):
                raise record.error(f"{label.column} has {len(value)} labels for {len(turns)} assistant turns")
            return {at: is_faulty(record, label, item) for at, item in enumerate(value)}
        if (faulty := is_faulty(record, label, value)) is None:
            continue
        claiming = [] if is_call else [at for at, turn in enumerate(turns) if _claims(turn.text)]
        if len(claiming) < 2:
            return {claiming[0] if claiming else len(turns) - 1: faulty}
        problem = f"{record.where} has one label for {len(claiming)} answers, which is not used"
        record.readout.warn("turn labels", f"{problem}. Give {label.column} a list, with one for each assistant turn")
    return {}


def _claims(text: str) -> bool:
    sentences = (text[start:end] for start, end in trimmed_sentences(text))
    return any(not sentence.endswith("?") and not makes_no_claim(sentence) for sentence in sentences)
