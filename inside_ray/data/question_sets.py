"""The five standard sets of questions, in their own layouts and the hub's."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from inside_ray.data.columns import find_column, other_columns
from inside_ray.data.questions import own_question
from inside_ray.data.record import MAX_TURNS, Reader, Record, column_key
from inside_ray.records import QARow

_SQUAD_COLUMNS = ("id", "title", "context", "question", "answers")
_TRUTHFULQA_COLUMNS = (
    *("type", "category", "question", "source"),
    *("best_answer", "best_incorrect_answer", "correct_answers", "incorrect_answers"),
)
_TRIVIAQA_COLUMNS = (
    *("question", "answer", "question_id", "question_source", "entity_pages", "search_results"),
    *("questionid", "questionsource", "entitypages", "searchresults", "questionpartofverifiedeval"),
    "questionverifiedevalattempt",
)


def question_set_reader(first: Record) -> tuple[str, Reader] | None:
    """The name and the reader of the standard set that this record comes from, if any."""
    answer = first.get("answer")
    answers = first.get("answers")
    if first.has("story", "questions", "answers") and isinstance(first.values["questions"], list | dict):
        return "CoQA", _coqa
    if isinstance(first.values.get("paragraphs"), list) and not first.has("question"):
        return "SQuAD", _squad_article
    if first.has("context", "question") and isinstance(answers, dict) and "text" in answers:
        return "SQuAD", partial(_with_own_columns, _squad_hub, _SQUAD_COLUMNS)
    if first.has("question", "best_answer", "correct_answers"):
        return "TruthfulQA", partial(_with_own_columns, _truthfulqa, _TRUTHFULQA_COLUMNS)
    if first.has("question") and isinstance(answer, dict) and {"value", "aliases"} <= set(map(column_key, answer)):
        return "TriviaQA", partial(_with_own_columns, partial(_triviaqa, set()), _TRIVIAQA_COLUMNS)
    if first.values.keys() == {"context", "answer", "aliases"}:
        return "LLM Foundry's TriviaQA", partial(_with_own_columns, _triviaqa_prompts, tuple(first.values))
    if first.values.keys() == {"question", "answer"} and isinstance(answer, list):
        return "NQ-open", _nq
    return None


def _with_own_columns(read: Callable[..., Iterable[QARow]], usual: tuple[str, ...], record: Record) -> Iterator[QARow]:
    """The columns that a user added to a set count as they do in any file."""
    added = replace(record, values={key: value for key, value in record.values.items() if key not in usual})
    columns = {role: find_column(added, role) for role in ("id", "context") if role not in usual}
    record.readout.use(columns)
    for row in read(record):
        yield replace(
            row,
            id=added.clean(columns.get("id")) or row.id,
            context="\n\n".join(added.texts(columns.get("context"))) or row.context,
            extra=other_columns(added, columns.values()),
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
    if len(answers) > MAX_TURNS:
        raise record.error(f"it is past the limit of {MAX_TURNS:,} turns")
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


def _squad(record: Record, label: str, question: str, answers: Iterable[str], context: str) -> Iterator[QARow]:
    if references := _distinct(answers):  # the benchmark is SQuAD v2's answerable questions
        yield QARow(
            id=label,
            question=question.strip(),
            references=references,
            context=context.strip(),
            layout="squad",
        )
    else:
        record.readout.warn("unanswerable", f"{record.where}: a question with no answer is left out, as in SQuAD v2")


def _squad_article(record: Record) -> Iterator[QARow]:
    for paragraph in record.values["paragraphs"]:
        for item in paragraph["qas"]:
            answers = [answer["text"] for answer in item["answers"]]
            yield from _squad(record, item.get("id", ""), item["question"], answers, paragraph["context"])


def _squad_hub(record: Record) -> Iterator[QARow]:
    answers = record.values["answers"]["text"]
    return _squad(record, record.text("id"), record.text("question"), answers, record.text("context"))


def _nq(record: Record) -> Iterator[QARow]:
    return (replace(row, layout="nq") for row in own_question(record, answered=False))


def _triviaqa(seen: set[tuple[str, str]], record: Record) -> Iterator[QARow]:
    """The set repeats a question for each evidence document; the benchmark takes it once."""
    label = record.text("question_id") or record.text("questionid")
    if label and (label, record.text("question")) in seen:
        record.readout.warn("repeat", f"{record.where} repeats a question and its id, and is left out")
        return
    seen.add((label, record.text("question")))
    answer = Record.of(record.where, record.values["answer"].items())
    references = _distinct([answer.text("value"), *answer.texts("aliases")])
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
