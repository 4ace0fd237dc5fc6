"""Endpoints as they really behave. Each refusal has its provider's status and words."""

import json
import math

import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.backends.registry import choose_backend, sampler_settings
from inside_ray.components import ASKING
from inside_ray.runs.store import open_client
from tests.backends.providers import KEY, checked, choice, detector, each, provider
from tests.tiny import settings

TEMPERATURE = (
    "Unsupported value: 'temperature' does not support 0 with this model. Only the default (1) value is supported."
)
TOP_P = "Unsupported parameter: 'top_p' is not supported with this model."
MAX_TOKENS = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


@pytest.mark.parametrize(
    ("most", "refuses", "first", "later"),
    [
        (128, True, [10], [10]),
        (4, True, [10, 5, 3, 3, 3, 1], [3, 3, 3, 1]),  # llama.cpp, with its four slots
        (1, True, [10, 5, 3, 2, *[1] * 10], [1] * 10),  # Groq
        (1, False, [10, *[1] * 9], [1] * 10),  # Ollama and llama-cpp-python
    ],
)
def test_samples_come_in_as_few_requests_as_the_server_allows(most, refuses, first, later):
    def answer(body):
        if refuses and body.get("n", 1) > most:
            return 400, f"'n' : number must be at most {most}"
        return [choice(f"{body.get('seed')} {at}") for at in range(min(body.get("n", 1), most))]

    with provider(answer) as server:
        own = detector(server, k=10)
        one, again = own.check("Who?", "Ann")[0], own.check("Who?", "Ann")[0]
    assert [body.get("n", 1) for body in server.asked] == first + later
    assert all(b.get("n") != 1 for b in server.asked)
    assert len(set(one.samples)) == 10
    assert one.samples == again.samples


def test_two_equal_rows_get_equal_samples():
    with provider(lambda body: [choice(str(at)) for at in range(body.get("n", 1))]) as server:
        assert [one.samples for one in detector(server).check(["Who?"] * 2, "Ann")] == [("0", "1")] * 2


def test_given_samples_are_not_asked_for():
    with provider(each("Eve")) as server:
        (found,) = detector(server).check("Who?", samples=["Ann", "Bob", "Cy"])
    assert (found.answer, found.samples, len(server.asked)) == ("Eve", ("Ann", "Bob", "Cy"), 1)


def test_a_server_that_ignores_max_completion_tokens_keeps_the_limit():
    assert checked(lambda body: each("a" * body.get("max_tokens", 999))(body)).answer == "a" * 256


def test_a_model_that_refuses_max_tokens_gets_the_limit_under_its_other_name():
    with provider(lambda body: (400, MAX_TOKENS) if "max_tokens" in body else each("Ann")(body)) as server:
        assert detector(server).check("Who?")[0].answer == "Ann"
    assert [body.get("max_completion_tokens") for body in server.asked] == [None, 256, 256]


def test_a_403_for_log_probabilities_is_not_blamed_on_the_key():
    def answer(body):
        refusal = (403, "You are not allowed to request logprobs from this model")
        return refusal if body.get("logprobs") else each("Ann")(body)

    with pytest.raises(InsideRayError, match="not allowed to request logprobs.*api.logprobs=false") as caught:
        checked(answer)
    assert "key" not in str(caught.value)
    assert checked(answer, api__logprobs=False).answer == "Ann"


def test_a_refused_parameter_is_named_in_the_servers_words_and_can_be_left_out():
    def answer(body):
        if "temperature" in body or "top_p" in body:
            return 400, TEMPERATURE if "temperature" in body else TOP_P
        return each("Ann\nBecause", logprobs=[("Ann", -1), ("\n", -2), ("Because", -4)])(body)

    with pytest.raises(InsideRayError, match=r"Only the default \(1\) value.*api.omit=\[temperature\]"):
        checked(answer)
    with pytest.raises(InsideRayError, match=r"'top_p' is not supported.*api.omit=\[temperature,top_p\]"):
        checked(answer, api__omit="temperature")
    found = checked(answer, api__omit="temperature,top_p")
    assert (found.answer, found.samples, found.scores["sequence_nll"]) == ("Ann", ("Ann", "Ann"), 1)


