"""What every actor of a stream does around its work: load once, and live through the rows that it cannot take."""

import gc
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from inside_ray.actors.attempts import attempt, deaths_over
from inside_ray.actors.batches import with_extras
from inside_ray.actors.parcels import Parcel, delivered
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, is_out_of_memory

MOST_DEATHS = 2  # over a batch, before its rows go one by one; then over a row, before it is given up
MOST_GIVEN_UP = 4  # in one batch: past that, the fault is not the rows'
KILLS, TOO_LARGE = "it keeps killing its worker", "it does not fit in memory, even alone"


@dataclass(frozen=True)
class Setup:
    config: Config
    threads: int = 1
    stream: str = ""  # tells this stream's attempts from any other's
    parcels: Mapping[str, Parcel] = field(default_factory=dict)


class BatchActor:
    """Ray replaces a dead actor, and gives its batch to the new one, for ever."""

    def __init__(self, setup: Setup) -> None:
        self.config, self._setup = setup.config, setup
        self._loaded, self._most_rows, self._given_up = False, sys.maxsize, 0

    def reads(self) -> tuple[str, ...]:
        """How the settings begin that name the models and files that it opens."""
        return ()

    def load(self) -> None:
        """At the first batch: an error in a constructor reaches the driver only as text."""

    def process(self, batch: pa.Table) -> pa.Table:
        """A row that comes with a reason under `unscored` is passed on untried."""
        raise NotImplementedError

    def __call__(self, batch: pa.Table) -> pa.Table:
        work, self._given_up = self._name(batch), 0
        if not self._loaded:
            self._load(f"{work}/loading")
        deaths = deaths_over(work)
        with attempt(work):
            done = self._fitted(batch) if deaths < MOST_DEATHS else self._one_by_one(batch)
            table = pa.concat_tables(list(done), promote_options="permissive")
        return with_extras(table, **{f"restarts/{type(self).__name__}": deaths}) if deaths else table

    def _name(self, rows: pa.Table) -> str:
        return f"{self._setup.stream}/{type(self).__name__}/{rows['dataset'][0]}/{rows['position'][0]}"

    def _load(self, work: str) -> None:
        advice = "See what the model needs with `inside-ray plan`"
        if deaths_over(work) > MOST_DEATHS:
            raise InsideRayError(f"workers keep dying as they load, most likely for lack of memory. {advice}")
        gc.disable()  # the collector would walk the libraries again and again as they are imported
        try:
            with attempt(work):
                self.config = delivered(self.config, self._setup.parcels, self.reads())
                self.load()
        except (MemoryError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise InsideRayError(f"the model does not fit in a worker's memory. {advice}") from error
            raise
        finally:
            gc.freeze()
            gc.enable()
        if torch := sys.modules.get("torch"):  # Ray gives an actor with a fraction of a CPU one thread
            torch.set_num_threads(self._setup.threads)
        self._loaded = True

    def _one_by_one(self, batch: pa.Table) -> Iterator[pa.Table]:
        for row in (batch.slice(at, 1) for at in range(len(batch))):
            if deaths_over(work := f"{self._name(row)}/alone") >= MOST_DEATHS:
                yield self._give_up(row, KILLS)
                continue
            with attempt(work):
                yield from self._fitted(row)

    def _fitted(self, batch: pa.Table) -> Iterator[pa.Table]:
        """Out of memory halves the rows that are taken at once, for good, unless one row proves to be the cause."""
        usual = self._most_rows
        while len(batch):
            rows = batch.slice(0, self._most_rows) if self._most_rows < len(batch) else batch
            done = self._within_memory(rows)
            if done is None and len(rows) > 1:
                self._most_rows = len(rows) // 2
                continue
            if done is None:
                done, self._most_rows = self._give_up(rows, TOO_LARGE), usual
            batch = batch.slice(len(rows))
            yield done

    def _within_memory(self, rows: pa.Table) -> pa.Table | None:
        try:
            return self.process(rows)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        return None

    def _give_up(self, row: pa.Table, reason: str) -> pa.Table:
        self._given_up += 1
        if self._given_up > MOST_GIVEN_UP:
            raise InsideRayError(
                f"row after row is given up: {reason}. See run.log, and what the model needs with `inside-ray plan`"
            )
        return self.process(row.set_column(row.column_names.index("unscored"), "unscored", [[reason]]))
