"""Rows whose request failed for a reason that may pass. The same command asks for them again."""

import re
from collections.abc import Iterator

from inside_ray.records import REQUEST_FAILED
from inside_ray.runs.folder import ANSWERS, SIGNALS, SUMMARIES, SUMMARY, Manifest, RunFolder, read_parquet

_PASSING = re.compile(rf"{REQUEST_FAILED}: (HTTP (408|409|429|5\d\d)|it timed out|no connection|the response is no)")


def failed_rows(folder: RunFolder, manifest: Manifest) -> int:
    return sum(sum(failed) for _, _, failed in _failures(folder, manifest))


def clear_failed(folder: RunFolder, manifest: Manifest) -> int:
    """Takes them out, so that the run makes them again and is logged anew. Returns their number."""
    if not (failures := list(_failures(folder, manifest))):
        return 0
    (folder.path / SUMMARY).unlink(missing_ok=True)
    manifest.mlflow_run = None
    folder.save(manifest)
    for table, name, failed in failures:
        tables = [SIGNALS, ANSWERS] if table == ANSWERS else [table]
        _keep(folder, tables, name, [not has_failed for has_failed in failed])
    if manifest.settings.get("from_run"):  # its summaries are copied anew, under their new names
        for path in folder.batch_files(SUMMARIES).values():
            path.unlink()
    return sum(sum(failed) for _, _, failed in failures)


def _failures(folder: RunFolder, manifest: Manifest) -> Iterator[tuple[str, str, list[bool]]]:
    """Each batch that has any: its table, its name, and for each row whether it is one."""
    if not manifest.settings.get("api.base_url"):
        return
    for table in (ANSWERS, SUMMARIES):
        for name, path in folder.batch_files(table).items():
            reasons = read_parquet(path, ["unscored"])["unscored"].to_pylist()
            if any(failed := [bool(_PASSING.match(reason or "")) for reason in reasons]):
                yield table, name, failed


def _keep(folder: RunFolder, tables: list[str], name: str, kept: list[bool]) -> None:
    """A batch is named after its first row, so one that loses that row gives its name up.

    The old file goes first: after a kill, rows may be missing, but none is there twice.
    """
    paths = {table: path for table in tables if (path := folder.batch_files(table).get(name))}
    rows = {table: read_parquet(path).filter(kept) for table, path in paths.items()}
    taken = folder.batch_files(tables[-1])
    while not kept[0] and name in taken:
        name += "0"
    for path in reversed(paths.values()):
        path.unlink()
    for table in rows if any(kept) else ():
        folder.write_batch(table, name, rows[table])
