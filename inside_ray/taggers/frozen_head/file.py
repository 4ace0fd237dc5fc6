"""The file of a head: its weights, and what they were fitted on. No PyTorch here."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open

from inside_ray.errors import InsideRayError, check_version, first_line

HEAD_FILE, HEAD_VERSION = "head.safetensors", "1"
SHIPPED_HEAD = Path(__file__).with_name(HEAD_FILE)


@dataclass(frozen=True)
class Marking:
    cutoff: float = 0.5  # a sentence is flagged from this probability on
    # Inside it, a word is marked from this share of the likeliest word's probability on. What the source contradicts
    # is mostly a word or two, and what it lacks a whole clause.
    contradicted_share: float = 0.7
    unsupported_share: float = 0.4

    def word_share(self, contradicted: bool) -> float:
        return self.contradicted_share if contradicted else self.unsupported_share


@dataclass(frozen=True)
class About:
    backbone: str
    layers: tuple[int, ...]  # of the backbone, whose states it reads
    dialogues: Marking
    others: Marking  # for prose and records
    fitted_on: tuple[str, ...]


def read_head(path: Path) -> About:
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
        check_version(str(path), metadata.get("format_version"), HEAD_VERSION)
        return TypeAdapter(About).validate_json(metadata["about"])
    except (OSError, KeyError, ValueError, SafetensorError) as error:
        raise InsideRayError(f"cannot read the tagger's head {path}: {first_line(error)}") from error
