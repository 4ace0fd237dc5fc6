"""Summaries: SAMSum, and users' files with spans, labels, tags or inline tags."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from inside_ray.data import chats
from inside_ray.data.columns import (
    Named,
    find_column,
    find_columns,
    is_address,
    is_label,
    may_name_origin,
    other_columns,
    refuse_objects,
    setting,
)
from inside_ray.data.record import Record, joined
from inside_ray.data.replies import with_reply
from inside_ray.data.splits import named_split
from inside_ray.records import ERROR_TAGS, Span, Tag, TextRow
from inside_ray.text.inline import read_inline
from inside_ray.text.words import find_words, spans_of_tags, tagged_words

_GOLD_COLUMNS = ("spans", "tags", "tagged")


def source_fields(passages: tuple[str, ...] | None) -> dict[str, Any]:
    """None is a source that is missing. No passages at all are what a retriever gives that found nothing."""
    if not passages:
        return {"source": "", "nothing_retrieved": passages is not None}
    source = joined(passages)
    return {"source": source, "given_passages": () if passages == (source,) else passages}


def span_fields(spans: tuple[Span, ...] | None) -> dict[str, Any]:
    """The gold fields that follow from a summary's spans."""
    if spans is None:
        return {}
    kinds = tuple(tag for tag in ERROR_TAGS if any(span.tag is tag for span in spans))
    return {"spans": spans, "faulty": bool(spans), "kinds": kinds}


def checked_span(record: Record, summary: str, start: int, end: int, tag: Tag) -> Span:
    if not 0 <= start < end <= len(summary):
        raise record.error(f"the span {start}-{end} is not inside the summary's {len(summary)} characters")
    if tag not in ERROR_TAGS:
        raise record.error(f"a span cannot have the tag {tag}; use {', '.join(ERROR_TAGS)}")
    return Span(start, end, tag)


