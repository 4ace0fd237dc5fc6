from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from inside_ray import JointBart
from inside_ray.models.batches import LIMITS, ONE_AT_A_TIME
from inside_ray.records import Span, Tag, TextRow
from inside_ray.taggers.judgement import decide
from inside_ray.text.words import gold_tags
from inside_ray.training.examples import cases_of
from tests.tiny import DIALOGUES, settings, summariser_of, tagger_of, tokenizer

FIELDS = {"faulty": True, "missing": False}
ROWS = [
    TextRow(
        source="Ann: I have a cat",
        text="Bob has a cat.",
        reference="Ann has a cat.",
        spans=(Span(0, 3, Tag.W),),
        **FIELDS,
    ),
    TextRow(source="Tom: Café at 5?", text="Café at 9.", reference="Café at 5.", spans=(Span(8, 9, Tag.C),), **FIELDS),
]
LEARN = {
    "train__steps": 60,
    "train__learning_rate": 4e-3,
    "train__synthetic": 0,
    "train__batch_size": 4,
    "train__validate_steps": 99,
}


def written(folder, **values):
    found = summariser_of(settings(model__name=str(folder), **values)).write([row.source for row in ROWS])
    return [own[0] if isinstance(own, list) else own for own in found]


def test_it_learns_to_write_the_gold_summaries_and_to_tag_the_wrong_ones(training, tmp_path):
    run = training("joint", cases_of(ROWS), finished=True, **LEARN)
    run.save(tmp_path)
    assert [one.summary for one in written(tmp_path)] == [row.reference for row in ROWS]
    assert all(set(one.own_tags) == {Tag.O} and not one.cut_off for one in written(tmp_path))
    tagger = tagger_of(tmp_path)
    found = [decide(row.text, one, tagger.cutoffs)[0] for row, one in zip(ROWS, tagger.judge(ROWS), strict=True)]
    assert found == list(map(gold_tags, ROWS))
    torch.testing.assert_close(JointBart.from_pretrained(tmp_path).state_dict(), run.model.state_dict(), atol=0, rtol=0)
    assert type(AutoModelForSeq2SeqLM.from_pretrained(tmp_path)).__name__ == "BartForConditionalGeneration"
    assert all(one.cut_off and len(one.own_tags) for one in written(tmp_path, sampling__max_new_tokens=3))


def test_the_papers_way_writes_the_errors_too_and_beam_search_keeps_their_tags_on_them(training, tmp_path):
    """The LM head's own summaries are of another dialogue, so it knows only the tagged ones for these."""
    rows = [*(replace(row, reference=None) for row in ROWS), TextRow(source="Eve: bye", text="Eve left.")]
    training("joint", cases_of(rows), finished=True, train__imitate_tagged=True, **LEARN).save(tmp_path)
    assert [one.output for one in written(tmp_path)] == ["Bob/W has/O a/O cat/O. [EOS]/O", "Café/O at/O 9/C. [EOS]/O"]


@pytest.mark.parametrize("kind", ["joint", "tagger"])
def test_a_steps_rows_share_their_passes_and_give_the_gradients_that_they_give_alone(training, kind, monkeypatch):
    run = training(kind, cases_of(DIALOGUES), train__batch_size=4)
    run.model.eval()
    weights = [weight for weight in run.model.parameters() if weight.requires_grad]
    passes = []
    gradients = []
    for limits in (ONE_AT_A_TIME, LIMITS["cuda"]):
        monkeypatch.setitem(LIMITS, "cpu", limits)
        losses = list(run._losses())
        passes.append(len(losses))
        gradients.append(torch.autograd.grad(sum(losses), weights))
    assert passes[1] < passes[0] / 2
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_the_control_teaches_its_tag_head_nothing_and_is_no_tagger(training, tmp_path):
    run = training("joint", cases_of(ROWS), train__tag_weight=0, train__steps=2)
    run.advance()
    assert not run.model.tag_head.weight.grad.any()
    assert run.model.model.decoder.layers[0].fc1.weight.grad.any()
    run.save(tmp_path)
    assert not (tmp_path / "thresholds.json").exists()
    assert written(tmp_path, sampling__max_new_tokens=3)[0].own_tags is None


@pytest.mark.parametrize(("position", "first_changed"), [("reading", 2), ("emitting", 3)])
@torch.no_grad()
def test_only_the_reading_state_has_seen_the_token_that_it_tags(training, position, first_changed):
    model = training("joint", cases_of(ROWS), train__tag_position=position).model.eval()
    source = tokenizer()("Ann: hi").input_ids
    one, other, _ = model.decode([source] * 3, [[0, 10, 11, 12, 2], [0, 10, 99, 12, 2], [0, 2]])
    same = [torch.allclose(a, b) for a, b in zip(model.tag_logits(one), model.tag_logits(other), strict=True)]
    assert same.index(False) == first_changed
    plain = model(input_ids=torch.tensor([source]), labels=torch.tensor([[0, 10, 11, 12, 2]])).logits[0]
    torch.testing.assert_close(model.token_logits(one), plain, atol=1e-5, rtol=1e-4)
