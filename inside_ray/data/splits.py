"""Splits rows by their source, across all files at once, so that no held-out one is trained on."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from inside_ray.records import Split, TextRow

_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
}


def named_split(name: str) -> Split | None:
    """The split that a name such as `refmatters-samsum-val` speaks of, if it speaks of just one."""
    splits = {_NAMES[word] for word in re.findall("[a-z]+", name.lower()) if word in _NAMES}
    return splits.pop() if len(splits) == 1 else None


def source_key(source: str) -> str:
    """The same for two copies of a source that differ in case, spacing or punctuation."""
    letters = re.findall(r"\w+", unicodedata.normalize("NFC", source).casefold())
    return hashlib.sha256("".join(letters).encode()).hexdigest()


def split_of(row: TextRow) -> Split:
    """The file's own split, else 76/12/12 by a hash, which is the same in every file and run."""
    if row.split:
        return row.split
    share = int(source_key(row.source)[:8], 16) / 16**8
    return "train" if share < 0.76 else "validation" if share < 0.88 else "test"


def training_parts(rows: Sequence[TextRow], most: int) -> tuple[list[TextRow], list[TextRow]]:
    """Rows to train on, and rows to measure and choose thresholds on. No test source is in either.

    Labelled and unlabelled sources each give up to `most`: their validation split, or else 12% of them.
    """
    keys = [source_key(row.source) for row in rows]
    splits = [split_of(row) for row in rows]
    test = {key for key, split in zip(keys, splits, strict=True) if split == "test"}
    validation = {key for key, split in zip(keys, splits, strict=True) if split == "validation"} - test
    labelled = {key for key, row in zip(keys, rows, strict=True) if (row.faulty, row.missing) != (None, None)}
    held: set[str] = set()
    for group in (labelled - test, set(keys) - labelled - test):
        ordered = sorted(group & validation or group, key=lambda key: key[8:])
        count = len(ordered) if group & validation else max(round(0.12 * len(ordered)), len(ordered) > 1)
        held.update(ordered[: min(count, most)])
    unseen = test | validation | held
    train = [row for row, key in zip(rows, keys, strict=True) if key not in unseen]
    return train, [row for row, key in zip(rows, keys, strict=True) if key in held]
