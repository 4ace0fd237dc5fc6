"""Reasoning models behind an endpoint."""

import pytest

from tests.backends.providers import checked, choice, detector, each, provider

THOUGHT = ["Okay", ",", " who", "?", "\n", *[" Hm"] * 300, " Eve", "?", "\n"]  # longer than an answer may be
ANSWER = ["\n\n", "An", "n", "\n", "Because"]
NO_ROOM = (
    "Could not finish the message because max_tokens or model output limit was reached. "
    "Please try again with higher max_tokens."
)


def vllm(tokens, parser=False):
    """A model that writes these tokens, each with a log-probability of -1.

    As in vLLM, stop strings and log-probabilities cover the thought too. Its parser splits the text
    afterwards, as `extract_reasoning` in vllm/reasoning/qwen3_reasoning_parser.py does.
    """

    def answer(body):
        written = tokens[: body["max_tokens"]]
        ending = "stop" if written == tokens else "length"
        text = "".join(written)
        if "stop" in body and "\n" in text:
            written = written[: next(at for at, token in enumerate(written) if "\n" in token) + 1]
            text = text.partition("\n")[0]
            ending = "stop"
        fields = {}
        if parser and text.startswith("<think>"):
            fields["reasoning"], _, content = text.removeprefix("<think>").partition("</think>")
            text = content or None
        return each(text, logprobs=[(token, -1) for token in written], ending=ending, **fields)(body)

    return answer


THINKERS = {
    # DeepSeek-R1's chat template ends in "<think>\n", so only the closing mark is generated.
    "opened by the prompt": vllm([*THOUGHT, "</think>", *ANSWER]),
    "opened by the prompt, and short": vllm(["Okay", "\n", "</think>", *ANSWER]),
    "opened by the model": vllm(["<think>", "\n", *THOUGHT, "</think>", *ANSWER]),
    "with a parser": vllm(["<think>", "\n", *THOUGHT, "</think>", *ANSWER], parser=True),
}


@pytest.mark.parametrize("kind", THINKERS)
def test_only_what_follows_a_thought_is_scored(kind):
    found = checked(THINKERS[kind])
    assert found.answer == "Ann"
    assert found.samples == ("Ann", "Ann")
    assert found.scores["sequence_nll"] == 2


@pytest.mark.parametrize("kind", ["opened by the model", "with a parser"])
def test_a_model_that_thinks_only_on_a_later_question_is_understood(kind):
    with provider(vllm(["Eve"])) as server:
        hosted = detector(server)
        hosted.check("Easy?")
        server.answer = THINKERS[kind]
        (found,) = hosted.check("Hard?")
    assert found.answer == "Ann"


@pytest.mark.parametrize("kind", ["opened by the prompt", "opened by the model", "with a parser"])
def test_a_thought_that_does_not_end_is_never_an_answer(kind):
    found = checked(THINKERS[kind], sampling__max_thought_tokens=8)
    assert "sampling.max_thought_tokens" in found.unscored


def test_a_model_that_is_known_to_think_is_asked_once():
    with provider(THINKERS["opened by the prompt"]) as server:
        hosted = detector(server)
        hosted.check("Who?")
        server.asked.clear()
        hosted.check("Who else?")
    assert [body["max_tokens"] for body in server.asked] == [256 + 2048] * 2


def test_an_answer_gets_none_of_the_tokens_that_its_thought_left_unused():
    found = checked(THINKERS["opened by the prompt"], sampling__max_new_tokens=1)
    assert found.answer == "An"
    assert found.cut_off


def test_a_model_that_does_not_think_keeps_its_limit_and_is_then_stopped_by_the_server():
    with provider(vllm(["Ann", " B", " C", " D"])) as server:
        hosted = detector(server, sampling__max_new_tokens=2)
        (first,) = hosted.check("Who?")
        server.asked.clear()
        (second,) = hosted.check("Who?")
    assert first == second
    assert first.answer == "Ann B"
    assert first.cut_off
    assert [(body["max_tokens"], body["stop"]) for body in server.asked] == [(2, ["\n"])] * 2


@pytest.mark.parametrize(
    ("tokens", "answer"),
    [(["\n", "Ann", "\n", "Q"], "Ann"), (["It is:", "\n\n", "Ann", "\n", "Q"], "It is:\n\nAnn")],
)
def test_an_answer_that_the_server_stopped_too_soon_is_asked_for_again(tokens, answer):
    with provider(vllm(["Eve"])) as server:
        hosted = detector(server, prompt__template_arguments={"enable_thinking": False})
        hosted.check("Who?")
        server.answer = vllm(tokens)
        (found,) = hosted.check("Who?")
    assert found.answer == answer
    assert found.scores["sequence_nll"] == len(tokens) - 2
    assert server.asked[0]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_400_for_tokens_that_went_on_reasoning_gets_more_of_them():
    """The words are those of OpenAI's reasoning models."""
    found = checked(lambda body: (400, NO_ROOM) if body["max_tokens"] < 1000 else each("Ann")(body))
    assert found.answer == "Ann"


def test_an_answer_that_a_hidden_thought_cut_short_is_asked_for_again():
    """OpenAI's `CompletionUsage` counts such tokens."""

    def answer(body):
        reply = choice("Ann") if body["max_tokens"] > 1000 else choice("A", ending="length")
        return 200, {"choices": [reply], "usage": {"completion_tokens_details": {"reasoning_tokens": 255}}}

    with provider(each("Eve")) as server:
        hosted = detector(server)
        hosted.check("Easy?")
        server.answer = answer
        (found,) = hosted.check("Hard?")
    assert found.answer == "Ann"
