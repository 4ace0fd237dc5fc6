"""What is known of a back end, a set of detectors or a tagger before it loads: its needs and its fingerprint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from inside_ray.errors import InsideRayError

Locate = Callable[[str], str]  # from one of `Needs.files` to where the process that loads it finds it


class Signal(Enum):
    """What a detector reads, and a back end gives."""

    ANSWER = auto()  # a detector that does not read the answer judges the question alone
    SAMPLES = auto()  # one that reads the samples is scored on the clipped ones too
    LOGPROBS = auto()
    LOGITS = auto()  # entropy and energy, which take the whole distribution
    EMBEDDINGS = auto()
    SELF_CHECK = auto()  # the model's own verdict on its answer: one more prompt
    NLI = auto()  # this and the next are second models
    SIMILARITY = auto()
    SCORES = auto()  # of the other detectors
    ATTENTION = auto()  # this and the next are kept of the answer alone, and only where a detector asks
    ALTERNATIVES = auto()  # the likeliest other tokens at each step


@dataclass(frozen=True)
class Needs:
    files: tuple[str, ...] = ()  # the models and files that it opens; those on the driver's disk are sent to workers
    signals: frozenset[Signal] = frozenset()
    gpu: bool = False  # whether it runs on a GPU where there is one
    memory_gb: float = 0  # what it takes there beside a language model, whose own size is planned from its shape


MODEL_REVISION = "model revision"  # a digest for runs alone: a folder's is of its files' times, which a copy changes
ASKING = "way of asking the endpoint"  # a digest that earlier releases, which asked otherwise, did not store


def content_key(setting: str) -> str:
    """The name of the digest of the folder that a setting points to."""
    return f"content of {setting}"


@dataclass(frozen=True)
class Fingerprint:
    """All that changes a component's numbers. What is stored carries one, and serves only a component that fits it."""

    settings: Mapping[str, Any] = field(default_factory=dict)  # by dotted key
    digests: Mapping[str, str] = field(default_factory=dict)  # of what the settings only point to

    def __or__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint({**self.settings, **other.settings}, {**self.digests, **other.digests})

    def without(self, digest: str) -> "Fingerprint":
        return Fingerprint(self.settings, {name: value for name, value in self.digests.items() if name != digest})

    def check(self, what: str, wanted: "Fingerprint") -> None:
        """Raises unless `what`, which was stored with this fingerprint, can serve `wanted`."""
        if key := self.differing_setting(wanted):
            raise InsideRayError(f"{what} holds for {key}={self.settings[key]!r}, not {wanted.settings[key]!r}")
        if name := self.differing_digest(wanted):
            raise InsideRayError(f"{what} does not hold here: it was made with another {name}")

    def differing_setting(self, other: "Fingerprint") -> str | None:
        """What only one side knows is no difference, so a file from before a setting or digest existed still fits."""
        for key, value in self.settings.items():
            by_digest = content_key(key) in self.digests and content_key(key) in other.digests
            if key in other.settings and not by_digest and not _agree(key, value, other.settings[key]):
                return key
        return None

    def differing_digest(self, other: "Fingerprint") -> str | None:
        is_hosted = self.settings.get("api.base_url") or self.settings.get("model.reader")
        if is_hosted and self.digests.get(ASKING) != other.digests.get(ASKING):
            return ASKING
        return next((name for name, digest in self.digests.items() if other.digests.get(name, digest) != digest), None)


def _agree(key: str, stored: Any, wanted: Any) -> bool:
    if stored == wanted:
        return True
    if stored is None or wanted is None:
        return key == "model.revision"  # a folder has none
    if not key.endswith((".name", "model")) or (_is_hub_name(stored) and _is_hub_name(wanted)):
        return False
    # With no digests to go by, a folder that has moved is known by its name.
    return Path(stored).name == Path(wanted).name


def _is_hub_name(name: str) -> bool:
    return name.count("/") == 1 and not name.startswith(("/", "."))
