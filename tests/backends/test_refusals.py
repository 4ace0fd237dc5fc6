"""Which errors stop a run, which cost a row, and which only change the request.

OpenRouter's are from openrouter.ai/docs/api/reference/errors-and-debugging.
"""

import pytest

from inside_ray import InsideRayError
from tests.backends.providers import checked, choice, detector, each, provider

NO_CREDITS = {"error": {"code": 402, "message": "Insufficient credits"}}
NO_QUOTA = {"error": {"code": "insufficient_quota", "message": "You exceeded your current quota"}}  # OpenAI
MODERATED = {
    "error": {
        "code": 403,
        "message": 'm requires moderation on OpenAI. Your input was flagged for "violence"',
        "metadata": {"reasons": ["violence"], "flagged_input": "Bad?"},
    }
}
STANDARD = {"model", "messages", "max_tokens", "temperature", "top_p", "seed", "n", "stop", "logprobs"}


def question_of(body):
    return body["messages"][-1]["content"]


@pytest.mark.parametrize("refusal", [(402, NO_CREDITS), (429, NO_QUOTA), (200, NO_CREDITS)])
def test_an_account_without_credit_stops_the_run(refusal):
    with pytest.raises(InsideRayError, match="out of credit"):
        checked(lambda body: refusal)


def test_a_run_goes_on_once_there_is_credit_and_asks_again_for_a_reply_that_broke_off(home):
    (home.path / "q.csv").write_text("question,answer\nAnn?,A\nBob?,B\nCy?,C\n")
    faults = {"Bob?": [choice("B", ending="error")], "Cy?": (402, NO_CREDITS)}
    with provider(lambda body: faults.get(question_of(body)) or each("A")(body)) as server:
        command = ["eval", "--data", "q.csv", "--model", "m", "batch_size=1", "executor=local", "--out", "paid"]
        command += [f"{key}={value}" for key, value in server.settings.items()]
        assert home.run(*command) == 2
        faults.clear()
        server.asked.clear()
        assert home.run(*command) == 0
    assert set(map(question_of, server.asked)) == {"Bob?", "Cy?"}
    assert home.summary("paid")["rows"]["scored"] == 3


@pytest.mark.parametrize("refusal", [(403, MODERATED), (200, MODERATED), (403, "Forbidden")])
def test_a_403_for_one_prompt_costs_its_row(refusal):
    with provider(lambda body: refusal if question_of(body) == "Bad?" else each("Ann")(body)) as server:
        bad, good = detector(server).check(["Bad?", "Who?"])
    assert "HTTP 403" in bad.unscored
    assert good.answer == "Ann"


def test_a_403_for_every_prompt_stops_the_run_and_names_the_key():
    with pytest.raises(InsideRayError, match="Forbidden.*api.key_variable"):
        checked(lambda body: (403, "Forbidden"))


@pytest.mark.parametrize(
    ("own", "neutral"),
    [
        # `to_sampling_params` in vllm/entrypoints/openai/chat_completion/protocol.py
        ({"repetition_penalty": 1.05, "presence_penalty": 1.5}, {"repetition_penalty": 1, "presence_penalty": 0}),
        # `params_from_json_cmpl` in llama.cpp's tools/server/server-task.cpp
        ({"repeat_penalty": 1.1, "min_p": 0.05}, {"repeat_penalty": 1, "min_p": 0}),
    ],
)
def test_a_servers_own_defaults_change_neither_the_answer_nor_the_samples(own, neutral):
    def answer(body):
        used = own | {"top_k": 20} | body
        is_plain = neutral.items() <= used.items() and (used["temperature"] == 0 or used["top_k"] == 3)
        return each("Bora Bora" if is_plain else "Bora Island")(body)

    found = checked(answer, sampling__top_k=3)
    assert found.answer == "Bora Bora"
    assert found.samples == ("Bora Bora", "Bora Bora")


@pytest.mark.parametrize("words", ["Unrecognized request argument supplied: {}", "Bad request"])  # OpenAI, a proxy
def test_a_server_that_refuses_unknown_parameters_is_asked_without_them_from_then_on(words):
    def answer(body):
        unknown = body.keys() - STANDARD
        return (400, words.format(min(unknown))) if unknown else each("Ann")(body)

    with provider(answer) as server:
        hosted = detector(server, k=4)
        (found,) = hosted.check("Who?")
        server.asked.clear()
        hosted.check("Who else?")
    assert found.samples == ("Ann",) * 4
    assert [body.get("n") for body in server.asked] == [None, 4]


def test_a_prompt_that_is_too_long_does_not_change_how_others_are_asked():
    with provider(lambda body: (400, "too long") if question_of(body) == "Long?" else each("Ann")(body)) as server:
        detector(server).check(["Long?", "Who?"])
    assert server.asked[-1]["repetition_penalty"] == 1
    assert server.asked[-1]["top_k"] == 5
