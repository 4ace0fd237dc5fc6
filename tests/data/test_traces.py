"""The exports of OpenTelemetry and Langfuse. MLflow's is made by MLflow itself, in test_scorers.py."""

import json

import pandas as pd
import pytest

from tests.data.test_turns import ANSWER, ASKED, FOUND, REQUEST, RULES, assistant, user
from tests.reading import SCORE, TAG, refusal, rows, said

INPUT = [
    {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "arguments": {"q": "cash"}}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": FOUND}]},
]
OUTPUT = [
    {"role": "assistant", "parts": [{"type": "reasoning", "content": "Cash?"}, {"type": "text", "content": ANSWER}]}
]
ATTRIBUTES = {
    "gen_ai.system_instructions": [{"type": "text", "content": RULES}],
    "gen_ai.input.messages": INPUT,
    "gen_ai.output.messages": OUTPUT,
}
AS_TEXTS = {name: json.dumps(value) for name, value in ATTRIBUTES.items()}
AGENT = AS_TEXTS | {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps(INPUT[:1])}
EVENTS = {
    "gen_ai.system.message": {"content": RULES},
    "gen_ai.user.message": {"content": ASKED},
    "gen_ai.assistant.message": {"tool_calls": [{"id": "1"}]},
    "gen_ai.tool.message": {"id": "1", "content": FOUND},
    "gen_ai.choice": {"finish_reason": "stop", "message": {"content": ANSWER}},
}


def otlp(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {"arrayValue": {"values": list(map(otlp, value))}} if isinstance(value, list) else {"stringValue": value}


def pairs(fields):
    return [{"key": key, "value": otlp(value)} for key, value in fields.items()]


def spans(*attributes):
    listed = [{"traceId": "c", "spanId": str(at), "attributes": pairs(own)} for at, own in enumerate(attributes)]
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": listed}]}]}


def observation(name, kind, given, made, parent="root"):
    return {"id": name, "traceId": "t", "parentObservationId": parent, "type": kind, "input": given, "output": made}


GENERATION = observation("g", "GENERATION", json.dumps({"messages": REQUEST}), json.dumps(assistant(ANSWER)))
STEPS = [
    observation("rewrite", "GENERATION", [user("Rewrite it. It is paid in cash.")], assistant("cash refunds")),
    observation("write", "GENERATION", REQUEST, assistant(ANSWER)),
    observation("judge", "GENERATION", [user(f"The answer is this. {ANSWER}")], assistant("good")),
]
TRACE = {"id": "t", "sessionId": "c", "input": {"args": [ASKED], "kwargs": {}}, "output": ANSWER, "tags": ["prod"]}
RECORDS = [{"traceId": "c", "spanId": "1", "eventName": name, "body": otlp(body)} for name, body in EVENTS.items()]
NUMBERED = {f"gen_ai.prompt.{at}.{key}": said[key] for at, said in enumerate(REQUEST) for key in ("role", "content")}
EXPORTS = {
    "spans": [
        {"context": {"trace_id": "c"}, "attributes": {"http.method": "GET"}},
        {"context": {"trace_id": "c"}, "attributes": AS_TEXTS},
    ],
    "columns": [AS_TEXTS | {"gen_ai.conversation.id": "c"}],
    "a span's event": [{"trace_id": "c", "attributes": {}, "events": [{"name": "details", "attributes": ATTRIBUTES}]}],
    "numbered": [{"id": "c", "span_id": "1", "attributes": NUMBERED | {"gen_ai.prompt.2.tool_calls.0.name": "search"}}],
    "otlp": [spans(AGENT, {"db.system": "x"}, AS_TEXTS)],
    "otlp's objects": [spans(ATTRIBUTES)],
    "otlp's events": [{"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]} for record in RECORDS],
    "langfuse's observations": [observation("s", "SPAN", ASKED, ANSWER), GENERATION | {"sessionId": "c"}],
    "langfuse's trace": [TRACE | {"observations": STEPS}],
    "langfuse's download": [{"trace": TRACE, "observations": STEPS}],
}
EXPORTS["numbered"][0]["attributes"]["gen_ai.completion.0.content"] = ANSWER


@pytest.mark.parametrize("suffix", ["jsonl", "json"])
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_row(saved, name, suffix):
    path = saved(f"a.{suffix}", *EXPORTS[name])
    (row,) = rows(path, reading=TAG)
    assert (row.id, row.turn, row.passages, row.question, row.text) == ("c", 1, (RULES, FOUND), ASKED, ANSWER)
    assert [(row.question, row.answer) for row in rows(path, reading=SCORE)] == [(ASKED, ANSWER)]


def test_langfuses_table_is_read_and_says_what_it_skips(tmp_path):
    pd.DataFrame(EXPORTS["langfuse's observations"]).to_csv(path := tmp_path / "a.csv", index=False)
    assert [(row.passages, row.text) for row in rows(path, reading=TAG)] == [((RULES, FOUND), ANSWER)]
    assert "is no call of a model" in said(path, reading=TAG)


@pytest.mark.parametrize(
    "record",
    [
        {"attributes": AS_TEXTS | {"gen_ai.input.messages": AS_TEXTS["gen_ai.input.messages"][:-30]}},
        {"attributes": AS_TEXTS | {"gen_ai.output.messages": AS_TEXTS["gen_ai.output.messages"][:-30]}},
        {"attributes": {"gen_ai.output.messages": OUTPUT}},
        TRACE | {"observations": ["an-id"]},
    ],
)
def test_a_call_that_was_not_logged_whole_is_unscored(saved, record):
    (row,) = rows(saved("a.jsonl", record), reading=TAG)
    assert row.unreadable


def test_a_damaged_export_is_refused_by_its_line(saved):
    path = saved("a.jsonl", spans(AS_TEXTS), {"resourceSpans": [{"scopeSpans": [3]}]})
    assert "line 2" in refusal(path, reading=TAG)
