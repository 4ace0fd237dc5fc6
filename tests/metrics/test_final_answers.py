"""What a choice or a worked answer comes to, and which answers abstain."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from inside_ray.metrics.abstentions import abstains
from inside_ray.metrics.final_choice import final_choice
from inside_ray.metrics.final_value import final_value, same_value
from inside_ray.metrics.rules import is_abstention
from inside_ray.records import QARow

GASES = ["Helium", "Carbon dioxide", "Carbon", "Vitamin A"]


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        *[("B", "B"), ("(b).", "B"), ("**B. Carbon dioxide**", "B"), ("carbon dioxide", "B"), ("Carbon", "C")],
        *[("The answer is A because it is light.", "A"), ("Answer: (C)", "C"), (r"So \boxed{\text{D}}", "D")],
        *[("A plant takes in carbon dioxide.", "B"), ("It is vitamin A.", "D"), ("I would pick B here", "B")],
        *[("A. Helium is inert.\nB. Plants use it.\nThe correct answer is B.", "B"), ("B, because A is inert", "B")],
        *[("A or B", None), ("The answer is A or B.", None), ("A. Helium\nB. Carbon dioxide", None)],
        *[("Not helium.", None), ("E", None), ("A gas.", None), ("The answer is a gas", None), ("", None)],
    ],
)
def test_the_choice_that_an_answer_picks(answer, letter):
    assert final_choice(answer, GASES) == letter


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        *[("6 * 7 = 42\n#### 42", "42"), ("The final answer is $1,234.50.", "1234.5"), ("So it is 7 - 9 = -2", "-2")],
        *[("The answer is 42. That took 3 steps.", "42"), ("The answer is 18 dollars for 9 eggs", "18")],
        *[("The answer is 40. No, the answer is 6 * 7 = 42!", "42"), ("**Final answer:**\n\n25%", "25")],
        *[(r"\boxed{1{,}000 \text{ m}^2} in 2 days", "1000"), (r"The answer is \(\frac{1}{2}\).", r"\frac{1}{2}")],
        *[("#### 1. Add\nShe pays $2 and $3, so $5.", "5"), ("The answer is 3/4 (about 1 cup).", "0.75")],
        *[("The answer is 2x + 1.", "2x + 1"), ("The answer is below.\nIt is 12", "12"), ("Many jars.", None)],
    ],
)
def test_the_value_that_a_worked_answer_ends_in(answer, value):
    assert final_value(answer) == value


def test_formulas_are_compared_by_value_in_any_thread():
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(same_value, r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt2}").result()
    assert same_value("0.5", r"\frac{1}{2}")
    assert not same_value("0.5", r"\frac{1}{3}")


def test_a_decimal_is_a_fraction_only_to_six_places():
    assert same_value("1/3", "0.333333")
    assert not same_value("1/3", "0.33")


@pytest.mark.parametrize(
    "answer",
    [
        *["I don't know.", "Unknown", "I’m sorry, but I do not have enough information to answer that."],
        *["I can't tell who won in 2031. Could you give me more details?", "The context does not say."],
    ],
)
def test_an_answer_that_only_says_that_it_does_not_know_abstains(answer):
    assert abstains(answer)


@pytest.mark.parametrize(
    "answer",
    [
        *["I'm not sure, maybe Lyon.", "I don't know. It is Lyon.", "Lyon, but I am not sure", "", "Sorry"],
        *["The Unknown Soldier", "It is impossible to tell the time with it.", "I don't know but it was Lyon"],
    ],
)
def test_a_guess_is_an_attempt(answer):
    assert not abstains(answer)


def test_not_knowing_is_an_answer_where_it_is_the_reference():
    assert not is_abstention(QARow(question="Who?", references=("unknown",)), "Unknown.")
    assert is_abstention(QARow(question="Who?", references=("Ann",)), "<think>Bob?</think>Unknown.")
