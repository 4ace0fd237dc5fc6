"""What the correctness rules call right."""

import pytest

from inside_ray.config.schema import Data, Scoring
from inside_ray.data.sources import Reading, read_rows
from inside_ray.metrics.rules import RULES, Rule, contains, exact_match
from inside_ray.records import QARow
from tests.tiny import CASES


def right_ones(name, rule):
    rows = read_rows(Data(sources=[str(CASES / "answers" / name)]), Reading.ANSWERS)
    return [row.id for row in rows if RULES[rule].match(row, row.answer, None) > RULES[rule].threshold(Scoring())]


@pytest.mark.parametrize(
    ("name", "rule", "right"),
    [
        ("wrong-number.csv", "contains", ["control"]),
        ("same-number.csv", "contains", ["cents", "zero", "thousands"]),
        ("letter-a.csv", "contains", ["A", "B", "bare"]),
        *(("think-block.jsonl", rule, ["right"]) for rule in ("contains", "rouge_l", "exact")),
    ],
)
def test_the_right_answers_are_right(name, rule, right):
    assert right_ones(name, rule) == right


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        *[("It is −7.", "-7"), ("minus 7 degrees", "-7"), ("-$5", "-5"), ("答案是-7", "-7"), ("- 7", "7")],
        *[("2.50", "2.5"), (".5", "0.5"), ("2,5", "2.5"), ("2½", "2.5"), ("1/2", "0.5"), ("1e3", "1,000")],
        *[("1,00,000", "100000"), ("1\u202f000", "1000"), ("5kg", "5 kg"), ("50%", "50"), ("٧", "7"), ("1,2,3", "2")],
        *[("1990-1995", "1995"), ("1990 –1995", "1990 1995"), ("COVID-19", "Covid 19"), ("7/20/1969", "1969")],
        *[("July 20th, 1969", "July 20 1969"), ("It was 1969.", "1969"), ("No.5", "5"), ("km²", "km2")],
        *[("vitamin a is it", "Vitamin A"), ("The answer is A.", "A"), ("A is right", "A"), ("(a)", "A")],
        *[("in A minor", "A minor"), ("Tale of Two Cities", "A Tale of Two Cities"), ("the dog", "a dog")],
        *[
            ("Once Upon A Time", "Once upon a time"),
            ("once upon a time", "Once Upon A Time"),
            ("Beatles", "The Beatles"),
        ],
        *[("c++", "C++"), ("X-ray", "X ray"), ("Cafe\u0301", "café"), ("東京です", "東京"), ("The The", "the the")],
    ],
)
def test_another_spelling_is_contained(answer, reference):
    assert contains(answer, reference)


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        *[("7", "−7"), ("−7", "7"), ("(-7)", "7"), ("2.5", "5"), ("2.5", "2"), ("2,5", "5"), ("25", "2.5")],
        *[("1,000", "1"), ("1/2", "2"), ("3:30", "30"), ("1.2.3", "1.2"), ("H2O", "2"), ("1990s", "1990")],
        *[("10²", "102"), ("12345678901234567891", "12345678901234567890"), ("9" * 5000, "9")],
        *[("Vitamin C", "Vitamin A"), ("hepatitis b", "hepatitis a"), ("B is a pear", "A"), ("C minor", "A minor")],
        *[("C#", "C"), ("C", "C++"), ("O+", "O-"), ("I'd say B", "D"), ("", "A"), ("", "the")],
    ],
    ids=lambda text: text[:20],
)
def test_another_number_or_letter_is_not(answer, reference):
    assert not contains(answer, reference)


def test_composed_and_decomposed_accents_match_exactly():
    assert exact_match("Cafe\u0301", "Café")


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        ("<think>a</think>\nb", "b"),
        ("a</think>b", "b"),
        ("<think>a, and cut off", ""),
        ("b<THINKING>a</THINKING>c<think>d</think>", "b c"),
        (" I think so", " I think so"),
    ],
)
def test_no_rule_is_shown_the_reasoning(answer, read):
    shown = []
    Rule(lambda row, text, helpers: shown.append(text)).match(QARow(question="q"), answer, None)
    assert shown == [read]
