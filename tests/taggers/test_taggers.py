"""The taggers that run a local model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from inside_ray.errors import InsideRayError
from inside_ray.models.batches import LIMITS
from inside_ray.progress import listening
from inside_ray.records import Tag, TextRow, Unscored
from inside_ray.taggers.judgement import Cutoffs, Judgement, decide, judge_rows
from inside_ray.taggers.plugin import FunctionTagger
from inside_ray.taggers.readers.base import error_odds
from inside_ray.taggers.readers.encoder import PairEncoder
from inside_ray.taggers.readers.joint import JointBart
from inside_ray.taggers.templates import LADDER, read_template
from inside_ray.taggers.word_probe import FeatureReader
from inside_ray.text.words import find_words
from tests.tiny import CASES, DIALOGUES, bart_model, encoder_model, read, tagger_of, tokenizer

AWKWARD = read(data__sources=[str(CASES / "summaries-awkward.jsonl")])
SMALL_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def assert_valid(rows, results):
    for row, result in zip(rows, results, strict=True):
        if not (row.source and row.text):
            assert result == Unscored("the text is empty" if row.source else "the source is empty")
            continue
        tags, _ = decide(row.text, result, Cutoffs())
        assert len(tags) == len(find_words(row.text)) + 1
        assert tags[-1] in "OM"
        assert Tag.M not in tags[:-1]
        assert ((result.wrong >= 0) & (result.wrong <= 1)).all()
        assert result.wrong.max(initial=0) <= result.risk + 1e-9


def test_a_span_is_the_occurrence_that_was_judged_wrong():
    summary = AWKWARD[0].text
    wrong = np.array([0.1] * 6 + [0.9, 0.1, 0.1, 0.1])
    tags, (span,) = decide(summary, Judgement(wrong, np.eye(4)[[0] * 10], 0.9), Cutoffs())
    assert (span.start, span.end, span.tag, span.probability, tags[-1]) == (29, 33, "W", 0.9, "O")


@pytest.mark.parametrize(("name", "tags"), [("all_o", "OOO"), ("every_word", "NNO"), ("not_in_source", "ONO")])
def test_the_trivial_baselines(name, tags):
    (result,) = tagger_of(name).judge([TextRow(source="TOM: hi", text="Tom left.")])
    assert decide("Tom left.", result, Cutoffs())[0] == list(tags)


def test_the_question_is_no_evidence_for_a_baseline_a_plugin_an_nli_model_or_a_prompt(nli_folder, llama_folder):
    bare = TextRow(source="Ann: I am in Oslo", text="Bob left.")
    plugin = FunctionTagger(lambda source, words: [float(word not in source) for word in words])
    prompted = tagger_of("prompted", model__name=llama_folder, tagger__prompt="1")
    for tagger in (tagger_of("not_in_source"), plugin, tagger_of(nli_folder), prompted):
        unasked, asked = judge_rows(tagger, [bare, replace(bare, question="Bob left. Why?")])
        np.testing.assert_allclose(asked.wrong, unasked.wrong, atol=1e-5)


def test_with_nothing_retrieved_a_claim_is_marked_but_not_its_citation_or_a_refusal():
    row = TextRow(source="", text="It is red [1]. I don't know.", nothing_retrieved=True)
    (result,) = judge_rows(tagger_of("all_o"), [row])
    _, spans = decide(row.text, result, Cutoffs())
    assert [row.text[span.start : span.end] for span in spans] == ["It is red"]


def logits_of(reader, source, texts):
    return next(reader.logits([(source, texts)]))


def reader_of(kind):
    if kind == "joint":
        return FeatureReader(JointBart(bart_model().config).eval(), tokenizer())
    if kind == "deberta-v2 with keys of its own":
        return PairEncoder(encoder_model(initializer_range=0.3, share_att_key=False), tokenizer())
    return PairEncoder(encoder_model(kind, initializer_range=0.3), tokenizer())


def test_an_encoder_that_would_mix_the_summaries_of_a_row_is_refused():
    with pytest.raises(InsideRayError, match="has a convolution"):
        PairEncoder(encoder_model(conv_kernel_size=3), tokenizer())


@pytest.mark.parametrize("kind", ["deberta-v2", "roberta", "bert", "joint"])
@torch.no_grad()
def test_summaries_that_share_a_row_get_the_logits_that_they_get_alone(kind):
    reader = reader_of(kind)
    source = AWKWARD[0].source
    summaries = [f"{row.text} {at}" for row in AWKWARD[:3] for at in range(6)]  # more than one row holds
    together = logits_of(reader, source, summaries)
    for summary, logits in zip(summaries, together, strict=True):
        torch.testing.assert_close(logits, logits_of(reader, source, [summary])[0], atol=1e-4, rtol=1e-4)
    assert not torch.allclose(together[0], logits_of(reader, "Ann: no", summaries[:1])[0], atol=1e-2)


@pytest.mark.parametrize("kind", ["deberta-v2", "deberta-v2 with keys of its own", "roberta", "bert", "joint"])
@torch.no_grad()
def test_sources_share_a_pass_and_get_the_logits_that_they_get_alone(kind, monkeypatch):
    monkeypatch.setitem(LIMITS, "cpu", LIMITS["cuda"])
    reader = reader_of(kind)
    readings = [(row.source, [row.text]) for row in DIALOGUES[:6]]
    alone = [logits_of(reader, *reading) for reading in readings]
    passes = []
    with listening(passes.append):
        together = list(reader.logits(readings))
    assert len(passes) == 1
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


def test_a_repeated_row_is_judged_once():
    asked = []
    tagger = FunctionTagger(lambda source, words: asked.append(source) or [len(source) / 10])
    rows = [TextRow(source=source, text="Hi", position=at) for at, source in enumerate(["a", "bb", "a"])]
    assert [result.risk for result in judge_rows(tagger, rows)] == [0.1, 0.2, 0.1]
    assert asked == ["a", "bb"]


@pytest.mark.parametrize("kind", ["deberta-v2", "roberta", "bert"])
@torch.no_grad()
def test_with_one_layer_the_encoder_equals_the_models_own_forward_pass(kind):
    """In the first layer a summary sees just what it would in a plain pair, so positions and types must agree."""
    model = encoder_model(kind, num_hidden_layers=1, initializer_range=0.3)
    pair = tokenizer()("Ann: I am at the shop", "a b", return_tensors="pt", return_token_type_ids=False)
    types = (torch.arange(pair.input_ids.shape[1]) >= pair.input_ids.shape[1] - 3)[None].long()
    expected = model(**pair, token_type_ids=types).logits[0, -3:]
    torch.testing.assert_close(
        logits_of(PairEncoder(model, tokenizer()), "Ann: I am at the shop", ["x", "a b"])[1], expected
    )


@torch.no_grad()
def test_the_encoder_reads_a_long_source_to_its_end_and_tags_all_of_a_long_summary():
    encoder, filler = PairEncoder(encoder_model(initializer_range=0.3), tokenizer()), "Ann: so and so\n" * 60
    one, other = (error_odds(logits_of(encoder, filler + end * 20, ["word " * 150])[0]) for end in ("yes ", "never! "))
    assert one.shape == (151,)
    assert not torch.allclose(one, other)


@pytest.mark.parametrize("frozen", [False, True])
def test_our_deberta_layers_give_the_logits_and_gradients_of_transformers_own(frozen):
    model = encoder_model(initializer_range=0.3)
    model.base_model.requires_grad_(not frozen)
    ours, theirs = PairEncoder(model, tokenizer()), PairEncoder(model, tokenizer())
    assert ours._layers is not None
    theirs._layers, results = None, []
    for encoder in (ours, ours, theirs):  # the second call finds its positions kept
        logits = torch.cat(logits_of(encoder, AWKWARD[0].source, [row.text for row in AWKWARD[:3]]))
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        results.append([logits, *torch.autograd.grad(logits.square().mean(), weights)])
    for found in results[:2]:
        torch.testing.assert_close(found, results[2], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("prompt", LADDER)
def test_every_constrained_output_is_valid_even_from_random_weights(llama_folder, prompt):
    tagger = tagger_of("prompted", model__name=llama_folder, tagger__prompt=prompt)
    assert_valid(AWKWARD, judge_rows(tagger, AWKWARD))


def test_the_prompted_tagger_reads_a_long_source_in_windows(llama_folder):
    tagger = tagger_of("prompted", model__name=llama_folder, tagger__prompt="1")
    rows = [TextRow(source="Ann: so and so\n" * 220 + end * 30, text="a b c d e f") for end in ("yes ", "no! ")]
    one, other = tagger.judge(rows)
    assert_valid(rows, [one, other])
    assert not np.allclose(np.append(one.wrong, one.missing), np.append(other.wrong, other.missing))


@torch.no_grad()
def test_the_135m_models_tag_probabilities_are_those_of_a_plain_forward_pass():
    row = TextRow(source="Ann: I am in Oslo", text="Bob left.")
    (result,) = tagger_of("prompted", model__name=SMALL_LLM, tagger__prompt="2").judge([row])
    assert_valid([row], [result])
    model, words = (
        AutoModelForCausalLM.from_pretrained(SMALL_LLM, dtype="float32"),
        AutoTokenizer.from_pretrained(SMALL_LLM),
    )
    prompt = words.apply_chat_template(
        read_template("2").messages(row.source, row.text), tokenize=False, add_generation_prompt=True
    )
    logits = model(**words(prompt + "Bob/", return_tensors="pt")).logits[0, -1]
    chances = logits[words.convert_tokens_to_ids(["O", "W", "OB", "C", "N"])].softmax(0)
    np.testing.assert_allclose(result.wrong[0] * result.kinds[0], chances[1:], atol=1e-4)


def test_a_user_can_bring_a_template_and_a_bad_one_is_named(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("instructions: Check.\nreply: inline\nexamples: [{dialogue: 'A: hi', tagged: 'B/W [EOS]/O'}]")
    assert [m["content"] for m in read_template(str(path)).messages("{summary}", "s")] == [
        *("Check.", "Dialogue:\nA: hi\n\nSummary: B", "B/W [EOS]/O", "Dialogue:\n{summary}\n\nSummary: s")
    ]
    path.write_text("instructions: Check.\nreply: sideways")
    with pytest.raises(InsideRayError, match="mine.yaml: reply"):
        read_template(str(path))


def test_the_removed_surprise_tagger_names_what_replaces_it():
    with pytest.raises(InsideRayError, match="surprise has been removed. Use --tagger grounded"):
        tagger_of("surprise")