def test_another_400_costs_its_row_and_keeps_the_servers_words_without_the_key():
    found = checked(lambda body: (400, f"This model's maximum context length is 8 tokens.\nKey: {KEY}"))
    assert found.unscored.endswith("HTTP 400: This model's maximum context length is 8 tokens. Key: [the key]")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"refusal": "I can't help with that."}, "refused"),
        ({"ending": "tool_calls", "tool_calls": [{"type": "function"}]}, "called a tool"),
        ({"ending": "content_filter"}, "filter"),
        ({"ending": "length"}, "still reasoning"),
        ({}, "null"),
    ],
)
def test_null_content_is_no_answer(options, reason):
    found = checked(each(None, **options))
    assert reason in found.unscored
    assert found.scores == {}


@pytest.mark.parametrize(
    ("short", "tokens"),
    [
        (each("", ending="length"), []),  # OpenAI
        (each(None, reasoning_content="Hm"), [("<think>", -8), ("Ann?", -8), ("</think>\n", -8)]),  # vLLM
    ],
)
def test_a_model_that_spent_its_tokens_on_reasoning_is_given_more_and_only_its_answer_is_scored(short, tokens):
    whole = each("Ann", logprobs=[*tokens, ("An", -1), ("n", -2)], reasoning_content="Ann?" if tokens else None)
    found = checked(lambda body: whole(body) if body["max_tokens"] > 2000 and "stop" not in body else short(body))
    assert (found.answer, found.scores["sequence_nll"]) == ("Ann", 3)


def test_the_placeholder_log_probability_gives_no_score():
    found = checked(each("Ann B", logprobs=[("Ann", -0.5), (" B", -9999.0)]))
    assert found.scores["perplexity"] is None
    assert "perplexity" in found.reasons
    assert found.words == ()
    assert found.scores["distinct_answers"] == 1


def test_a_reader_gives_every_detector_its_numbers_where_the_endpoint_gives_only_texts(llama_folder):
    def answer(body):
        if "Broken" in body["messages"][-1]["content"]:
            return 500, "down"
        if "logprobs" in body:
            return 403, "You are not allowed to request logprobs from this model"
        return [choice(text) for text in (["Ann", "Eve B", "Ann"] if "n" in body else ["Ann B"])]

    names, clipping = ["eigenscore", "energy", "perplexity", "ln_entropy", "p_true"], {"clipping.source": "current"}
    with provider(answer) as server:
        own = detector(server, k=3, model__reader=llama_folder, detectors=names, clipping__source="current")
        broken, found = own.check(["Broken?", "Who?"])
    reader = Detector(llama_folder, detectors=names, settings=clipping)
    (expected,) = reader.check("Who?", "Ann B", samples=["Ann", "Eve B", "Ann"])
    assert found.scores == pytest.approx(expected.scores)
    assert all(map(math.isfinite, found.scores.values()))
    assert "HTTP 500" in broken.unscored


def test_with_a_reader_the_writers_own_log_probabilities_are_kept_and_stored(home, llama_folder):
    (home.path / "who.csv").write_text("question,answer\nWho?,Ann\n")
    answer = each("Ann Bell", logprobs=[("Ann B", -1), ("ell", -2)])
    own = {"sequence_nll": 3, "perplexity": 1.5, "ln_entropy": 1.5}
    read = ["eigenscore", "energy", "rauq"]
    (reading,) = Detector(llama_folder, detectors=read).check("Who?", "Ann Bell", samples=["Ann Bell"] * 2)
    with provider(answer) as server:
        command = ["eval", "--data", "who.csv", "--model", "m", f"model.reader={llama_folder}", "sampling.k=2"]
        command += [f"api.base_url={server.settings['api.base_url']}", f"detectors={','.join([*own, *read])}"]
        assert home.run(*command, "--out", "kept") == 0
    assert home.run("eval", "--from", "kept", "--out", "kept-again") == 0
    for table in (home.table("kept"), home.table("kept-again")):
        scores = {name: table[f"score_{name}"][0] for name in [*own, *read]}
        assert scores == pytest.approx(own | reading.scores, abs=1e-4)


def test_a_given_answer_has_the_readers_log_probabilities_and_its_samples_the_writers(llama_folder):
    names = ["sequence_nll", "ln_entropy"]
    with provider(each("Eve", logprobs=[("Eve", -2)])) as server:
        (found,) = detector(server, model__reader=llama_folder, detectors=names).check("Who?", "Ann")
    (reading,) = Detector(llama_folder, detectors=names).check("Who?", "Ann", samples=["Eve"] * 2)
    assert found.scores == pytest.approx({"sequence_nll": reading.scores["sequence_nll"], "ln_entropy": 2})


