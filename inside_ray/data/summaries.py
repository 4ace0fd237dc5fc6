"""Sources and their texts in a user's own file, with gold spans, labels, tags or inline tags."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inside_ray.data.columns import (
    ORIGINS,
    find_column,
    find_columns,
    is_address,
    other_columns,
    refuse_objects,
    setting,
)
from inside_ray.data.labels import with_label
from inside_ray.data.logs import TRACED_RESPONSE, find_log
from inside_ray.data.passages import NO_ORIGIN, Passage, origin_of, text_of
from inside_ray.data.record import Record, joined
from inside_ray.data.replies import with_reply
from inside_ray.data.splits import named_split
from inside_ray.errors import check_version
from inside_ray.records import ERROR_TAGS, Span, Tag, TextRow
from inside_ray.text.inline import read_inline
from inside_ray.text.words import find_words, spans_of_tags, tagged_words

REVIEW_VERSION = 1  # of the labelled file that `review` writes
_GOLD_COLUMNS = ("spans", "tags", "tagged")


def source_fields(passages: Sequence[Passage] | None) -> dict[str, Any]:
    """None is a missing source. No passages are what a retriever gives that found nothing."""
    if not passages:
        return {"source": "", "nothing_retrieved": passages is not None}
    texts = tuple(map(text_of, passages))
    origins = tuple(map(origin_of, passages))
    source = joined(texts)
    return {
        "source": source,
        "given_passages": () if texts == (source,) else texts,
        "origins": () if set(origins) == {NO_ORIGIN} else origins,
    }


def span_fields(spans: tuple[Span, ...] | None) -> dict[str, Any]:
    """The gold fields that follow from a text's spans."""
    if spans is None:
        return {}
    kinds = tuple(tag for tag in ERROR_TAGS if any(span.tag is tag for span in spans))
    return {"spans": spans, "faulty": bool(spans), "kinds": kinds}


def checked_span(record: Record, text: str, start: int, end: int, tag: Tag) -> Span:
    if not 0 <= start < end <= len(text):
        raise record.error(f"the span {start}-{end} is not inside the text's {len(text)} characters")
    if tag not in ERROR_TAGS:
        raise record.error(f"a span cannot have the tag {tag}; use {', '.join(ERROR_TAGS)}")
    return Span(start, end, tag)


