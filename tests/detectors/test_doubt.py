"""Where `doubt` is a default, and stopping early: on a local model, an endpoint and a reader."""

from itertools import cycle

import pytest

from inside_ray import Detector
from inside_ray.components import Fingerprint
from inside_ray.detectors.acceptance import Acceptance
from inside_ray.errors import InsideRayError
from inside_ray.planning.parts import answering
from tests.backends.providers import choice, detector, provider
from tests.tiny import CASES, settings

EARLY = {"sampling__stop_early": True}


@pytest.mark.parametrize("given", [False, True])
def test_doubt_is_a_default_only_for_the_models_own_answers(llama_folder, given):
    config, _ = answering(settings(model__name=llama_folder), given_answers=given, has_contexts=False)
    assert ("doubt" in config.detectors) is not given


def answering_with(answer, samples):
    """Each sample that is asked for is the next of these, and None is a failure."""
    texts = cycle(samples)

    def reply(body):
        drawn = [next(texts) if body.get("temperature") else answer for _ in range(body.get("n", 1))]
        return (500, "no") if None in drawn else [choice(text, [(text, -1.0)]) for text in drawn]

    return reply


def paid_for(server):
    return sum(body.get("n", 1) for body in server.asked if body.get("temperature"))


@pytest.mark.parametrize(
    ("samples", "k", "drawn"),
    [
        (["Ann"], 10, 3),
        (["Bo", "Cy", "Di"], 10, 3),
        (["Bo", *["Ann"] * 9], 10, 5),
        (["Ann", "Bo"], 10, 9),
        (["Ann", "Bo"], 4, 4),
        (["Ann", "Bo"], 1, 1),
    ],
)
def test_an_endpoint_is_asked_for_more_only_while_the_samples_are_split(samples, k, drawn):
    with provider(answering_with("Ann", samples)) as server:
        (check,) = detector(server, k, **EARLY).check("Who?")
    assert len(check.samples) == drawn
    assert paid_for(server) == drawn
    assert sum(not body.get("temperature") for body in server.asked) == 1


def test_a_later_sample_has_a_seed_of_its_own():
    with provider(answering_with("Ann", ["Ann", "Bo"])) as server:
        detector(server, 10, api__omit=["n"], **EARLY).check("Who?")
    assert len({body["seed"] for body in server.asked if body.get("temperature")}) == 9


def test_a_failure_in_a_later_round_leaves_the_row_unscored():
    with provider(answering_with("Ann", ["Ann", "Bo", "Ann", None, None])) as server:
        (check,) = detector(server, 10, **EARLY).check("Who?")
    assert "failed" in check.unscored


def test_worked_answers_are_settled_by_their_final_values():
    samples = ["So 2 and 2 make 4. #### 4", "#### 4.0", "Count up from two, twice over, to get there. #### 4"]
    with provider(answering_with("So 2 and 2 make 4. #### 4", samples)) as server:
        (check,) = detector(server, 10, prompt__kind="worked", **EARLY).check("What is 2 + 2?")
    assert len(check.samples) == 3


def test_a_reader_reads_the_samples_that_were_drawn(llama_folder):
    with provider(answering_with("Ann", ["Ann"])) as server:
        (check,) = detector(server, 10, model__reader=llama_folder, **EARLY).check("Who?")
    assert paid_for(server) == 3
    assert check.scores["doubt"] == pytest.approx(1)


def test_given_samples_all_count():
    with provider(answering_with("Ann", ["Ann"])) as server:
        (check,) = detector(server, 10, **EARLY).check("Who?", samples=["Ann"] * 3 + ["Bo"])
    assert check.scores["answer_overlap"] == 0.25


def test_a_local_model_draws_the_first_of_the_same_samples(llama_folder):
    own = {"sampling.max_new_tokens": 1, "prompt.examples": []}
    questions = ["", *(f"Who has {number}?" for number in range(8))]
    empty, *fewer = Detector(llama_folder, settings=own | {"sampling.stop_early": True}).check(questions)
    _, *whole = Detector(llama_folder, settings=own).check(questions)
    assert empty.unscored
    assert len({len(check.samples) for check in fewer}) > 1
    for early, check in zip(fewer, whole, strict=True):
        assert early.answer == check.answer
        assert early.samples == check.samples[: len(early.samples)]


def test_a_run_reports_its_saving_and_cannot_be_scored_by_what_needs_all_samples(home, capfd):
    (home.path / "who.csv").write_text("question,references\nWho?,Ann\nWho else?,Bo\n")
    with provider(answering_with("Ann", ["Ann"])) as server:
        hosted = ("--model", "m", f"api.base_url={server.settings['api.base_url']}", "tracking.uri=none://")
        assert home.run("eval", "--data", "who.csv", *hosted, "sampling.stop_early=true", "--out", "early") == 0
    assert "drew 6 of 20 samples, and saved 70%" in " ".join(capfd.readouterr().out.split())
    assert home.run("eval", "--from", "early", "detectors=distinct_answers", "--out", "again") == 2
    assert "distinct_answers needs all the samples" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("values", "given", "message"),
    [
        ({"detectors": "eigenscore"}, False, "eigenscore needs all the samples"),
        ({"clipping__source": "current"}, False, "clipping needs all the samples"),
        ({"sentences": True}, False, "sentences need all the samples"),
        ({}, True, "for the model's own answers"),
    ],
)
def test_what_needs_all_the_samples_is_refused(values, given, message):
    with pytest.raises(InsideRayError, match=message):
        answering(settings(**values, **EARLY), given_answers=given)


def test_a_run_that_was_begun_before_doubt_is_finished_without(home):
    (home.path / "who.csv").write_text("question,references\nWho?,Ann\n")
    with provider(answering_with("Ann", ["Ann"])) as server:
        hosted = ("--model", "m", f"api.base_url={server.settings['api.base_url']}", "tracking.uri=none://")
        command = ("eval", "--data", "who.csv", *hosted, "--out", "begun")
        assert home.run(*command, "detectors=perplexity,ln_entropy,lexical_similarity") == 0
        (home.path / "begun" / "summary.json").unlink()
        assert home.run(*command) == 0
    assert "score_doubt" not in home.table("begun")


def test_a_threshold_of_an_earlier_release_holds_only_for_all_the_samples():
    stored = Acceptance.read(str(CASES.parent / "formats/1/limit.json"))
    with pytest.raises(InsideRayError, match="holds for sampling.stop_early=False"):
        stored.fingerprint.check("it", Fingerprint({"sampling.stop_early": True}))
