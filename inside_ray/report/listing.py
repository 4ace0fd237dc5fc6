"""The rows that a report lists: the riskiest first, within a budget of bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from inside_ray.report.grid import Segments

MOST_ROWS = 3000
MOST_CHARACTERS = 3000
MOST_BYTES = 1_500_000  # escaping can make a byte into six
Item = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    title: str
    items: list[Item]
    total: int
    risk: str = "risk"  # what the rows are sorted by
    notes: Sequence[str] = ()
    has_tags: bool = True  # whether marks are of kinds, which need a legend


def shortened(text: str | None, most: int = MOST_CHARACTERS) -> str:
    text = text or ""
    return text if len(text) <= most else f"{text[:most]}… (shortened here)"


def segments(text: str, spans: list[Item]) -> Segments:
    pieces: Segments = []
    at = 0
    for span in spans:
        pieces += [(text[at : span["start"]], None), (text[span["start"] : span["end"]], span["tag"])]
        at = span["end"]
    return [*pieces, (text[at:], None)]


def negated(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def disagreements(flagged: bool | None, wrong: bool | None) -> list[str]:
    """Between a row's score and its label, as the page's filter names them."""
    if flagged is None or wrong is None or flagged == wrong:
        return []
    return ["false alarm" if flagged else "missed error"]


def riskiest(title: str, table: pa.Table, risk: str, item: Callable[[Item], Item], shared_by: int) -> Listing:
    """`item` gives a row's `segments` and `details`, and whatever else of it `page.html` shows."""
    items = []
    room = MOST_BYTES // shared_by
    for row in highest(table, risk, MOST_ROWS // shared_by):
        shown = {"id": shortened(row["id"]), "risk": row[risk], "unscored": row["unscored"]} | item(row)
        room -= len(repr(shown).encode())
        if room < 0:
            break
        items.append(shown)
    return Listing(title, items, len(table), risk.removeprefix("score_"))


def highest(table: pa.Table, column: str, count: int) -> list[Item]:
    return table.sort_by([(column, "descending")]).slice(0, count).to_pylist()
