"""How the settings have changed since the first release, so that what was stored still opens.

To rename, remove or add a setting, change `schema.py` and add a line to a table here.
"""

from dataclasses import dataclass, field
from typing import Any

from inside_ray.config.schema import DEFAULT_SENTENCE_DETECTORS, NLI_MODEL

FORMER_JUDGE = "google/flan-t5-base"
_FORMER_DETECTORS = (  # how the defaults began
    {"eigenscore", "perplexity"},
    {"perplexity", "ln_entropy"},  # on an endpoint
    {"sequence_nll", "answer_overlap"},  # for given answers, with a model that reads them
    {"answer_overlap", "lexical_similarity"},  # and with none
)


@dataclass(frozen=True)
class Removed:
    value: object  # the one with which a run does what it does today
    reason: str
    stood_before: str | None = None  # in the first release, if that had it
    read_with: dict[str, str] = field(default_factory=dict)  # other runs only wrote it down


_WITH_SURPRISE = "it went with the tagger surprise"

RENAMED: dict[str, str] = {}  # from the former name to today's
REMOVED = {
    "tagger.model": Removed("google/flan-t5-base", _WITH_SURPRISE, "tagger.prompt"),
    "tagger.nli_model": Removed(NLI_MODEL, _WITH_SURPRISE, "tagger.prompt"),
    "api.window_characters": Removed(12_000, "it is always 12,000", "train.model"),
    "prompt.date": Removed("2024-07-26", "it is always 2024-07-26"),
    "train.planted": Removed(400, "it is always 400", read_with={"train.recipe": "head"}),
}
# Those that the first release lacked and that change results, each with its first default.
ADDED: dict[str, object] = {
    "sentence_detectors": list(DEFAULT_SENTENCE_DETECTORS),
    "sample": None,
    "suite": None,
    "data.columns.samples": None,
    "data.columns.sentences": None,
    "data.columns.sentence_labels": None,
    "data.columns.faithful": None,
    "data.columns.hallucinated": None,
    "data.header_line": None,
    "data.sheet": None,
    "data.quotes": None,
    "data.lists": None,
    "model.reader": None,
    "prompt.kind": "auto",
    "prompt.template_arguments": {},
    "sampling.stop_early": False,
    "sampling.max_thought_tokens": 2048,
    "summarize.candidates": 1,
    "summarize.chooser": None,
    "api.omit": [],
    "train.start": "shipped",
    "train.passages": [],
}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """The settings of any release as today's. `lost_choices` tells what that leaves out."""
    settings = {_todays_name(key): value for key, value in stored.items() if key not in REMOVED}
    # Runs from before `tracking.texts` wrote OpenAI's key down as the default. No user named it.
    is_earlier_run = "format_version" in settings and "tracking.texts" not in settings
    if is_earlier_run and settings.get("api.key_variable") == "OPENAI_API_KEY":
        settings["api.key_variable"] = None
    return settings


def _todays_name(key: str) -> str:
    name = key.removeprefix("sweep.")
    return key.removesuffix(name) + RENAMED.get(name, name)


def lost_choices(stored: dict[str, Any]) -> list[str]:
    """Says of each removed setting whose stored value would have given other results."""
    lost = []
    for key, removed in REMOVED.items():
        was_read = key in stored and removed.read_with.items() <= stored.items()
        if was_read and str(stored[key]) != str(removed.value):
            lost.append(f"{key}={stored[key]}, a setting that has been removed ({removed.reason})")
    return lost


def former_defaults(stored: dict[str, Any]) -> dict[str, Any]:
    """Those of a run's settings that were the default when it was begun, and no longer are."""
    is_former = {
        "tagger.name": stored.get("tagger.name") == "surprise",
        "scoring.judge_model": stored.get("scoring.judge_model") == FORMER_JUDGE,
        "detectors": set(stored.get("detectors", [])[:2]) in _FORMER_DETECTORS,
    }
    return {key: stored[key] for key in is_former if is_former[key]}


def as_first_released(settings: dict[str, Any]) -> dict[str, Any]:
    """As the first release would have listed them, so that a digest of them stays the same.

    A later setting counts only where it is changed.
    """
    former_names = {today: former for former, today in RENAMED.items()}
    listed: dict[str, Any] = {}
    for key, value in settings.items():
        listed |= {name: gone.value for name, gone in REMOVED.items() if gone.stood_before == key}
        if key not in ADDED or value != ADDED[key]:
            listed[former_names.get(key, key)] = value
    return listed