def test_a_run_that_an_earlier_release_began_on_an_endpoint_is_not_resumed_but_still_opens(home, capfd):
    (home.path / "two.csv").write_text("question,answer\nAnn?,A\nBob?,B\n")
    with provider(lambda body: (429, "") if "Bob" in body["messages"][-1]["content"] else each("A")(body)) as server:
        command = ["eval", "--data", "two.csv", "--model", "m", "--out", "earlier"]
        command += [f"{key}={value}" for key, value in server.settings.items()]
        assert home.run(*command) == 0
        path = home.path / "earlier" / "run.json"
        manifest = json.loads(path.read_text())
        del manifest["inputs"][ASKING]
        path.write_text(json.dumps(manifest))
        assert home.run(*command) == 2
    assert "the way of asking the endpoint has changed. Choose another --out" in capfd.readouterr().err
    assert home.run("eval", "--from", "earlier", "--out", "earlier-again") == 0


def test_thresholds_from_when_a_reader_gave_all_log_probabilities_are_refused(llama_folder):
    hosted = settings(model__name="m", model__reader=llama_folder, api__base_url="http://127.0.0.1:1/v1")
    today = choose_backend(sampler_settings(hosted)).for_answers().fingerprint
    with pytest.raises(InsideRayError, match="another way of asking the endpoint"):
        today.without(ASKING).check("limit.json", today)


def test_a_reader_needs_an_endpoint(llama_folder):
    with pytest.raises(InsideRayError, match="together with api.base_url"):
        Detector(llama_folder, settings={"model.reader": llama_folder})


def test_the_same_command_asks_again_for_the_rows_that_failed_and_for_no_others(home, llama_folder, capfd):
    (home.path / "q.csv").write_text("question,answer\n" + "".join(f"Q{at}?,A\n" for at in range(6)))
    failing = {"Q0?": 429, "Q2?": 400, "Q3?": 503, "Q4?": 500, "Q5?": 500}

    def answer(body):
        status = failing.get(question := body["messages"][-1]["content"])
        return (status, "not now") if status else each(f"{question} A")(body)

    def run(*more):
        server.asked.clear()
        assert home.run(*command, *more) == 0
        return sorted({body["messages"][-1]["content"] for body in server.asked})

    with provider(answer) as server:
        command = ["eval", "--data", "q.csv", "--model", "m", f"model.reader={llama_folder}", "sampling.k=2"]
        command += ["batch_size=2", "scoring.resamples=20", *(f"{key}={one}" for key, one in server.settings.items())]
        assert len(run("--out", "retried")) == 6
        assert "requests of 4 rows failed" in capfd.readouterr().out
        failing = {"Q0?": 429, "Q2?": 400}
        assert run("--out", "retried") == ["Q0?", "Q3?", "Q4?", "Q5?"]
        del failing["Q0?"]
        assert run("--out", "retried") == ["Q0?"]
        assert run("--out", "retried") == []
        run("--out", "unbroken")
    assert home.run("eval", "--from", "retried", "--out", "again") == 0
    unbroken = home.table("unbroken")
    for table in (home.table("retried"), home.table("again")):
        assert table.answer.equals(unbroken.answer)
        assert table.unscored.equals(unbroken.unscored)
        assert list(table.score_eigenscore) == pytest.approx(list(unbroken.score_eigenscore), abs=1e-4, nan_ok=True)
    assert home.summary("retried")["notes"] == []
    assert home.summary("retried")["rows"]["scored"] == 5
    client = open_client(f"sqlite:///{home.path}/runs/mlflow.db")
    logged = client.search_runs([client.get_experiment_by_name("inside-ray").experiment_id], "run_name = 'retried'")
    assert sorted(one.data.metrics["rows/scored"] for one in logged) == [1, 4, 5]


def test_a_sweep_asks_again_too_and_its_points_follow(home):
    (home.path / "d.csv").write_text("dialogue\nAnn: hi\nBob: bye\n")
    (home.path / "few.csv").write_text("question,answer\nAnn?,A\nBob?,B\n")
    with provider(lambda body: (429, "") if "Ann" in body["messages"][-1]["content"] else each("A")(body)) as server:
        command = ["sweep", "--data", "few.csv", "--data", "d.csv", "--model", "m", "--tagger", "all_o", "--out", "s"]
        command += ["sweep.sampling.k=[2,3]", "scoring.resamples=20"]
        for scored in (2, 4):
            assert home.run(*command, *(f"{key}={one}" for key, one in server.settings.items())) == 0
            assert home.summary("s/points/001")["rows"] == {"read": 4, "scored": scored, "unscored": 4 - scored}
            server.answer = each("A")
