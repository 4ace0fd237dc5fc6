"""The default tagger, with its real backbones and the weights that ship."""

import json
from unittest.mock import patch

import numpy as np
import pytest

from inside_ray import Tagger
from inside_ray.taggers.grounded import retrieval
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.marks import kind_of, spans_in
from inside_ray.taggers.grounded.weights import SHIPPED
from tests.tiny import CASES

PASSAGES = ["The town lies on the river Aire.", "", "  Its bridge opened in 1931.\r\nThe bridge is made of steel."]
FAITHFUL = "The steel bridge has been open since 1931."


@pytest.fixture(scope="module")
def tagger():
    return Tagger()


def marked(found):
    return [(found.text[span.start : span.end], span.tag) for span in found.spans]


def test_what_ships_is_under_twenty_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.rglob("*.safetensors")) < 20e6


def is_right(row, found):
    if not row["wrong"]:
        return found.flagged is False
    start = row["answer"].rindex(row["wrong"][0])
    return any(span.start < start + len(row["wrong"][0]) and span.end > start for span in found.spans)


def test_plain_answers_of_sixteen_kinds_get_the_right_verdict(tagger):
    rows = list(map(json.loads, (CASES / "verdicts.jsonl").read_text("utf-8").splitlines()))
    found = tagger.tag(*([row[name] for row in rows] for name in ("contexts", "answer", "question")))
    mistaken = [row["id"] for row, own in zip(rows, found, strict=True) if not is_right(row, own)]
    assert len(mistaken) <= 3, mistaken


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Does Acme accept PayPal?", "Yes, Acme accepts PayPal."),
        ("Since Acme was founded in 1850, which cards does it accept?", "Acme, founded in 1850, accepts Visa."),
    ],
)
def test_the_question_is_no_evidence(tagger, question, answer):
    (found,) = tagger.tag("Acme accepts Visa and Mastercard.", answer, question)
    assert found.flagged


@pytest.mark.parametrize(
    ("answer", "verdicts"),
    [
        ("The ferry to Arran leaves at midnight and has a casino. It takes an hour.", [True, False]),
        ("The ferry to Arran leaves at midnight and has a casino. It takes two hours.", [True, True]),
        ("The ferry to Bute leaves at six. Dogs travel free. It takes two hours.", [True, False, False]),
    ],
)
def test_a_sentence_keeps_the_subject_of_a_wrong_one_before_it_but_not_the_blame(tagger, answer, verdicts):
    source = (
        "The ferry to Arran leaves at noon and takes an hour. The ferry to Bute leaves at nine and takes two hours. "
        "Dogs travel free."
    )
    (found,) = tagger.tag(source, answer)
    assert [sentence in found.flagged_sentences for sentence in found.sentences] == verdicts


def test_the_fast_tagger_finds_a_wrong_value_among_much_that_it_drops():
    source = " ".join(
        [*(f"Stall {n} of the market sells fruit and bread." for n in range(40)), "The ferry leaves at noon."]
    )
    right, wrong = Tagger("grounded-fast").tag(source, ["The ferry leaves at noon.", "The ferry leaves at midnight."])
    assert (right.flagged, wrong.flagged) == (False, True)


def test_a_courtesy_passes_but_a_promise_or_a_denial_is_a_claim(tagger):
    texts = ["Have a great day!", "Sorry for the inconvenience.", "We will call you tomorrow.", "We can't insure it."]
    found = tagger.tag("Order 41 was sent on Monday.", texts, "Thanks!")
    assert [own.flagged for own in found] == [False, False, True, True]


def test_where_the_retriever_found_nothing_a_claim_is_unsupported_and_a_refusal_is_right(tagger):
    claim, refusal = tagger.tag([[], []], ["Bob Stone founded it.", "I could not find out."], "Who founded it?")
    assert [found.sentences[0].verdict for found in (claim, refusal)] == ["unsupported", "no_claim"]
    assert (claim.flagged, refusal.flagged) == (True, False)


