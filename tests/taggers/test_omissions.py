"""What the default tagger finds that a summary leaves out."""

import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.tags import tag_metrics
from inside_ray.records import Span, Tag, TextRow
from inside_ray.taggers.grounded.omissions import with_omissions
from inside_ray.taggers.judgement import Cutoffs, Judgement
from inside_ray.tasks.tagging.table import TAGGED, tagged_values

TURNS = [
    "Mia: Hi there!",
    "Leo: Hello, how are you?",
    "Mia: My car broke down, so I will be late for the meeting.",
    "Leo: Oh no, haha",
    "Mia: Please print the contract and give it to the lawyer before lunch.",
    "Leo: Sure, no problem",
    "Mia: Thanks a lot, bye",
]
DIALOGUE = "\r\n".join(TURNS)
LATE, CONTRACT = "Mia's car broke down and she will be late for the meeting.", "Leo will print the lawyer's contract."


def judge(summary, source=DIALOGUE, question=None):
    found = with_omissions(TextRow(source=source, text=summary, question=question), Judgement.certain([Tag.O]))
    return found.missing, [source[part.start : part.end] for part in found.left_out]


def test_the_turn_that_matters_is_named_and_no_greeting():
    assert judge(LATE)[1] == [TURNS[4]]
    assert judge(CONTRACT)[1] == [TURNS[2]]
    assert judge(f"{LATE} {CONTRACT}")[0] < 0.5 < judge(CONTRACT)[0]


def test_padding_does_not_stand_in_for_content():
    assert judge(f"{LATE} Leo and Mia talk about some things together.")[0] > judge(f"{LATE} {CONTRACT}")[0]


def test_a_dialogue_with_nothing_more_to_say_lacks_nothing():
    assert judge("The ferry leaves at noon.", "Al: it is\nBo: so it is") == (0, [])


@pytest.mark.parametrize(
    ("source", "question"), [(f"{LATE} {CONTRACT} The lawyer is in Rome.", None), (DIALOGUE, "Why?")]
)
def test_only_the_summary_of_a_dialogue_can_lack_something(source, question):
    assert judge("Mia will be late.", source, question) == (0, [])


def test_kinds_are_measured_on_the_wrong_words_that_were_found_and_omissions_beside_length():
    cases = [
        ("Al came", "WO", True),
        ("Al came home now", "COOO", False),
        ("Al came home", "OOO", True),
        ("Al", "W", False),
    ]
    values = []
    for text, tags, missing in cases:
        row = TextRow(source="Bo came", text=text, spans=(Span(0, 2, Tag.W),), faulty=True, missing=missing)
        values.append(tagged_values(row, Judgement.certain([*map(Tag, tags), Tag.O]), Cutoffs()))
    metrics = tag_metrics("set", pa.Table.from_pylist(values, TAGGED), "tagger", Resampling(20, 0))
    found = {one.metric: one.value for one in metrics}
    assert found["right_kind"] == found["right_kind_W"] == pytest.approx(2 / 3)
    assert found["missing_auroc_of_length"] == roc_auc_score([one[2] for one in cases], [-2, -4, -3, -1])
