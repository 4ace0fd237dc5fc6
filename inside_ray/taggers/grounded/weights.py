"""The file of a checker: its adapters and heads, and how its logits become verdicts. No PyTorch here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from inside_ray.taggers.metadata import read_metadata

Kind = Literal["english", "multilingual"]
KINDS: tuple[Kind, ...] = ("english", "multilingual")
VERSION = "1"
SHIPPED = Path(__file__).parent
FOLDERS = {"grounded": SHIPPED, "grounded-fast": SHIPPED / "fast"}  # by tagger


@dataclass(frozen=True)
class Calibration:
    """The log-odds that a sentence is wrong are `sentence * its own + word * its likeliest word's + bias`."""

    sentence: float = 1.0
    word: float = 0.0
    bias: float = 0.0
    threshold: float = 0.5  # a sentence is flagged from this probability on


@dataclass(frozen=True)
class About:
    backbone: str
    embedder: str  # finds the evidence
    calibration: Calibration
    fitted_on: tuple[str, ...]

    def as_metadata(self) -> dict[str, str]:
        return {"format_version": VERSION, "about": TypeAdapter(About).dump_json(self).decode()}


def file_name(kind: Kind) -> str:
    return f"{kind}.safetensors"


def has_checker(folder: Path) -> bool:
    return any((folder / file_name(kind)).is_file() for kind in KINDS)


def checker_files(folder: Path) -> dict[Kind, Path]:
    """A folder of `train tagger` has the kind that it trained, and the other is the one that ships."""
    own = {kind: folder / file_name(kind) for kind in KINDS}
    return {kind: path if path.is_file() else SHIPPED / path.name for kind, path in own.items()}


def read_about(path: Path) -> About:
    return read_metadata(About, path, VERSION, "the tagger's weights")
