"""What was made of a source: which column has which role, and what was skipped or decided."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

MOST_NAMES = 30


@dataclass
class Readout:
    source: str = ""
    layout: str | None = None  # the public set whose layout it has
    files: list[str] = field(default_factory=list)  # where it is a folder or a glob
    roles: dict[str, list[str]] = field(default_factory=dict)  # the columns seen in each role
    carried: dict[str, None] = field(default_factory=dict)
    passed_over: set[str] = field(default_factory=set)  # columns that could have been the text
    drawn: str = ""  # how its rows were sampled
    conversations: int = 0  # so far; one with no id goes by its number
    other_reading: str = ""  # advice to add, should a column not be columns
    _warnings: dict[str, tuple[str, int]] = field(default_factory=dict)

    def use(self, columns: Mapping[str, str | None]) -> None:
        for role, column in columns.items():
            if column and column not in self.roles.setdefault(role, []):
                self.roles[role].append(column)

    def warn(self, kind: str, text: str, *, once: bool = False) -> None:
        """The first of a kind is kept. The rest are counted, unless it is said `once`."""
        first, count = self._warnings.get(kind, (text, 0))
        self._warnings[kind] = first, 1 if once else count + 1

    @property
    def used(self) -> set[str]:
        return {column for columns in self.roles.values() for column in columns}

    @property
    def only_carried(self) -> list[str]:
        used = self.used
        return [column for column in self.carried if column not in used]

    def opening(self) -> str:
        parts = [f"it has the layout of {self.layout}"] if self.layout else []
        if self.drawn:
            parts.append(self.drawn)
        if self.roles:
            parts.append(", ".join(f"{role} = {' or '.join(columns)}" for role, columns in self.roles.items()))
        if carried := self.only_carried:
            parts.append(f"only carried: {listed(carried)}")
        files = f" ({listed(self.files)})" if self.files else ""
        return f"Reading {self.source}{files}: {'; '.join(parts)}"

    def warnings(self) -> Iterator[str]:
        for text, count in self._warnings.values():
            yield f"Warning: {text}" + (f" (and {count - 1:,} more like it)" if count > 1 else "")


def lines_of(readouts: Iterable[Readout]) -> list[str]:
    return [line for readout in readouts for line in (readout.opening(), *readout.warnings())]


def listed(names: Iterable[str]) -> str:
    """Short enough for a message."""
    short = [name[:60] for name in names]
    return ", ".join(short[:MOST_NAMES]) + (f" and {len(short) - MOST_NAMES:,} more" if short[MOST_NAMES:] else "")
