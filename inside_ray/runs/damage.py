"""A run folder whose files are lost or cut short: how to tell, and how to go on."""

from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from inside_ray.errors import InsideRayError, first_line
from inside_ray.runs.folder import ANSWERS, EMPTY_FILE, SIGNALS, SUMMARIES, SUMMARY, Manifest, RunFolder
from inside_ray.stores import Location

_COMMANDS_WITH_TABLES = ("eval", "score", "tag", "summarize", "train probe")


def check_whole(folder: RunFolder, manifest: Manifest, summary: dict[str, Any]) -> None:
    """Refuses a finished run whose tables do not hold the rows that its summary counts."""
    if manifest.command not in _COMMANDS_WITH_TABLES:
        return
    stored = _stored_rows(folder)
    if stored != (counted := summary["rows"]["read"]):
        raise _damaged(folder, f"its tables hold {stored:,} rows, but {SUMMARY} counts {counted:,}")


def check_signals(folder: RunFolder) -> None:
    """Refuses a run that has kept the signals of only some answers."""
    if folder.batch_files(SIGNALS) and (lost := _without_signals(folder)):
        raise _damaged(folder, f"{SIGNALS}/{lost[0].name} is missing")


def clear_damage(folder: RunFolder, manifest: Manifest) -> list[str]:
    """Removes what is unreadable or no longer holds, for the run to make again, and lists it."""
    if manifest.command not in _COMMANDS_WITH_TABLES:
        return []
    unreadable = [path for path in _files(folder, ANSWERS, SUMMARIES, SIGNALS) if not _is_whole(path)]
    damage = [f"{path.parent.name}/{path.name} cannot be read" for path in unreadable]
    for path in unreadable:
        path.unlink()
    # A sweep's points keep no signals, and a user may remove the whole table to save room.
    is_rescoring = manifest.settings.get("from_run")
    keeps_signals = (folder.path / SIGNALS / EMPTY_FILE).exists() and not is_rescoring
    if keeps_signals or folder.batch_files(SIGNALS):
        for path in _without_signals(folder):
            if all(path.name != other.name for other in unreadable):
                damage.append(f"{SIGNALS}/{path.name} is missing")
            path.unlink()
    if (summary := folder.path / SUMMARY).exists():
        if (counted := _counted_rows(folder)) is None:
            damage.append(f"{SUMMARY} cannot be read")
        elif counted != (stored := _stored_rows(folder)):
            damage.append(f"the tables hold {stored:,} of its {counted:,} rows")
        if damage:
            summary.unlink()
    return damage


def _files(folder: RunFolder, *tables: str) -> list[Location]:
    return [path for table in tables for path in folder.batch_files(table).values()]


def _counted_rows(folder: RunFolder) -> int | None:
    with suppress(InsideRayError, LookupError, TypeError):
        return int((folder.read_json(SUMMARY) or {})["rows"]["read"])
    return None


def _stored_rows(folder: RunFolder) -> int:
    count = 0
    for path in _files(folder, ANSWERS, SUMMARIES):
        try:
            with path.open("rb") as file:
                count += pq.read_metadata(file).num_rows
        except (pa.ArrowException, OSError, ValueError) as error:
            raise _damaged(folder, f"{path.parent.name}/{path.name} cannot be read") from error
    return count


def _without_signals(folder: RunFolder) -> list[Location]:
    signals = folder.batch_files(SIGNALS)
    return [path for name, path in folder.batch_files(ANSWERS).items() if name not in signals]


def _is_whole(path: Location) -> bool:
    """The bytes are fetched first: a store's failure to give them is no reason to remove a file."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InsideRayError(f"cannot read {path}: {first_line(error)}") from error
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        file.read().validate(full=True)
    except (pa.ArrowException, OSError, ValueError):
        return False
    return True


def _damaged(folder: RunFolder, problem: str) -> InsideRayError:
    return InsideRayError(f"{folder.path} is damaged: {problem}. Run its command again to make the lost rows")