@pytest.mark.parametrize("answer", ["No.", "Yes.", "It is not open.", "Sorry, we don't open on Sundays."])
def test_where_the_retriever_found_nothing_a_denial_is_no_refusal(tagger, answer):
    assert tagger.tag([[]], [answer], "Is it open?")[0].flagged


@pytest.mark.parametrize("text", ["", " ", "..."])
def test_a_text_with_no_words_is_unscored(tagger, text):
    (found,) = tagger.tag("The bridge is old.", text)
    assert found.flagged is None
    assert found.unscored.startswith("the text")


def test_evidence_is_found_for_a_paraphrase(tagger):
    (found,) = tagger.tag("Lunch is at one. Canines are forbidden. The gate is green.", "You cannot bring a dog.")
    assert found.evidence(found.sentences[0]) == "Canines are forbidden."


def test_a_claim_that_needs_two_places_gets_both(tagger):
    passages = ["Blue Tide was written by Ana Ruiz.", "The shop opens at nine.", "Ana Ruiz grew up in Chile."]
    (sentence,) = tagger.tag(passages, "The writer of Blue Tide grew up in Chile.")[0].sentences
    assert {place.passage for place in (sentence.evidence, *sentence.more_evidence)} == {0, 2}


def test_only_the_false_date_is_flagged_and_a_refusal_makes_no_claim(tagger):
    rows = list(map(json.loads, (CASES / "refusal.jsonl").read_text().splitlines()))
    refusal, faithful, false = tagger.tag(*([row[name] for row in rows] for name in ("context", "answer", "question")))
    assert [one.sentences[0].verdict for one in (refusal, faithful, false)] == ["no_claim", "supported", "contradicted"]
    assert [one.flagged for one in (refusal, faithful, false)] == [False, False, True]
    assert marked(false) == [("1975", "C")] and false.evidence(false.sentences[0]) == "The bridge opened in 1931."


def test_courtesies_are_no_claims_and_citations_and_repeats_add_no_risk(tagger):
    texts = [
        FAITHFUL,
        f"Hello! {FAITHFUL} Hope that helps.",
        f"1. Therefore, {FAITHFUL[:-1]} (passage 3).",
        f"{FAITHFUL} " * 9,
    ]
    found = tagger.tag([PASSAGES] * 4, texts)
    assert [own.risk for own in found[2:]] == pytest.approx([found[0].risk] * 2)
    assert not any(own.spans for own in found)
    assert [one.verdict for one in found[1].sentences] == ["no_claim", "supported", "no_claim"]


def test_an_invented_clause_is_one_span_and_evidence_counts_in_the_passage_as_it_was_given(tagger):
    (found,) = tagger.tag(PASSAGES, "The bridge is made of steel, and has won several awards for its design.")
    ((text, tag),), (sentence,) = marked(found), found.sentences
    assert "won several awards" in text and "steel" not in text and (tag, sentence.verdict) == ("N", "unsupported")
    place = sentence.evidence
    assert (place.passage, PASSAGES[2][place.start : place.end]) == (2, "The bridge is made of steel.")


def test_an_error_against_the_last_paragraph_of_a_long_source_is_found(tagger):
    source = "\n\n".join(
        [*(f"Stall {n} of the market sells fruit and bread." for n in range(600)), "The ferry leaves at noon."]
    )
    right, wrong = tagger.tag(source, ["The ferry leaves at noon.", "The ferry leaves at midnight."])
    assert not right.flagged and wrong.flagged and wrong.evidence(wrong.sentences[0]) == "The ferry leaves at noon."


def test_a_json_record_is_read_by_its_fields(tagger):
    record = json.dumps({"model": "K2 kettle", "litres": 1.7, "cordless": True, "dishwasherSafe": False})
    right, wrong = tagger.tag(record, ["The K2 kettle is cordless.", "The K2 kettle is dishwasher safe."])
    assert (right.flagged, wrong.flagged) == (False, True)
    place = wrong.sentences[0].evidence
    assert record[place.start : place.end] == '"dishwasherSafe": false'


