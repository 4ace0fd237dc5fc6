"""What a safetensors file says of its weights, under a format version. No PyTorch here."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from inside_ray.errors import InsideRayError, check_version, first_line

Record = TypeVar("Record")


def read_metadata(kind: type[Record], path: Path, version: str, what: str) -> Record:
    """`what` names the file in an error."""
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
        check_version(str(path), metadata.get("format_version"), version)
        return TypeAdapter(kind).validate_json(metadata["about"])
    except (OSError, KeyError, ValueError, SafetensorError) as error:
        raise InsideRayError(f"cannot read {what} {path}: {first_line(error)}") from error
