"""The file of a head: its weights, and how they are used. No PyTorch here."""

from dataclasses import dataclass
from pathlib import Path

from inside_ray.taggers.metadata import read_metadata

HEAD_FILE = "head.safetensors"
HEAD_VERSION = "1"
SHIPPED_HEAD = Path(__file__).with_name(HEAD_FILE)


@dataclass(frozen=True)
class Marking:
    cutoff: float  # a sentence is flagged from this probability on
    # Inside it, a word is marked from this share of the likeliest word's probability on. What the source contradicts
    # is mostly a word or two, and what it lacks a whole clause.
    contradicted_share: float
    unsupported_share: float


@dataclass(frozen=True)
class About:
    backbone: str
    layers: tuple[int, ...]  # of the backbone, whose states it reads
    dialogues: Marking
    others: Marking  # for prose and records


def read_head(path: Path) -> About:
    return read_metadata(About, path, HEAD_VERSION, "the tagger's head")
