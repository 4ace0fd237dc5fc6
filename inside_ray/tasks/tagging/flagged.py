"""A stored row's flagged sentences beside their evidence, in the words that the user's file has for them."""

from dataclasses import dataclass

import pyarrow as pa

from inside_ray.records import Verdict
from inside_ray.report.listing import MOST_CHARACTERS, Item, segments, shortened
from inside_ray.runs.stored import StoredRun

_ANSWERS, _PASSAGES = ("answer", "response", "output", "assistant"), ("context", "passage", "knowledge")
_SOURCES = ("dialogue", "conversation", "transcript", "article", "document")


@dataclass(frozen=True)
class Wording:
    texts: str  # "answers" or "summaries"
    source: str


@dataclass(frozen=True)
class FlaggedSentence:
    verdict: str
    segments: list[tuple[str, str | None]]  # the sentence, each part with its tag or None
    evidence: str  # with where it stands


def wording_of(run: StoredRun, table: pa.Table) -> Wording:
    manifest = run.folder.manifest()
    columns = manifest.columns if manifest else {}
    text, source = (columns.get(role, "").lower() for role in ("summary", "dialogue"))
    asked = not text and "question" in table.column_names
    answers = "output" not in table.column_names and (asked or any(word in text for word in _ANSWERS))
    if asked or any(word in source for word in _PASSAGES):
        source = "passages"
    return Wording("answers" if answers else "summaries", source if source in ("passages", *_SOURCES) else "source")


def numbered_source(row: Item) -> str:
    passages = row.get("passages") or ()
    if len(passages) < 2:
        return row["dialogue"]
    return "\n\n".join(f"[{number}] {passage}" for number, passage in enumerate(passages, 1))


def flagged_sentences(row: Item, names: Wording, most_characters: int = MOST_CHARACTERS) -> list[FlaggedSentence]:
    """A run that was stored with no sentences has one finding for a marked text, with no evidence."""
    if not row["spans"]:
        return []
    if not row.get("sentences"):
        return [FlaggedSentence("marked", _marked(row, 0, len(row["summary"])), "no evidence was stored")]
    wrong = (one for one in row["sentences"] if one["verdict"] in (Verdict.CONTRADICTED, Verdict.UNSUPPORTED))
    return [
        FlaggedSentence(
            one["verdict"], _marked(row, one["start"], one["end"]), _evidence(row, one, names, most_characters)
        )
        for one in wrong
    ]


def omissions_of(row: Item) -> list[str]:
    return [row["passages"][one["passage"]][one["start"] : one["end"]] for one in row.get("missing") or ()]


def _marked(row: Item, start: int, end: int) -> list[tuple[str, str | None]]:
    end = min(end, start + MOST_CHARACTERS)
    inside = (span for span in row["spans"] if span["start"] < end and span["end"] > start)
    spans = [span | {"start": max(span["start"] - start, 0), "end": span["end"] - start} for span in inside]
    return list(segments(row["summary"][start:end], spans))


def _evidence(row: Item, sentence: Item, names: Wording, most_characters: int) -> str:
    if not (place := sentence["evidence"]):
        return f"nothing in the {names.source} bears on it"
    nearest = "" if sentence["verdict"] == Verdict.CONTRADICTED else "nearest, in "
    places = [place, *(sentence.get("more_evidence") or ())]
    return nearest + " · ".join(_quoted(row, own, names, most_characters) for own in places)


def _quoted(row: Item, place: Item, names: Wording, most_characters: int) -> str:
    text = row["passages"][place["passage"]][place["start"] : place["end"]]
    several = len(row["passages"]) > 1
    where = f"passage {place['passage'] + 1}" if several else names.source.replace("passages", "passage")
    return f"{where}: {shortened(text, most_characters)}"
