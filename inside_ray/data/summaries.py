"""Summaries: SAMSum, and users' files with spans, tags or inline tags."""

from collections.abc import Iterator
from typing import Any

from inside_ray.config.schema import Columns
from inside_ray.data.columns import find_column, find_columns, other_columns
from inside_ray.data.record import Record, joined
from inside_ray.data.splits import named_split
from inside_ray.records import ERROR_TAGS, Span, SummaryRow, Tag
from inside_ray.text.inline import read_inline
from inside_ray.text.words import find_words, spans_of_tags


def source_fields(passages: tuple[str, ...]) -> dict[str, Any]:
    dialogue = joined(passages)
    return {"dialogue": dialogue, "given_passages": () if passages == (dialogue,) else passages}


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


def own_summary(record: Record, columns: Columns, summary_required: bool) -> Iterator[SummaryRow]:
    required = ("dialogue", "summary") if summary_required and not record.has("tagged") else ("dialogue",)
    optional = [role for role in ("summary", "id", "reference_summary") if role not in required]
    found = find_columns(record, columns, *required, optional=optional)
    summary, spans, missing = _gold(record, record.text(found["summary"]))
    yield SummaryRow(
        id=record.clean(found["id"]),
        **source_fields(record.passages(found["dialogue"])),
        summary=summary,
        question=record.clean(find_column(record, "question", columns)) or None,
        reference=next(iter(record.texts(found["reference_summary"])), None),
        extra=other_columns(record, [*found.values(), "spans", "tags", "tagged", "missing"]),
        missing=record.flag("missing") if missing is None else missing,
        split=named_split(record.text("split")),
        **span_fields(spans),
    )


def _gold(record: Record, summary: str) -> tuple[str, tuple[Span, ...] | None, bool | None]:
    """The summary, its wrong spans and whether it misses something, from whichever column has them."""
    if (items := record.items("spans")) is not None:
        return summary, tuple(_span(record, summary, item) for item in items), None
    if record.clean("spans"):
        raise record.error('spans should be a list such as [{"start": 0, "end": 4, "tag": "W"}]')
    if names := record.items("tags") or record.text("tags").replace(",", " ").split():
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
    if len(names) not in (len(words), len(words) + 1):
        raise record.error(f"{len(names)} tags for {len(words)} words; give one a word, then one for [EOS]")
    tags = [_tag(record, name) for name in names[: len(words)]]
    final = next((_tag(record, name) for name in names[len(words) :] if name is not None), None)
    if Tag.M in tags or final in ERROR_TAGS:
        raise record.error("M can stand only on [EOS], and [EOS] takes only O or M")
    return spans_of_tags(words, tags), None if final is None else final is Tag.M
