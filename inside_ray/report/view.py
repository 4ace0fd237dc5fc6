"""What a task shows of its table, in the report and in the terminal."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from inside_ray.components import Fingerprint
from inside_ray.metrics.measure import Measure
from inside_ray.records import Floats
from inside_ray.report.grid import Grid, Marks
from inside_ray.report.listing import Listing
from inside_ray.runs.stored import StoredRun

if TYPE_CHECKING:
    from inside_ray.report.plots import Plot


@dataclass(frozen=True)
class Pairing:
    """How the rows of two runs meet, and what is compared on them."""

    asked: Callable[[pa.Table], Sequence[tuple[Hashable, ...]]]  # each row's question and source
    measures: Callable[[pa.Table], dict[str, Measure]]
    groups: Callable[[pa.Table], list[Hashable]]  # rows that are resampled together
    cells: Callable[[pa.Table], int] = len  # how wide the measures make a resample
    text: str = "answer"  # the column that tells apart rows that ask the same


@dataclass(frozen=True)
class Outcome:
    """What can go wrong with a row, by which one version of a system is worse than another."""

    name: str
    values: Floats  # 1 where it went wrong and 0 where not; infinite if unscored, and NaN with no label
    judge: Fingerprint  # of what says so
    is_score: bool = False  # whether the values are scores in place of 0 and 1
    covers: tuple[str, ...] = ()  # measures that would say the same again


class View(ABC):
    """Its methods are called only for runs that it `is_in`."""

    table: str
    pairing: Pairing

    def is_in(self, run: StoredRun) -> bool:
        return bool(run.folder.batch_files(self.table))

    def rows(self, run: StoredRun) -> pa.Table:
        """Those that `pairing` compares."""
        return run.folder.read(self.table)

    @abstractmethod
    def outcomes(self, run: StoredRun, table: pa.Table) -> list[Outcome]:
        """The most telling first. The table is of `rows`, or only its numbers, from a store with no texts."""

    @abstractmethod
    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        """The rows. `shared_by` listings share the page's room."""

    def facts(self, run: StoredRun) -> dict[str, str]:
        """The model and the main settings, with which a report opens."""
        return {}

    def terms(self, run: StoredRun) -> dict[str, str]:
        """The meanings of its own words, with which a report ends."""
        return {}

    def plots(self, run: StoredRun) -> Iterable["Plot"]:
        return ()

    def shared_plots(self, runs: Sequence[StoredRun]) -> Iterable["Plot"]:
        """Those that set several runs side by side."""
        return ()

    def highlights(self, run: StoredRun) -> Iterable[Grid | Marks]:
        """What the terminal shows below the metrics."""
        return ()

    def notes(self, run: StoredRun) -> Iterable[str]:
        return ()
