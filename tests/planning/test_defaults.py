"""The defaults suit the job, and what the user chose stays as it is."""

import json

import pytest

from inside_ray.cli.main import main
from inside_ray.config.load import build_config, public_settings
from inside_ray.config.schema import DEFAULT_DETECTORS
from inside_ray.planning.make import make_plan, plan_tagger
from tests.tiny import settings


@pytest.fixture
def answers(tmp_path, llama_folder):
    (path := tmp_path / "answers.jsonl").write_text(json.dumps({"question": "Who?", "answer": "Ann"}))
    return settings(model__name=llama_folder, data__sources=[str(path)])


def test_given_answers_get_detectors_of_their_own(answers):
    assert make_plan("score", answers).config.detectors[0] == "risk"


def test_a_choice_that_equals_the_default_is_still_a_choice(answers):
    chosen = answers.replace(detectors=DEFAULT_DETECTORS)
    assert make_plan("score", chosen).config.detectors == DEFAULT_DETECTORS


def test_the_default_that_a_stored_config_wrote_down_is_no_choice(answers):
    stored = build_config(public_settings(answers))
    assert make_plan("score", stored).config.detectors[0] == "risk"


def test_a_tagger_that_asks_no_language_model_needs_no_back_end():
    assert plan_tagger(settings(tagger__name="all_o", sampling__engine="not_loaded")).tagging


def test_the_command_prints_the_plan_of_a_run_on_its_data(llama_folder, capsys):
    assert main(["plan", "--model", llama_folder, "--data", "demo-questions", "limit=7", "detectors=eigenscore"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "rows 7 questions, 0 to summarise" in lines
    assert "detectors eigenscore" in lines
