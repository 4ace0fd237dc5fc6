"""The rows that a report lists: the riskiest first, within a budget of bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.report.grid import Segments

MOST_ROWS = 3000
MOST_CHARACTERS = 3000
MOST_BYTES = 1_500_000  # escaping can make a byte into six
Item = dict[str, Any]
_STATE = "its state"  # a column named as none of the user's can be
_STATES = ("flagged", "unscored", "passed")


@dataclass(frozen=True)
class Listing:
    title: str
    items: list[Item]
    total: int
    risk: str = "risk"  # what the rows are sorted by
    notes: Sequence[str] = ()
    has_tags: bool = False  # whether marks are of kinds, which need a legend
    text: str = "answer"  # what a row's text is called


def shortened(text: str | None, most: int = MOST_CHARACTERS) -> str:
    text = text or ""
    return text if len(text) <= most else f"{text[:most]}… (shortened here)"


def row_name(row: Item) -> str:
    return shortened(row["id"]) + (f", turn {row['turn']}" if row.get("turn") else "")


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


def riskiest(
    title: str, table: pa.Table, risk: str, item: Callable[[Item], Item], shared_by: int, flags: Any = None
) -> Listing:
    """`item` gives a row's `segments` and `details`, and whatever else of it `page.html` shows.

    With `flags`, the flagged rows come first and then those with no verdict, so neither is crowded out.
    """
    order = [(risk, "descending")]
    if flags is not None:
        table = table.append_column(_STATE, pc.if_else(flags, 0, 2).fill_null(1))
        order.insert(0, (_STATE, "ascending"))
    items = []
    room = MOST_BYTES // shared_by
    for row in table.take(pc.sort_indices(table, order)[: MOST_ROWS // shared_by]).to_pylist():
        shown = {"id": row_name(row), "risk": row[risk], "unscored": row["unscored"]} | item(row)
        shown["state"] = _STATES[row[_STATE]] if flags is not None else None
        room -= len(repr(shown).encode())
        if room < 0:
            break
        items.append(shown)
    return Listing(title, items, len(table), risk.removeprefix("score_"))


def highest(table: pa.Table, column: str, count: int) -> list[Item]:
    return table.sort_by([(column, "descending")]).slice(0, count).to_pylist()
