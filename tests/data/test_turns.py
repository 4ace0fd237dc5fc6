"""Every assistant turn is a row, and its source is what the assistant was given."""

import json

import pandas as pd
import pytest

from inside_ray.cli.main import main
from inside_ray.data import conversations
from inside_ray.data.conversations import given_for_reply
from inside_ray.records import Origin
from tests.reading import SCORE, TAG, refusal, rows, said
from tests.tiny import CASES

RULES, ASKED, FOUND, ANSWER = "We open at nine.", "How do refunds work?", "Refunds go to the card.", "To your card."
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def tool(content):
    return {"role": "tool", "content": content}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def dumped(name, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": fields}


CALL = assistant(None, tool_calls=[{"id": "1", "function": {"name": "search", "arguments": '{"q": "cash"}'}}])
REQUEST = [{"role": "system", "content": RULES}, user(ASKED), CALL, tool(FOUND)]
COMPLETION = {"id": "chatcmpl-1", "choices": [{"index": 0, "message": assistant(ANSWER)}]}
ITEMS = [
    {"type": "reasoning", "summary": [text("Cash, I think.", "summary_text")]},
    {"type": "function_call", "call_id": "1", "arguments": '{"q": "cash"}'},
    {"type": "function_call_output", "call_id": "1", "output": [text(FOUND, "input_text")]},
]
OUTPUT = [{"type": "message", **assistant([text(ANSWER, "output_text")])}]
BLOCKS = [
    user([text(ASKED)]),
    assistant([{"type": "thinking", "thinking": "Cash?"}, {"type": "tool_use", "input": {"q": "cash"}}]),
    user([{"type": "tool_result", "tool_use_id": "1", "content": FOUND}]),
]
LOGS = {
    "openai": {"messages": [*REQUEST, assistant(ANSWER)]},
    "openai, beside its answer": {"messages": REQUEST, "response": ANSWER},
    "openai's call": {"request": {"model": "m", "messages": REQUEST}, "response": COMPLETION},
    "responses": {"instructions": RULES, "input": [user(ASKED), *ITEMS], "output": OUTPUT, "text": {}, "prompt": None},
    "responses' call": {
        "request": {"model": "m", "instructions": RULES, "input": ASKED},
        "response": {"output": [{"type": "mcp_call", "arguments": "cash", "output": FOUND}, *OUTPUT]},
    },
    "anthropic": {"system": [text(RULES)], "messages": [*BLOCKS, assistant([text(ANSWER)])]},
    "anthropic's call": {
        "request": {"system": RULES, "messages": BLOCKS},
        "response": {"type": "message", **assistant([text("To your "), text("card.") | {"citations": [{}]}])},
    },
    "langchain's dumpd": {
        "messages": [
            dumped("SystemMessage", content=RULES, type="system"),
            dumped("HumanMessage", content=ASKED),
            dumped("AIMessage", content="", type="ai", tool_calls=[{"args": {"q": "cash"}}]),
            dumped("ToolMessage", content=FOUND, type="tool", artifact="Cash"),
            dumped("AIMessage", content=ANSWER, type="ai", tool_calls=[]),
        ]
    },
    "langchain's dicts, with no key": [
        {"type": "system", "data": {"content": RULES, "type": "system"}},
        {"type": "human", "data": {"content": ASKED}},
        {"type": "ai", "data": {"content": "", "additional_kwargs": {"function_call": {"arguments": "cash"}}}},
        {"type": "function", "data": {"content": FOUND}},
        {"type": "ai", "data": {"content": ANSWER}},
    ],
}


def turns(path):
    return [(row.id, row.turn, row.text) for row in rows(path, reading=TAG)]


def last_row(saved, *messages):
    return rows(saved("a.jsonl", {"messages": [*messages, assistant(ANSWER)]}), reading=TAG)[-1]


@pytest.mark.parametrize("name", LOGS)
def test_every_format_gives_the_same_row(saved, name):
    path = saved("a.jsonl", LOGS[name], LOGS[name])
    for row in rows(path, reading=TAG):
        assert (row.passages, row.question, row.text) == ((RULES, FOUND), ASKED, ANSWER)
    scored = [(row.system, row.question, row.context, row.answer) for row in rows(path, reading=SCORE)]
    assert scored == [(RULES, ASKED, FOUND, ANSWER)] * 2


@pytest.mark.parametrize("writer", ["csv", "parquet"])
def test_a_log_is_read_from_a_tables_cell(tmp_path, writer):
    getattr(pd.DataFrame([LOGS["openai"]]), f"to_{writer}")(path := tmp_path / f"a.{writer}")
    assert [(row.passages, row.text) for row in rows(path, reading=TAG)] == [((RULES, FOUND), ANSWER)]


def test_a_table_may_have_a_row_for_each_message(saved):
    lines = [
        "conversation_id,role,content,plan",
        "a,user,Hi,pro",
        "b,user,Hi,free",
        "a,assistant,A,pro",
        "b,bot,B,free",
    ]
    path = saved("a.csv", *lines)
    assert turns(path) == [("a", 1, "A"), ("b", 1, "B")]
    assert dict(rows(path, reading=TAG)[1].extra)["plan"] == "free"


def test_a_turn_rests_only_on_what_came_before_it_and_never_on_its_own_words(saved):
    log = [
        user(ASKED),
        CALL | {"content": "In cash."},
        tool(FOUND),
        assistant("In cash."),
        user("Sure?"),
        assistant("Yes"),
    ]
    found = rows(saved("a.jsonl", {"id": "c", "messages": log}), reading=TAG)
    assert [(row.id, row.turn, row.question, row.source) for row in found] == [
        ("c", 1, ASKED, ""),
        ("c", 2, ASKED, FOUND),
        ("c", 3, "Sure?", FOUND),
    ]
    assert found[0].nothing_retrieved


@pytest.mark.parametrize(
    ("message", "stated"),
    [
        ("Is it true that refunds take 90 days?", ""),
        ("Since refunds take 90 days, why is mine late?", ""),
        ("is it true refunds take 90 days", ""),
        ("why do refunds take 90 days.", ""),
        ("Refunds take 90 days, right", ""),
        ("Refunds take 90 days. Is that correct?", ""),
        ("Refunds take 90 days. Please confirm.", ""),
        ("Is this true? Refunds take 90 days.", ""),
        ("Refunds take 90 days, don't they", ""),
        ("Query: refunds in 90 days", ""),
        ("Please confirm that refunds take 90 days.", ""),
        ("Tell me why refunds take 90 days.", ""),
        ("I was wondering if refunds take 90 days.", ""),
        ("You said that refunds take 90 days.", ""),
        ("I heard that refunds take 90 days, can I wait?", ""),
        ('"""Do refunds take 90 days?"""', ""),
        ("退款需要90天吗", ""),
        ("¿Tarda 90 días el reembolso?", ""),
        ("Thanks!", ""),
        ("My order is 4417. Does it take 90 days?", "My order is 4417."),
        ("My order is 4417, where is it?", "My order is 4417."),
        ("When I opened the box, the lid was broken.", "When I opened the box, the lid was broken."),
        ("I bought a kettle, which is red.", "I bought a kettle, which is red."),
        ("Summarise this: The pool opens at six. Do not dive.", "The pool opens at six. Do not dive."),
        ("<context>Can I dive? No.</context> Does it take 90 days?", "Can I dive? No."),
    ],
)
def test_only_what_a_user_states_is_evidence(saved, message, stated):
    assert last_row(saved, user(message)).source == stated


@pytest.mark.parametrize(
    "prompt",
    [
        f"Context:\n{FOUND}\n\nQuestion: {ASKED}\nAnswer:",
        f"Question: {ASKED} \nContext: {FOUND} \nAnswer:",
        f"-------\n{FOUND}\n-------\nQuery: {ASKED}\nAnswer: ",
        f"<documents>{FOUND}</documents>\n{ASKED}",
    ],
)
def test_passages_inside_a_prompt_are_the_source_and_not_the_question(saved, prompt):
    row = last_row(saved, user(prompt))
    assert (row.source, row.question) == (FOUND, ASKED)


@pytest.mark.parametrize("result", [{"type": "file", "size": "3"}, [{"name": "Kettle"}], {"error": "no such order"}])
def test_a_tools_json_is_a_record(saved, result):
    for content in (result, json.dumps(result), [text(json.dumps(result))]):
        assert json.loads(last_row(saved, user(ASKED), CALL, tool(content)).source) == result


@pytest.mark.parametrize(
    "message",
    [
        tool(json.dumps({"query": "cash", "results": [{"title": "FAQ", "url": "u", "content": FOUND, "score": 1}]})),
        tool([{"page_content": FOUND, "metadata": {"title": "FAQ", "source": "u"}}]),
        user([{"type": "search_result", "source": "u", "title": "FAQ", "content": [text(FOUND)]}]),
        user([{"type": "document", "source": {"type": "text", "data": FOUND}, "title": "FAQ", "url": "u"}]),
    ],
)
def test_a_document_keeps_its_title_and_url(saved, message):
    row = last_row(saved, message)
    assert (row.passages, row.origins) == ((FOUND,), (Origin(None, "FAQ", "u"),))


@pytest.mark.parametrize(
    "message",
    [
        user([text(ASKED), IMAGE]),
        user([{"type": "document", "source": {"type": "base64", "data": "AAAA"}}]),
        user([{"type": "tool_result", "content": [{"type": "image", "source": {"data": "AAAA"}}]}]),
        assistant([{"type": "web_search_tool_result", "content": [{"type": "x", "encrypted_content": "AAAA"}]}]),
        {"type": "file_search_call", "status": "completed", "results": None},
        {"type": "item_reference", "id": "1"},
        {"role": "critic", "content": FOUND},
    ],
)
def test_an_unreadable_part_leaves_the_turns_after_it_unscored(saved, message):
    log = [user("Hi"), assistant("Hello"), user(ASKED), message, assistant("A"), user("And?"), assistant("B")]
    path = saved("a.jsonl", {"messages": log})
    assert [bool(row.unreadable) for row in rows(path, reading=TAG)] == [False, True, True]
    assert rows(path, reading=SCORE)[0].unreadable
    assert given_for_reply(log[:4]).unreadable


def test_a_refusal_is_a_turn_and_a_thought_is_none(saved):
    log = [user(ASKED), assistant(None, refusal="I cannot say."), user("Try"), assistant("<think>Cash?</think> Card.")]
    assert turns(saved("a.jsonl", {"messages": log})) == [("0", 1, "I cannot say."), ("0", 2, "Card.")]


def test_the_turns_of_a_conversation_with_no_id_share_one(saved):
    log = {"messages": [user(ASKED), assistant("A"), user("And?"), assistant("B")]}
    assert [turn[:2] for turn in turns(saved("a.jsonl", log, log))] == [("0", 1), ("0", 2), ("1", 1), ("1", 2)]


@pytest.mark.parametrize("step", [1, -1])
def test_an_answer_that_later_requests_repeat_is_the_row_of_its_own_call(saved, step):
    first = {"session_id": "s", "messages": [tool(FOUND), user(ASKED)], "response": "A"}
    second = {"session_id": "s", "messages": [user(ASKED), assistant("A"), user("And?")], "response": "B"}
    found = rows(saved("a.jsonl", *[first, second][::step]), reading=TAG)[::step]
    assert [(row.id, row.turn, row.text, row.source) for row in found] == [("s", 1, "A", FOUND), ("s", 2, "B", "")]
    assert turns(saved("b.jsonl", second)) == [("s", 1, "A"), ("s", 2, "B")]


def test_a_response_goes_on_from_the_one_that_it_names(saved):
    first = {"id": "resp_1", "instructions": RULES, "input": ASKED, "output": ITEMS[:2]}
    second = {"id": "resp_2", "previous_response_id": "resp_1", "input": ITEMS[2:], "output": OUTPUT}
    (row,) = rows(saved("a.jsonl", first, second), reading=TAG)
    assert (row.passages, row.question, row.unreadable) == ((RULES, FOUND), ASKED, None)
    assert "not above it in the file" in rows(saved("b.jsonl", second), reading=TAG)[0].unreadable


def test_a_source_column_adds_to_a_log(saved):
    (row,) = rows(saved("a.jsonl", LOGS["openai"] | {"contexts": [{"id": "k", "text": "P"}]}), reading=TAG)
    assert row.passages == ("P", RULES, FOUND)
    assert row.origins[0].id == "k"


def test_a_logs_own_columns_are_carried_whatever_their_names(saved):
    own = {"prompt": "B", "question": "refunds", "turn": "7"}
    (row,) = rows(saved("a.jsonl", own | LOGS["openai"]), reading=TAG)
    assert (row.question, row.turn) == (ASKED, 1)
    assert dict(row.extra) == {"prompt": "B", "input_question": "refunds", "input_turn": "7"}


def test_a_summary_is_checked_against_all_speakers(saved):
    (row,) = rows(saved("a.jsonl", {"messages": [user(ASKED), assistant(ANSWER)], "summary": "s"}), reading=TAG)
    assert row.source == f"User: {ASKED}\n\nAssistant: {ANSWER}"


def test_a_conversation_with_no_answer_is_accounted_for(saved):
    assert turns(saved("a.jsonl", {"messages": [user(ASKED)]}, {"messages": None})) == [("0", 1, ""), ("1", 1, "")]
    path = saved("b.jsonl", {"messages": [user(ASKED), assistant("A"), user("And?")]})
    assert "ends without an answer" in said(path, reading=TAG)


def test_turns_past_a_conversations_limit_are_unscored_and_hold_no_source(saved, monkeypatch):
    monkeypatch.setattr(conversations, "MAX_CONVERSATION_CHARACTERS", 2 * len(FOUND))
    log = [tool(FOUND), *[user(ASKED), assistant(ANSWER)] * 3]
    found = rows(saved("a.jsonl", {"messages": log}), reading=TAG)
    assert [(row.source, bool(row.unreadable)) for row in found] == [(FOUND, False), (FOUND, False), ("", True)]
    assert "limit of 1,000 turns" in refusal(saved("b.jsonl", {"messages": [user("a")] * 1001}), reading=TAG)


def test_the_server_reads_a_request_as_tag_does():
    given = given_for_reply(REQUEST)
    assert (given.passages, given.question, given.unreadable) == ((RULES, FOUND), ASKED, None)


def test_data_shows_the_turns_or_what_another_command_reads(capsys):
    path = str(CASES / "logs" / "thanks.jsonl")
    assert main(["data", path]) == 0
    shown = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [(row["id"], row["turn"], row["summary"]) for row in shown] == turns(path)
    assert main(["data", path, "--for", "score"]) == 0
    assert [json.loads(line)["answer"] for line in capsys.readouterr().out.splitlines()] == ["You're welcome!"] * 2
