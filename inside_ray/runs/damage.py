"""A run folder that has lost files, or holds some that are cut short: how to tell, and how to go on."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from inside_ray.errors import InsideRayError, first_line
from inside_ray.runs.folder import ANSWERS, EMPTY_PART, SIGNALS, SUMMARIES, SUMMARY, Manifest, RunFolder
from inside_ray.stores import Location

_COMMANDS_WITH_TABLES = ("eval", "score", "tag", "summarize", "train probe")


def check_whole(folder: RunFolder, manifest: Manifest, summary: dict[str, Any]) -> None:
    """Refuses a finished run whose tables do not hold the rows that its summary counts."""
    if manifest.command in _COMMANDS_WITH_TABLES:
        stored, counted = _stored_rows(folder), summary["rows"]["read"]
        if stored != counted:
            raise _damaged(folder, f"its tables hold {stored:,} rows, but {SUMMARY} counts {counted:,}")


def check_signals(folder: RunFolder) -> None:
    """Refuses a run that has kept the signals of only some answers."""
    if folder.parts(SIGNALS) and (lost := _without_signals(folder)):
        raise _damaged(folder, f"{SIGNALS}/{lost[0].name} is missing")


def clear_damage(folder: RunFolder, manifest: Manifest) -> list[str]:
    """Removes whatever cannot be read or no longer holds, so that the run makes it again. Says what it found."""
    if manifest.command not in _COMMANDS_WITH_TABLES:
        return []
    parts = (path for table in (ANSWERS, SUMMARIES, SIGNALS) for path in folder.parts(table).values())
    unusable = [path for path in parts if not _is_whole(path)]
    found = [f"{path.parent.name}/{path.name} cannot be read" for path in unusable]
    for path in unusable:
        path.unlink()
    # A sweep's points keep no signals, and a user may remove the whole table to save room.
    if folder.parts(SIGNALS) or (
        (folder.path / SIGNALS / EMPTY_PART).exists() and not manifest.settings.get("from_run")
    ):
        for path in _without_signals(folder):
            found += [] if path.name in str(found) else [f"{SIGNALS}/{path.name} is missing"]
            path.unlink()
    if (summary := folder.path / SUMMARY).exists():
        counted, stored = _counted_rows(folder), _stored_rows(folder)
        if counted is None:
            found.append(f"{SUMMARY} cannot be read")
        elif counted != stored:
            found.append(f"the tables hold {stored:,} of its {counted:,} rows")
        if found:
            summary.unlink()
    return found


def _counted_rows(folder: RunFolder) -> int | None:
    with suppress(InsideRayError, LookupError, TypeError):
        return int((folder.read_json(SUMMARY) or {})["rows"]["read"])
    return None


def _stored_rows(folder: RunFolder) -> int:
    count = 0
    for path in (path for table in (ANSWERS, SUMMARIES) for path in folder.parts(table).values()):
        try:
            with path.open("rb") as file:
                count += pq.read_metadata(file).num_rows
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _damaged(folder, f"{path.parent.name}/{path.name} cannot be read") from error
    return count


def _without_signals(folder: RunFolder) -> list[Location]:
    signals = folder.parts(SIGNALS)
    return [path for name, path in folder.parts(ANSWERS).items() if name not in signals]


def _is_whole(path: Location) -> bool:
    """The bytes are fetched first: a store that fails to give them is no reason to remove a part."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error
    try:
        pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read().validate(full=True)
    except (pa.ArrowException, OSError, ValueError):
        return False
    return True


def _damaged(folder: RunFolder, problem: str) -> InsideRayError:
    return InsideRayError(f"{folder.path} is damaged: {problem}. Run its command again to make the lost rows")