def labelled_spans(record: Record, text: str, labels: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The gold fields. The labels name no person, object or circumstance, so every span is N."""
    labels = list(labels)
    spans = tuple(checked_span(record, text, whole(label["start"]), whole(label["end"]), Tag.N) for label in labels)
    kinds = [str(label.get("label_type", label.get("label", ""))).lower() for label in labels]
    known = all("conflict" in kind or "baseless" in kind for kind in kinds)
    return span_fields(spans) | {"conflicts": tuple("conflict" in kind for kind in kinds) if known else None}


def own_text(record: Record, *, text_required: bool, span_labels: bool) -> Iterator[TextRow]:
    """With `span_labels`, the column `labels` holds spans, as RAGTruth and LettuceDetect have."""
    if is_from_run := record.has("words", "tags", "spans", "risk", "unscored"):
        if record.values["unscored"]:
            record.readout.warn("untagged", f"{record.where} has no tags, and is left out")
            return
        record = _as_labels(record)
    if version := record.clean("review_version"):
        check_version(record.where, whole(version), REVIEW_VERSION)
    record = _with_transcript(record)
    source = find_column(record, "source")
    if span_labels and record.has("prompt") and not source:
        record = record.with_role("source", "prompt")  # LettuceDetect's holds the passages
    elif source and "source" not in record.named:
        _refuse_address(record, source)
    required = ("source", "text") if text_required and not record.has("tagged") else ("source",)
    optional = [role for role in ("text", "id", "reference_summary") if role not in required]
    columns = find_columns(record, *required, optional=optional)
    asked = {"question": find_column(record, "question", taken=["messages"])}  # it is carried too
    record = with_reply(record, columns["text"])
    refuse_objects(record, columns | asked, "text", "question", "reference_summary")

    gold_columns = [key for key in _GOLD_COLUMNS if key != "tags" or not _holds_topics(record)]
    text, spans, missing = _gold(record, record.text(columns["text"]), word_tags="tags" in gold_columns)
    gold = span_fields(spans)
    label = None
    if spans is not None:
        label = next((key for key in gold_columns if record.get(key) not in (None, "")), None)
    elif span_labels:
        gold = _labels(record, text)
        label = "labels"
    record.readout.use(asked | {"label": label} | {key: key for key in ("missing", "split") if record.has(key)})
    is_numbered = text_required and re.fullmatch(r"\d{1,9}(\.0)?", str(record.get("turn")))
    used = [*columns.values(), *gold_columns, label, "missing", "turn" if is_numbered else None]
    row = TextRow(
        id=record.clean(columns["id"]),
        **source_fields(record.passages(columns["source"])),
        text=text,
        question=record.clean(asked["question"]) or None,
        reference=_reference(record, columns["reference_summary"]),
        extra=other_columns(record, used),
        turn=whole(record.get("turn")) if is_numbered else None,
        missing=record.flag("missing") if missing is None else missing,
        split=named_split(record.text("split")),
        model_labelled=is_from_run,
        **gold,
    )
    yield with_label(row, record) if text_required else row


def _refuse_address(record: Record, key: str) -> None:
    """Against `faq.pdf`, every text would be flagged. A column's first row says what it holds."""
    if key in ORIGINS and key not in record.readout.used and is_address(record, key):
        raise record.error(
            f"{key} holds a file's name or a URL, and not the text to check against. "
            f"Add that text, or name its column, as in {setting('source', 'passages')}"
        )


def _holds_topics(record: Record) -> bool:
    """Word tags are all ours; with a slip, most are, and O is among them. Others are topics."""
    if isinstance(record.parsed("tags"), dict):
        return True
    names = [str(name).strip().upper() for name in _tag_names(record) if name is not None]
    ours = sum(name in Tag.__members__ for name in names)
    return ours < len(names) and not (Tag.O in names and 2 * ours >= len(names))


def _tag_names(record: Record) -> list[Any]:
    items = record.items("tags")
    return record.text("tags").replace(",", " ").split() if items is None else items


def _as_labels(record: Record) -> Record:
    """A row of a run's `summaries/`, where `missing` holds parts of the source."""
    warning = f"{record.readout.source} is a run's table: its tags are a tagger's, so these rows are model-labelled"
    record.readout.warn("model-labelled", warning, once=True)
    judged = record.text("missing_risk") != ""
    return record.with_values({"missing": Tag.M in (record.items("tags") or ()) if judged else None})


def _reference(record: Record, key: str | None) -> str | None:
    if len(references := record.texts(key)) > 1:
        record.readout.warn("references", f"{record.where}: only the first of its reference summaries is used")
    return references[0] if references else None


def _with_transcript(record: Record) -> Record:
    """A summary's source is the whole of a log, whoever speaks."""
    if find_column(record, "source") or not (log := find_log(record)):
        return record
    lines = [
        f"{message.role.title()}: {text}"
        for message in log.messages
        for text in (*map(text_of, message.passages), message.text)
        if text
    ]
    record.readout.use({"chat log": log.column})
    values = {key: value for key, value in record.values.items() if key not in (log.column, TRACED_RESPONSE)}
    named = {role: key for role, key in record.named.items() if key != log.column}
    return replace(record, values=values, named=named).with_column("source", "its turns", lines or None)


def _labels(record: Record, text: str) -> dict[str, Any]:
    labels = record.items("labels")
    if labels is None and not record.clean("labels"):
        return {}
    try:
        gold = labelled_spans(record, text, labels)  # type: ignore[arg-type]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise record.error('labels should be a list such as [{"start": 0, "end": 4}]') from error
    for label, span in zip(labels or (), gold["spans"], strict=True):
        marked = text[span.start : span.end]
        if label.get("text") and str(label["text"]).split() != marked.split():
            raise record.error(f"the label {span.start}-{span.end} marks {marked[:60]!r}, which is not its text")
    return gold


def _gold(record: Record, text: str, *, word_tags: bool) -> tuple[str, tuple[Span, ...] | None, bool | None]:
    """The text, its wrong spans and whether it misses something, from whichever column has them."""
    if (items := record.items("spans")) is not None:
        return text, tuple(_span(record, text, item) for item in items), None
    if record.clean("spans"):
        raise record.error('spans should be a list such as [{"start": 0, "end": 4, "tag": "W"}]')
    if word_tags and (names := _tag_names(record)):
        return text, *_tags(record, text, names)
    if inline := record.text("tagged"):
        try:
            untagged, tags = read_inline(inline)
        except ValueError as error:
            raise record.error(str(error)) from error
        return text or untagged, *_tags(record, text or untagged, list(tags))
    return text, None, None


def _tag(record: Record, name: Any) -> Tag:
    try:
        return Tag(str(name).strip().upper())
    except ValueError as error:
        raise record.error(f"unknown tag {str(name)[:80]!r}. Choose from: {', '.join(Tag)}") from error


def whole(value: Any) -> int:
    """pandas writes 29 as 29.0."""
    return int(str(value).strip().removesuffix(".0"))


def _span(record: Record, text: str, item: Any) -> Span:
    try:
        values = Record.of(record.where, item.items()).values
        start, end = whole(values["start"]), whole(values["end"])
        name = values["tag"]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise record.error("each span needs a whole-number start and end, and a tag") from error
    return checked_span(record, text, start, end, _tag(record, name))


def _tags(record: Record, text: str, names: list[Any]) -> tuple[tuple[Span, ...], bool | None]:
    words = find_words(text)
    # A last tag that could be a word's or that of [EOS] is taken for [EOS]'s.
    words = tagged_words(text, len(names) - 1) or tagged_words(text, len(names)) or words
    if len(names) not in (len(words), len(words) + 1):
        raise record.error(
            f"{len(names)} tags for {len(words)} words; give one a word, then one for [EOS]. "
            "If the column tags holds topics, rename it"
        )
    tags = [_tag(record, name) for name in names[: len(words)]]
    final = next((_tag(record, name) for name in names[len(words) :] if name is not None), None)
    if Tag.M in tags or final in ERROR_TAGS:
        raise record.error("M can stand only on [EOS], and [EOS] takes only O or M")
    return spans_of_tags(words, tags), None if final is None else final is Tag.M
