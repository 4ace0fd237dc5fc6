"""A stored row's flagged sentences beside their evidence, in the user's file's own words."""

from dataclasses import dataclass

import pyarrow as pa

from inside_ray.records import Verdict
from inside_ray.report.grid import SHOWN_CHARACTERS, Segments
from inside_ray.report.listing import MOST_CHARACTERS, Item, segments, shortened
from inside_ray.runs.stored import StoredRun

_ANSWERS = ("answer", "response", "output", "assistant")
_PASSAGES = ("context", "passage", "knowledge")
_SOURCES = ("dialogue", "conversation", "transcript", "article", "document")


@dataclass(frozen=True)
class Wording:
    texts: str  # "answers" or "summaries"
    source: str


def wording_of(run: StoredRun, table: pa.Table) -> Wording:
    manifest = run.folder.manifest()
    columns = manifest.columns if manifest else {}
    text, source = (columns.get(role, "").lower() for role in ("summary", "dialogue"))
    asked = any(name in table.column_names and table[name].null_count < len(table) for name in ("question", "turn"))
    answers = "output" not in table.column_names and (asked or any(word in text for word in _ANSWERS))
    if asked or any(word in source for word in _PASSAGES):
        source = "passages"
    elif source not in _SOURCES:
        source = "source"
    return Wording("answers" if answers else "summaries", source)


def numbered_source(row: Item) -> str:
    passages = row.get("passages") or ()
    if len(passages) < 2 and not row.get("origins"):
        return row["dialogue"]
    origins: list[Item] = row.get("origins") or [{}] * len(passages)
    named = enumerate(zip(passages, origins, strict=True), 1)
    return "\n\n".join(f"[{number}]{_origin(origin)} {passage}" for number, (passage, origin) in named)


def _origin(origin: Item) -> str:
    """What the user calls a passage, in brackets."""
    names = [shortened(origin[key], SHOWN_CHARACTERS) for key in ("id", "title", "url") if origin.get(key)]
    return f" ({', '.join(names)})" if names else ""


def flagged_sentences(row: Item, names: Wording, most_characters: int = MOST_CHARACTERS) -> list[Item]:
    """A marked text that was stored with no sentences stands as one."""
    if not row["spans"]:
        return []
    if not row.get("sentences"):
        whole = _marked(row, 0, len(row["summary"]))
        return [{"verdict": "marked", "segments": whole, "evidence": "no evidence was stored"}]
    return [
        {
            "verdict": sentence["verdict"],
            "segments": _marked(row, sentence["start"], sentence["end"]),
            "evidence": _evidence(row, sentence, names, most_characters),
        }
        for sentence in row["sentences"]
        if sentence["verdict"] in (Verdict.CONTRADICTED, Verdict.UNSUPPORTED)
    ]


def omissions_of(row: Item) -> list[str]:
    return [_text_at(row, place) for place in row.get("missing") or ()]


def _text_at(row: Item, place: Item) -> str:
    return row["passages"][place["passage"]][place["start"] : place["end"]]


def _marked(row: Item, start: int, end: int) -> Segments:
    end = min(end, start + MOST_CHARACTERS)
    inside = (span for span in row["spans"] if span["start"] < end and span["end"] > start)
    spans = [span | {"start": max(span["start"] - start, 0), "end": span["end"] - start} for span in inside]
    return segments(row["summary"][start:end], spans)


def _evidence(row: Item, sentence: Item, names: Wording, most_characters: int) -> str:
    if not sentence["evidence"]:
        return f"nothing in the {names.source} bears on it"
    quotes = []
    for place in [sentence["evidence"], *(sentence.get("more_evidence") or ())]:
        where = names.source.replace("passages", "passage")
        if len(row["passages"]) > 1:
            where = f"passage {place['passage'] + 1}"
        quotes.append(f"{where}{_origin(place)}: {shortened(_text_at(row, place), most_characters)}")
    nearest = "" if sentence["verdict"] == Verdict.CONTRADICTED else "nearest, in "
    return nearest + " · ".join(quotes)
