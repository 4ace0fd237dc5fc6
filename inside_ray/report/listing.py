"""The rows that a report lists: the riskiest first, within a budget of bytes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

MOST_ROWS, MOST_BYTES, MOST_CHARACTERS = 3000, 1_500_000, 3000  # escaping can make a byte into six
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


def segments(text: str, spans: list[Item]) -> Iterator[tuple[str, str | None]]:
    """The text in segments, each with its tag or None."""
    at = 0
    for span in spans:
        yield text[at : span["start"]], None
        yield text[span["start"] : span["end"]], span["tag"]
        at = span["end"]
    yield text[at:], None


def disagreements(flagged: bool | None, wrong: bool | None) -> list[str]:
    """Between a row's score and its label, as the page's filter names them."""
    if flagged is None or wrong is None or flagged == wrong:
        return []
    return ["false alarm" if flagged else "missed error"]


def riskiest(title: str, table: pa.Table, risk: str, item: Callable[[Item], Item], shared_by: int) -> Listing:
    """Items have `segments`, `details`, and perhaps `heading`, `reference`, `verdict`, `disagreements`, `findings`."""
    items, room = [], MOST_BYTES // shared_by
    for row in table.sort_by([(risk, "descending")]).slice(0, MOST_ROWS // shared_by).to_pylist():
        own = {"id": shortened(row["id"]), "risk": row[risk], "unscored": row["unscored"]} | item(row)
        if (room := room - len(repr(own).encode())) < 0:
            break
        items.append(own)
    return Listing(title, items, len(table), risk.removeprefix("score_"))
