"""A passage as users give it: a text, a document with an id, a title or a URL, or a record."""

import json
from collections.abc import Mapping
from typing import Any

from inside_ray.records import Origin

Passage = str | Mapping[str, Any]
NO_ORIGIN = Origin()

_TEXTS = ("page_content", "pageContent", "text", "content", "contents", "passage", "chunk", "snippet", "body")
_IDS = ("id", "id_", "_id", "doc_id", "document_id", "passage_id", "chunk_id", "file_id")
_TITLES = ("title", "filename", "file_name")
_URLS = ("url", "uri", "link", "doc_uri", "source")
_ABOUT = ("metadata", "meta", "type", "score", "relevance_score", "similarity", "distance", "rank")
_NO_FACTS = frozenset((*_IDS, *_TITLES, *_URLS, *_ABOUT))


def is_passage(value: Any) -> bool:
    """LangChain's and MLflow's documents are objects of their own classes."""
    return isinstance(value, str | Mapping) or hasattr(value, "page_content")


def text_of(passage: Passage) -> str:
    """A document's text. An object that says more, such as a price beside it, is a record."""
    if isinstance(passage, str):
        return passage
    fields = _fields(passage)
    key = _text_key(fields)
    return str(fields[key]) if key else json.dumps(fields, ensure_ascii=False, default=str)


def titled(passage: Passage) -> str:
    """As a prompt shows it."""
    title = origin_of(passage).title if is_document(passage) else None
    return f"{title}\n{text_of(passage)}" if title else text_of(passage)


def is_document(value: Any) -> bool:
    return isinstance(value, Mapping) and _text_key(_fields(value)) is not None


def origin_of(passage: Passage) -> Origin:
    if isinstance(passage, str):
        return NO_ORIGIN
    fields = _fields(passage)
    about = fields.get("metadata") or fields.get("meta")
    places = (fields, about) if isinstance(about, Mapping) else (fields,)

    def first(names: tuple[str, ...]) -> str | None:
        values = (place.get(name) for place in places for name in names)
        return next((str(value) for value in values if isinstance(value, str | int) and value != ""), None)

    return Origin(first(_IDS), first(_TITLES), first(_URLS))


def _fields(passage: Any) -> dict[str, Any]:
    fields = dict(passage if isinstance(passage, Mapping) else vars(passage))
    return fields["kwargs"] if "lc" in fields and isinstance(fields.get("kwargs"), dict) else fields


def _text_key(fields: Mapping[str, Any]) -> str | None:
    key = next((name for name in _TEXTS if isinstance(fields.get(name), str)), None)
    others = (value for name, value in fields.items() if name != key and name not in _NO_FACTS)
    return None if any(value not in (None, "", [], {}) for value in others) else key