def test_another_language_and_script_need_no_setting(tagger):
    right, wrong = tagger.tag("The factory is in Lyon.", ["Завод находится в Лионе.", "Завод находится в Париже."])
    assert (right.flagged, wrong.flagged) == (False, True)


def test_a_script_that_no_backbone_knows_is_unscored(tagger):
    assert "cannot read" in tagger.tag("The factory is in Lyon.", "𐌰𐍄𐍄𐌰 𐌿𐌽𐍃𐌰𐍂 𐌸𐌿")[0].unscored


def test_a_guard_reads_the_source_once_and_each_sentence_once(tagger):
    passages = ["The museum opens at nine.", "Tickets cost 12 euros."]
    text = "The museum opens at nine. Tickets cost 30 euros. Tickets cost 12 euros."
    with (
        patch.object(retrieval, "facts_of", wraps=retrieval.facts_of) as parse,
        patch.object(Checker, "check", autospec=True, side_effect=Checker.check) as check,
    ):
        sent = list(tagger.guard(passages, iter(text)))
    assert sent == ["The museum opens at nine.", " Tickets cost 12 euros."]
    assert parse.call_count == 1
    assert [len(call.args[1]) for call in check.call_args_list] == [1, 1, 1]


def test_a_passages_title_is_evidence_and_its_id_is_no_claim(tagger):
    passages = [
        {"id": "kb-41", "title": "City Zoo", "text": "It opens at ten."},
        {"id": "kb-77", "title": "Harbour Museum", "text": "It opens at nine."},
    ]
    (found,) = tagger.tag(passages, "The Harbour Museum opens at nine [kb-41].")
    assert found.cited() == "The Harbour Museum opens at nine. [kb-77]"
    assert [citation.name for citation in found.wrong_citations] == ["kb-41"]


def test_near_marks_are_one_span_and_a_faint_far_one_is_none():
    assert list(spans_in(np.array([0.9, 0.1, 0.6, 0.1, 0.1, 0.1, 0.5, 0, 0, 0, 0.85]), 0.5)) == [
        range(3),
        range(10, 11),
    ]


@pytest.mark.parametrize(
    ("sentence", "span", "favoured", "tag"),
    [
        ("Afterwards it rained", range(1), 0, "N"),
        ("Mara left", range(1), 0, "W"),
        ("She quickly left", range(1, 2), 1, "N"),
        ("She took the car", range(3, 4), 1, "OB"),
        ("She took it", range(1, 2), 2, "N"),
        ("She lives in Rome", range(3, 4), 2, "C"),
        ("It opened in 1975", range(3, 4), 0, "C"),
        ("It opens at noon", range(3, 4), 3, "C"),
    ],
)
def test_a_kind_goes_only_on_words_that_can_be_of_it(sentence, span, favoured, tag):
    scores = np.tile(np.array([0, 0, 0, 0.5]) + np.eye(4)[favoured], (4, 1))
    assert kind_of(sentence.split(), span, scores, {"mara"}) == tag


@pytest.mark.parametrize(("words", "speakers", "tag"), [(2, {"mara"}, "W"), (3, {"mara"}, "N"), (2, set(), "N")])
def test_a_short_span_with_one_of_the_speakers_is_a_wrong_person(words, speakers, tag):
    scores = np.tile(np.eye(4)[3], (4, 1))
    assert kind_of(["Mara", "took", "cars", "home"], range(words), scores, {"mara"}, speakers) == tag


@pytest.mark.parametrize(("span", "tag"), [("her laptop", "OB"), ("her sister", "W"), ("her", "W"), ("to her", "W")])
def test_a_thing_is_no_person_for_having_an_owner(span, tag):
    words = ["Lent", *span.split()]
    scores = np.tile([0.5, 0.3, 0.1, 0.1], (len(words), 1))
    assert kind_of(words, range(1, len(words)), scores, {"mara"}, {"mara"}) == tag
