"""`inside-ray data`: the rows as a command reads them."""

import sys
from dataclasses import asdict
from typing import Any

from inside_ray.cli.messages import Messages, json_line
from inside_ray.config.schema import Data, Draw
from inside_ray.data.labels import LABEL_COLUMNS
from inside_ray.data.readout import Readout, lines_of
from inside_ray.data.record import AnyRow
from inside_ray.data.sources import Reading, preview_reading, read_rows
from inside_ray.errors import InsideRayError
from inside_ray.records import QARow, TextRow
from inside_ray.text.words import gold_tags

READINGS = {"tag": Reading.SUMMARIES, "score": Reading.ANSWERS, "eval": Reading.ANY, "summarize": Reading.DIALOGUES}


def print_rows(data: Data, limit: int | None, draw: Draw | None, command: str | None) -> None:
    """Each source opens with its columns' roles. Warnings come last, since any row may add one."""
    reading = READINGS[command] if command else _likeliest_reading(data)
    readouts: list[Readout] = []
    messages = Messages()
    opened = 0
    for row in read_rows(data, reading, limit, readouts, draw=draw):
        if opened < len(readouts):
            sys.stdout.flush()
            messages.say([readouts[-1].opening()])
            opened = len(readouts)
        shown = _question(row) if isinstance(row, QARow) else _text(row)
        sys.stdout.buffer.write(json_line(shown | _known(unscored=row.unreadable)).encode())
    sys.stdout.flush()
    messages.say(lines_of(readouts))


def _likeliest_reading(data: Data) -> Reading:
    """Conversations and labelled answers are for `tag`, and so is whatever only `tag` can read."""
    reading = preview_reading(data)
    readouts: list[Readout] = []
    text = _first_row(data, Reading.SUMMARIES, readouts)
    if not isinstance(text, TextRow):
        return reading
    usual = _first_row(data, reading, [])
    if usual is None or not {"chat log", *LABEL_COLUMNS}.isdisjoint(readouts[0].roles):
        reading = Reading.SUMMARIES
    if isinstance(usual, QARow):
        command = next(name for name in READINGS if READINGS[name] is reading)
        Messages().say([f"As `{command}` reads it. For another command, add --for {'|'.join(READINGS)}"])
    return reading


def _first_row(data: Data, reading: Reading, readouts: list[Readout]) -> AnyRow | None:
    try:
        return next(read_rows(data, reading, 1, readouts))
    except InsideRayError:
        return None


def _known(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _question(row: QARow) -> dict[str, Any]:
    return {"id": row.id, "question": row.question, "references": row.references, "context": row.context} | _known(
        history=row.history or None,
        system=row.system,
        answer=row.answer,
        correct=row.correct,
        samples=row.samples,
        sentences=row.sentences,
        sentence_labels=row.sentence_labels,
    )


def _text(row: TextRow) -> dict[str, Any]:
    passages: Any = () if row.nothing_retrieved else row.given_passages or None
    if row.origins:
        pairs = zip(row.origins, row.passages, strict=True)
        passages = [_known(**asdict(origin), text=text) for origin, text in pairs]
    return _known(
        id=row.id,
        turn=row.turn,
        question=row.question,
        dialogue=row.source,
        summary=row.text,
        passages=passages,
        tags=gold_tags(row),
        faulty=row.faulty,
        missing=row.missing,
        reference_summary=row.reference,
    )