def labelled_spans(record: Record, text: str, labels: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The gold fields. The labels name no person, object or circumstance, so every span is N."""
    labels = list(labels)
    spans = tuple(checked_span(record, text, _whole(label["start"]), _whole(label["end"]), Tag.N) for label in labels)
    kinds = [str(label.get("label_type", label.get("label", ""))).lower() for label in labels]
    known = all("conflict" in kind or "baseless" in kind for kind in kinds)
    return span_fields(spans) | {"conflicts": tuple("conflict" in kind for kind in kinds) if known else None}


def own_summary(record: Record, named: Named, summary_required: bool, span_labels: bool) -> Iterator[TextRow]:
    """With `span_labels`, the column `labels` holds spans, as RAGTruth and LettuceDetect write them."""
    if is_from_run := record.has("words", "tags", "spans", "risk", "unscored"):
        if record.values["unscored"]:
            record.readout.warn("untagged", f"{record.where} has no tags, and is left out")
            return
        record = _as_labels(record)
    record, named = _with_chat(record, named)
    if span_labels and record.has("prompt") and not find_column(record, "dialogue", named):
        named = {**named, "dialogue": "prompt"}  # LettuceDetect's holds the passages
    if "dialogue" not in named:
        _refuse_address(record, find_column(record, "dialogue", named))
    required = ("dialogue", "summary") if summary_required and not record.has("tagged") else ("dialogue",)
    optional = [role for role in ("summary", "id", "reference_summary") if role not in required]
    found = find_columns(record, named, *required, optional=optional)
    asked = {"question": find_column(record, "question", named, taken=["messages"])}  # it is carried as well
    record = with_reply(record, found["summary"])
    refuse_objects(record, found | asked, "summary", "question", "reference_summary")
    gold_columns = [key for key in _GOLD_COLUMNS if key != "tags" or not _holds_topics(record)]
    summary, spans, missing = _gold(record, record.text(found["summary"]), word_tags="tags" in gold_columns)
    gold, used = span_fields(spans), [*found.values(), *gold_columns, "missing"]
    label = next((key for key in gold_columns if record.values.get(key) not in (None, "") and spans is not None), None)
    if span_labels and spans is None:
        gold, used, label = _labels(record, summary), [*used, "labels"], "labels"
    record.readout.use(asked | {"label": label} | {key: key for key in ("missing", "split") if record.has(key)})
    yield TextRow(
        id=record.clean(found["id"]),
        **source_fields(record.passages(found["dialogue"])),
        text=summary,
        question=record.clean(asked["question"]) or None,
        reference=next(iter(_references(record, found["reference_summary"])), None),
        extra=other_columns(record, used),
        missing=record.flag("missing") if missing is None else missing,
        split=named_split(record.text("split")),
        model_labelled=is_from_run,
        **gold,
    )


def _refuse_address(record: Record, key: str | None) -> None:
    """Against `faq.pdf`, every text would be flagged. A column's first row says what it holds."""
    if key and may_name_origin(key) and key not in record.readout.used and is_address(record, key):
        raise record.error(
            f"{key} holds a file's name or a URL, and not the text to check against. "
            f"Add that text, or name its column, as in {setting('dialogue', 'passages')}"
        )


def _holds_topics(record: Record) -> bool:
    """Whether `tags` is the user's own column. Word tags are all ours; with a slip, most are, and O is among them."""
    if isinstance(record.spelt("tags"), dict):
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


def _references(record: Record, key: str | None) -> tuple[str, ...]:
    if len(references := record.texts(key)) > 1:
        record.readout.warn("references", f"{record.where}: only the first of its reference summaries is used")
    return references


def _with_chat(record: Record, named: Named) -> tuple[Record, Named]:
    """A log's last answer is checked against the file's own source, or else against all that came before it."""
    log = find_column(record, "question", named)
    if not chats.may_be_log(record, log):
        return record, named
    has_text = bool(find_column(record, "summary", named))
    source = find_column(record, "dialogue", named)
    if source and "dialogue" not in named and may_name_origin(source) and is_label(record, source):
        source = None  # it says where the chat took place
    if log == "messages" and has_text and source:
        return record, named
    if not (chat := chats.read_chat(record, log, answered=not has_text)):
        return record, named
    record.readout.use({"chat log": log})
    parts: dict[str, tuple[str, object]] = {"question": (chats.QUESTION, chat.question)}
    if not has_text:
        parts["summary"] = chats.ANSWER, chat.answer
    if not source:
        parts["dialogue"] = chats.EARLIER_TURNS, chat.transcript or None
    return record.with_values(dict(parts.values())), {**named, **{role: key for role, (key, _) in parts.items()}}


def _labels(record: Record, summary: str) -> dict[str, Any]:
    labels = record.items("labels")
    if labels is None and not record.clean("labels"):
        return {}
    try:
        gold = labelled_spans(record, summary, labels)  # type: ignore[arg-type]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise record.error('labels should be a list such as [{"start": 0, "end": 4}]') from error
    for label, span in zip(labels or (), gold["spans"], strict=True):
        marked = summary[span.start : span.end]
        if label.get("text") and str(label["text"]).split() != marked.split():
            raise record.error(f"the label {span.start}-{span.end} marks {marked[:60]!r}, which is not its text")
    return gold


def _gold(record: Record, summary: str, *, word_tags: bool) -> tuple[str, tuple[Span, ...] | None, bool | None]:
    """The summary, its wrong spans and whether it misses something, from whichever column has them."""
    if (items := record.items("spans")) is not None:
        return summary, tuple(_span(record, summary, item) for item in items), None
    if record.clean("spans"):
        raise record.error('spans should be a list such as [{"start": 0, "end": 4, "tag": "W"}]')
    if word_tags and (names := _tag_names(record)):
        return summary, *_tags(record, summary, names)
    if inline := record.text("tagged"):
        try:
            text, tags = read_inline(inline)
        except ValueError as error:
            raise record.error(str(error)) from error
        return summary or text, *_tags(record, summary or text, list(tags))
    return summary, None, None


def _tag(record: Record, name: Any) -> Tag:
    try:
        return Tag(str(name).strip().upper())
    except ValueError as error:
        raise record.error(f"unknown tag {str(name)[:80]!r}. Choose from: {', '.join(Tag)}") from error


def _whole(value: Any) -> int:
    """pandas writes 29 as 29.0."""
    return int(str(value).strip().removesuffix(".0"))


def _span(record: Record, summary: str, item: Any) -> Span:
    try:
        values = Record.of(record.where, item.items()).values
        start, end, name = _whole(values["start"]), _whole(values["end"]), values["tag"]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise record.error("each span needs a whole-number start and end, and a tag") from error
    return checked_span(record, summary, start, end, _tag(record, name))


def _tags(record: Record, summary: str, names: list[Any]) -> tuple[tuple[Span, ...], bool | None]:
    words = find_words(summary)
    # A last tag that could be a word's or that of [EOS] is taken for [EOS]'s.
    words = tagged_words(summary, len(names) - 1) or tagged_words(summary, len(names)) or words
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
