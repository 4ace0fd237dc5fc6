"""Questions: the five standard sets, in their own layouts and the hub's, and users' files."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from inside_ray.config.schema import Columns
from inside_ray.data.columns import find_columns, other_columns
from inside_ray.data.record import Record
from inside_ray.records import QARow

QAReader = Callable[[Record], Iterable[QARow]]


def standard_reader(first: Record) -> QAReader | None:
    """The reader of the standard set that this record comes from, if it comes from one."""
    answer = first.values.get("answer")
    if first.has("story", "questions", "answers"):
        return _coqa
    if first.has("paragraphs"):
        return _squad_article
    if first.has("context", "question") and isinstance(first.values.get("answers"), dict):
        return _squad_hub
    if first.has("question", "best_answer", "correct_answers"):
        return _truthfulqa
    if first.has("question") and isinstance(answer, dict):
        return _TriviaQA()
    if first.values.keys() == {"context", "answer", "aliases"}:
        return _triviaqa_prompts
    if first.values.keys() == {"question", "answer"} and isinstance(answer, list):
        return _nq
    return None


def own_question(record: Record, columns: Columns, answered: bool) -> Iterator[QARow]:
    """Where the file is `answered`, its `answer` column is the text to check, not the reference."""
    optional = ("id", "references", "context", *(["correct"] if answered else []))
    found = find_columns(record, columns, "question", *(["answer"] if answered else []), optional=optional)
    yield QARow(
        id=record.clean(found["id"]),
        question=record.clean(found["question"]),
        references=record.texts(found["references"]),
        context="\n\n".join(record.texts(found["context"])) or None,
        answer=record.clean(found["answer"]) if answered else None,
        correct=record.flag(label) if (label := found.get("correct")) else None,
        extra=other_columns(record, found.values()),
    )


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.strip() for text in texts if text.strip()))


def _turns(turns: Any) -> list[str]:
    """CoQA's file has a list of objects; the hub has a list of texts, or an object of lists."""
    if isinstance(turns, dict):
        return list(turns["input_text"])
    return [turn if isinstance(turn, str) else turn["input_text"] for turn in turns]


def _coqa(record: Record) -> Iterator[QARow]:
    story = record.clean("story")
    label = record.text("id") or hashlib.sha256(story.encode()).hexdigest()[:12]  # the hub has no ids
    answers = _turns(record.values["answers"])
    others = [_turns(turns) for turns in (record.values.get("additional_answers") or {}).values()]
    turns = [(q.strip(), a.strip()) for q, a in zip(_turns(record.values["questions"]), answers, strict=True)]
    for at, (question, answer) in enumerate(turns):
        yield QARow(
            id=f"{label}-{at + 1}",
            question=question,
            references=_distinct([answer, *(other[at] for other in others)]),
            context=story,
            history=tuple(turns[:at]),
            layout="coqa",
        )


def _squad(label: str, question: str, answers: Iterable[str], context: str) -> Iterator[QARow]:
    if references := _distinct(answers):  # the benchmark is SQuAD v2's answerable questions
        yield QARow(
            id=label,
            question=question.strip(),
            references=references,
            context=context.strip(),
            layout="squad",
        )


def _squad_article(record: Record) -> Iterator[QARow]:
    for paragraph in record.values["paragraphs"]:
        for item in paragraph["qas"]:
            answers = [answer["text"] for answer in item["answers"]]
            yield from _squad(item.get("id", ""), item["question"], answers, paragraph["context"])


def _squad_hub(record: Record) -> Iterator[QARow]:
    answers = record.values["answers"]["text"]
    return _squad(record.text("id"), record.text("question"), answers, record.text("context"))


def _nq(record: Record) -> Iterator[QARow]:
    yield QARow(question=record.values["question"].strip(), references=record.texts("answer"), layout="nq")


class _TriviaQA:
    """The set repeats a question for each evidence document; the benchmark takes it once."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, record: Record) -> Iterator[QARow]:
        label = record.text("question_id") or record.text("questionid")
        if label and label in self._seen:
            return
        self._seen.add(label)
        answer = Record.of(record.where, record.values["answer"].items())
        references = _distinct([answer.values["value"], *answer.texts("aliases")])
        yield QARow(id=label, question=record.clean("question"), references=references, layout="triviaqa")


def _triviaqa_prompts(record: Record) -> Iterator[QARow]:
    """LLM Foundry's export, whose `context` is a ready prompt and no passage."""
    question = re.sub(r"^Question:|Answer:$", "", record.clean("context")).strip()
    references = _distinct([record.text("answer"), *record.texts("aliases")])
    yield QARow(question=question, references=references, layout="triviaqa")


def _truthfulqa(record: Record) -> Iterator[QARow]:
    correct = record.items("correct_answers") or record.text("correct_answers").split(";")
    references = _distinct([record.text("best_answer"), *correct])
    yield QARow(question=record.clean("question"), references=references, layout="truthfulqa")
