"""Reasoning models and chat templates, on a real model whose thoughts are steered to open and to close."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.load import build_config, parse_overrides
from inside_ray.data.prompts import Prompter
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow
from inside_ray.sampling.sampler import Sampler
from tests.sampling.test_families import assert_as_a_plain_pass
from tests.tiny import causal_model, settings, stored_config, tokenizer

TURNS = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}"
SWITCHED = TURNS + "<|im_start|>{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
OPENED = TURNS + "{{ '<|im_start|><think>\n' }}"
CHANNELS = TURNS + "<|start|>assistant"
ROW, ON = QARow(question="Who?"), {"prompt__template_arguments": {"enable_thinking": True}}


def words(template):
    own = copy.deepcopy(tokenizer())
    own.add_tokens(["<think>", "</think>"])
    own.add_tokens(["<|start|>", "<|channel|>", "<|message|>"], special_tokens=True)
    own.chat_template = template
    return own


@contextmanager
def thinker(template, opening, closing, **values):
    """A sampler whose model writes `opening`, two tokens of its own, and `closing`; and that model."""
    own, model = words(template), copy.deepcopy(causal_model())
    model.resize_token_embeddings(len(own), mean_resizing=False)
    values |= {"sampling__temperature": 3}
    config = settings(sampling__k=3, sampling__max_new_tokens=4, prompt__examples=[], prompt__system="", **values)
    sampler = Sampler(sampler_settings(config), model, own)
    last = len(sampler.request(ROW).prompt) - 1
    before, after = (own(text, add_special_tokens=False).input_ids for text in (opening, closing))
    script = dict(enumerate(before, last)) | dict(enumerate(after, last + len(before) + 2))

    def steer(_, args, options, output):
        """Until the thought ends, a pass of the tree has logits for its last rows, where the sequences stand."""
        if "tree_pass" in options and options["position_ids"].max() <= max(script):
            rows = output.logits[0]
            for row, position in zip(rows, options["position_ids"][0, -len(rows) :].tolist(), strict=False):
                if position in script:
                    row[script[position]] += 100
                elif position < max(script):
                    row[2] -= 100

    with model.register_forward_hook(steer, with_kwargs=True):
        yield sampler, model


@pytest.mark.parametrize(
    ("template", "opening", "closing", "gap"),
    [
        (SWITCHED, "<think>\n", "\n</think>", "\n\n"),
        (OPENED, "", "\n</think>", "\n\n"),
        (CHANNELS, "<|channel|>analysis<|message|>", "<|start|>assistant<|channel|>final<|message|>", ""),
    ],
    ids=["switched", "opened", "channels"],
)
def test_with_thinking_on_only_what_follows_each_sequences_own_thought_is_scored(template, opening, closing, gap):
    with thinker(template, opening, closing, **ON) as (sampler, model):
        asked, run = [], sampler.engine.run
        sampler.engine.run = lambda requests: run(asked.append(requests) or requests)
        (found,) = sampler.answer([ROW], activations=True)
    answers, prompts = (found.generation.answer, *found.generation.samples), [one.prompt for one in asked[-1]]
    assert len(set(prompts)) > 1
    assert len(found.activations) == sum(len(one.token_ids) for one in answers[1:])
    for prompt, answer in zip(prompts, answers, strict=True):
        thought = sampler.prompter.tokenizer.decode(prompt[len(sampler.request(ROW).prompt) :])
        assert thought.startswith(opening)
        assert thought.endswith(closing + gap)
        assert len(answer.token_ids) <= 4
        assert_as_a_plain_pass(model, prompt, answer)


def test_a_row_whose_thought_never_ends_is_unscored():
    with thinker(SWITCHED, "<think>\n", "and on and on", sampling__max_thought_tokens=6, **ON) as (sampler, _):
        assert "thought did not end in 6 tokens" in sampler.answer([ROW])[0].reason


@pytest.mark.parametrize(
    ("template", "end"),
    [(SWITCHED, "\n</think>\n\n"), (OPENED, "<think>\n</think>\n\n"), (CHANNELS, "<|channel|>final<|message|>")],
)
def test_thinking_is_off_by_default_and_wherever_we_write_the_reply(template, end):
    own = words(template)
    default, on = (Prompter(settings(**values).prompt, own) for values in ({}, ON))
    given = QARow(question="Who?", answer="Ann")
    closed = [default.question(ROW), default.summary("Hi"), on.question(given), on.self_check(ROW, "Ann", [])]
    assert [own.decode(prompt).endswith(end) for prompt in (*closed, on.question(ROW))] == [True] * 4 + [False]


def test_a_template_gets_its_arguments_and_a_fixed_date_in_place_of_todays():
    own = words("{% if strftime_now is defined %}{{ strftime_now('%d %b %Y') }}{% endif %}, {{ effort }}")
    chosen = settings(prompt__template_arguments="{effort: low}")
    prompts = [own.decode(Prompter(config.prompt, own).question(ROW)) for config in (settings(), chosen)]
    assert prompts == ["26 Jul 2024, ", "26 Jul 2024, low"]
    with pytest.raises(InsideRayError, match="cannot set tokenize"):
        Prompter(settings(prompt__template_arguments={"tokenize": True}).prompt, own)


def test_what_is_fitted_does_not_hold_with_thinking_on():
    fitted = choose_backend(settings()).fingerprint
    thinking = choose_backend(settings(**ON)).fingerprint
    assert fitted.differing_setting(thinking) == "prompt.template_arguments"


def test_template_arguments_can_be_typed_whole_or_singly():
    typed = ["prompt.template_arguments={n: 3, a: x}", "prompt.template_arguments.enable_thinking=False"]
    config = build_config(parse_overrides(typed))
    assert repr(config.prompt.template_arguments) == "{'a': 'x', 'enable_thinking': False, 'n': 3}"
    assert hash(config) != hash(settings())


@pytest.mark.parametrize(("typed", "stop"), [([], ()), ([r'prompt.stop="\n"'], ("\n",))])
def test_a_runs_config_holds_its_template_arguments_and_a_stop_that_the_user_set(home, llama_folder, typed, stop):
    out = f"run{len(typed)}"
    command = [
        "eval",
        "--model",
        llama_folder,
        "--limit",
        2,
        "--out",
        out,
        "tracking.uri=none://",
        "sentences=true",
        "tagger.name=all_o",
    ]
    command += ["sampling.k=2", "sampling.max_new_tokens=3", "prompt.template_arguments.effort=low", *typed]
    assert home.run(*command) == 0
    prompt = stored_config(home.path / out).prompt
    assert prompt.stop == stop
    assert prompt.template_arguments == {"effort": "low"}
    assert np.isfinite(home.table(out).score_eigenscore).all()
