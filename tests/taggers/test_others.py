"""Other people's taggers, on small random models of their layouts."""

import pytest
import torch
import transformers

from inside_ray import InsideRayError, Tagger
from inside_ray.config.schema import NLI_MODEL
from inside_ray.models.batches import LIMITS
from inside_ray.planning.parts import tagger_part
from inside_ray.progress import listening
from inside_ray.records import TextRow
from inside_ray.taggers.plugin import FunctionTagger
from inside_ray.text.words import find_words
from tests import tiny
from tests.tiny import settings

PASSAGES, ANSWER = ["The bridge opened in 1931.", "It is made of steel."], "It opened in 1975, and is made of old wood."


@pytest.fixture(scope="module")
def lettuce(tmp_path_factory):
    special = {"cls_token_id": 0, "sep_token_id": 2, "max_position_embeddings": 512, "initializer_range": 0.5}
    model = tiny.encoder_model("modernbert", id2label={0: "LABEL_0", 1: "LABEL_1"}, **special)
    torch.nn.init.normal_(model.classifier.weight, std=0.3)
    return tiny.saved(model, tmp_path_factory.mktemp("lettuce"))


@pytest.mark.parametrize("question", ["When did it open?", None])
def test_a_lettucedetect_model_gives_the_probabilities_and_spans_of_its_own_package(lettuce, question):
    from lettucedetect.detectors.transformer import TransformerDetector

    theirs, (ours,) = TransformerDetector(lettuce), Tagger(lettuce).tag(PASSAGES, ANSWER, question)
    tokens, spans = (theirs.predict(PASSAGES, ANSWER, question, form) for form in ("tokens", "spans"))
    offsets = tiny.tokenizer()(ANSWER, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    chances = list(zip(offsets, (token["prob"] for token in tokens[:-1]), strict=True))
    words = find_words(ANSWER)
    expected = [max(p for (start, end), p in chances if start < word.end and end > word.start) for word in words]
    assert ours.probabilities == pytest.approx(expected, abs=1e-5)
    marked = [any(span["start"] < word.end and span["end"] > word.start for span in spans) for word in words]
    assert [tag != "O" for tag in ours.tags[:-1]] == marked
    assert 0 < sum(marked) < len(marked)


def test_it_reads_a_long_source_to_its_end_and_refuses_a_text_that_leaves_it_no_room(lettuce):
    filler = "It rained all day. " * 150
    one, other, long = Tagger(lettuce).tag(
        [filler + "Yes " * 40, filler + "Never " * 40, "Hi"], [ANSWER, ANSWER, filler]
    )
    assert one.probabilities != other.probabilities
    assert "no room" in long.unscored


@torch.no_grad()
def test_an_nli_model_judges_each_sentence_as_it_would_alone(nli_folder):
    (found,) = Tagger(nli_folder, settings={"tagger.threshold": 0}).tag(PASSAGES, f"Hello! {ANSWER[:-1]} [2].")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(nli_folder)
    chances = model(**tiny.tokenizer()(" ".join(PASSAGES), ANSWER, return_tensors="pt")).logits[0].softmax(0)
    greeting, claim = found.sentences
    assert claim.probability == found.risk == pytest.approx(1 - float(chances[1]), abs=1e-5)
    assert (greeting.verdict, claim.verdict) == (
        "no_claim",
        "contradicted" if chances[0] > chances[2] else "unsupported",
    )
    assert [found.text[span.start : span.end] for span in found.spans] == [ANSWER[:-1]]


@pytest.mark.parametrize("labels", [1, 2])
@torch.no_grad()
def test_a_fact_checker_with_unnamed_labels_says_supported_with_its_last(tmp_path, labels):
    model = tiny.encoder_model(
        "roberta", transformers.AutoModelForSequenceClassification, num_labels=labels, initializer_range=0.3
    )
    logits = model(**tiny.tokenizer()(PASSAGES[0], ANSWER, return_tensors="pt")).logits[0]
    supported = logits.sigmoid()[0] if labels == 1 else logits.softmax(0)[1]
    assert Tagger(tiny.saved(model, tmp_path)).tag(PASSAGES[0], ANSWER)[0].risk == pytest.approx(
        1 - float(supported), abs=1e-5
    )


def test_a_model_that_is_neither_is_named(encoder_folder, llama_folder):
    for folder in (encoder_folder, llama_folder):
        with pytest.raises(InsideRayError, match="is no tagger"):
            Tagger(folder)


def test_each_says_how_far_it_is_in_a_batch(lettuce, nli_folder):
    rows = [TextRow(source=passage, text=ANSWER) for passage in (PASSAGES[0], PASSAGES[1] * 5)]
    for judge in (tiny.tagger_of(lettuce), tiny.tagger_of(nli_folder), FunctionTagger(lambda _, own: [0] * len(own))):
        shares = []
        with listening(shares.append):
            judge.judge(rows)
        assert shares == [0.5, 1]


def test_rows_share_a_pass_and_get_the_probabilities_that_they_get_alone(lettuce, nli_folder, monkeypatch):
    monkeypatch.setitem(LIMITS, "cpu", LIMITS["cuda"])
    rows = tiny.DIALOGUES[:4]
    for judge in map(tiny.tagger_of, (lettuce, nli_folder)):
        passes = []
        with listening(passes.append):
            together = judge.judge(rows)
        assert len(passes) == 1
        for row, found in zip(rows, together, strict=True):
            assert found.wrong == pytest.approx(judge.judge([row])[0].wrong, abs=1e-4)


def test_a_classifier_with_no_padding_token_reads_its_rows_one_at_a_time(tmp_path):
    config = transformers.GPT2Config(**tiny.ARCHITECTURES["gpt2"], vocab_size=len(tiny.tokenizer()))
    tagger = Tagger(tiny.saved(transformers.GPT2ForSequenceClassification(config), tmp_path))
    together = [found.risk for found in tagger.tag(PASSAGES, [ANSWER] * 2)]
    assert together == [tagger.tag(passage, ANSWER)[0].risk for passage in PASSAGES]


def test_the_noncommercial_tagger_is_found_by_name_with_its_own_backbone():
    part = tagger_part(settings(tagger__name="noncommercial"))
    assert part.needs.files == ("noncommercial", NLI_MODEL)
