"""The file of checked exchanges: one line for each answer, in the columns that `tag` reads."""

import json
import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from inside_ray.data.conversations import Given
from inside_ray.errors import InsideRayError


class ExchangeFile:
    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser()
        if self._path.suffix != ".jsonl" or "://" in path:
            raise InsideRayError(f"serve.exchanges should be a local file that ends in .jsonl, not {path}")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._write(b"")
        except OSError as error:
            raise InsideRayError(f"cannot write serve.exchanges={path}: {error.strerror}") from error

    def append(self, completion: dict[str, Any], given: Given, answer: str, sent: str) -> None:
        """`answer` is the model's own, and `sent` what the client got of it."""
        row = {
            "id": completion.get("id"),
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "model": completion.get("model"),
            "question": given.question,
            "contexts": given.passages,
            "answer": answer,
            "sent": sent,
        }
        try:
            self._write(f"{json.dumps(row)}\n".encode())
        except OSError as error:
            logging.getLogger(__name__).error("An exchange was not kept: %s", error.strerror)

    def _write(self, line: bytes) -> None:
        """Opened anew each time, so that it can be moved away. Only its owner may read it."""
        with open(self._path, "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            written = file.write(line)
            if written < len(line):  # half a line would spoil the next one too
                file.truncate(file.tell() - written)
                raise OSError(None, "there is no room for it")
