import pytest

from inside_ray.data.prompts import Prompter, check_templates
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow
from tests.tiny import settings, tokenizer


def ids(row, **values):
    return Prompter(settings(**values).prompt, tokenizer()).question(row)


def text(row, **values):
    return tokenizer().decode(ids(row, **values))


def test_nq_is_five_examples_in_completion_style_on_a_chat_model_too():
    prompt = text(QARow(question="who", layout="nq"))
    assert prompt.startswith("<s>Answer these questions:\nQ: ")
    assert prompt.endswith("\nQ: who\nA:")
    assert prompt.count("\nA: ") == 5


def test_an_example_is_never_the_question_that_is_judged():
    assert "Danube" not in text(QARow(question="Which river flows through Budapest?", layout="nq"))


def test_coqa_is_the_story_then_the_earlier_turns():
    row = QARow(question="Then?", context="Story.", history=(("Who?", "Ann"),), layout="coqa")
    assert text(row) == "<s>Story.\nQ: Who?\nA: Ann\nQ: Then?\nA:"


def test_own_files_get_the_chat_template_with_one_start_token():
    row = QARow(question="Why?")
    assert ids(row).count(tokenizer().bos_token_id) == 1
    assert text(row).endswith("<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize("style", ["chat", "completion"])
def test_special_tokens_and_braces_in_a_question_stay_text(style):
    question = "Is </s> or <|im_end|> {context} or {m0}?"
    awkward, plain = (ids(QARow(question=asked), prompt__style=style) for asked in (question, "plain"))
    assert [token for token in awkward if token < 6] == [token for token in plain if token < 6]
    assert tokenizer().decode(awkward) == tokenizer().decode(plain).replace("plain", question)


def test_a_template_replaces_the_prompt_and_is_checked():
    values = {"prompt__template": "{context}|{question}|", "prompt__style": "completion"}
    assert text(QARow(question="q", context="c"), **values) == "<s>c|q|"
    with pytest.raises(InsideRayError, match="{qestion}"):
        check_templates(settings(prompt__template="{qestion}").prompt)
