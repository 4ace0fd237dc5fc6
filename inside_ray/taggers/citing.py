"""From the sentences' evidence to citations: the right ones, and which of the text's own are wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inside_ray.records import Origin, Sentence, SourceSpan, Verdict
from inside_ray.taggers.grounded.retrieval import keys_of
from inside_ray.text.citations import Mention, mentions_in, named_parts, without_ids
from inside_ray.text.claims import without_asides
from inside_ray.text.editing import Edit, code_around, edited, note_after


@dataclass(frozen=True)
class Citation:
    """One that the text makes itself."""

    start: int  # of all that cites, such as `[1, 3]`
    end: int
    name: str
    passage: int | None  # an index into the passages; None if none has this name
    sentence: int  # an index into the sentences


class Citing:
    def __init__(self, text: str, passages: Sequence[str], origins: Sequence[Origin]) -> None:
        self._text = text
        self._passages = passages
        self._ids = {origin.id for origin in origins if origin.id}
        self._parts = named_parts(passages, origins)
        self._mentions = mentions_in(text, self._ids)

    def cited(self, sentences: Sequence[Sentence]) -> str:
        """Ours take the place of those that end a sentence."""
        edits: list[Edit] = []
        for sentence in sentences:
            if sentence.verdict == Verdict.NO_CLAIM or code_around(self._text, sentence.start):
                continue
            edits += self._without_own(sentence)
            names = (name for place in _support(sentence) for name, part in self._parts if _overlap(part, place))
            if note := "".join(f"[{name}]" for name in dict.fromkeys(names)):
                edits.append(note_after(self._text, sentence, note))
        return edited(self._text, edits)

    def wrong(self, sentences: Sequence[Sentence]) -> Iterator[Citation]:
        for at, sentence in enumerate(sentences):
            for mention in self._inside(sentence) if sentence.verdict != Verdict.NO_CLAIM else ():
                for name in mention.names:
                    parts = self._named(name)
                    if not any(self._supports(part, sentence) for part in parts):
                        yield Citation(mention.start, mention.end, name, parts[0].passage if parts else None, at)

    def _inside(self, sentence: Sentence) -> list[Mention]:
        return [mention for mention in self._mentions if sentence.start <= mention.start < sentence.end]

    def _named(self, name: str) -> list[SourceSpan]:
        """A model may count passages that have ids."""
        parts = [part for own, part in self._parts if own == name]
        is_count = self._ids and name.isdecimal() and not any(map(str.isdecimal, self._ids))
        return parts or [part for _, part in self._parts if is_count and part.passage + 1 == int(name)]

    def _without_own(self, sentence: Sentence) -> Iterator[Edit]:
        end = sentence.end
        for mention in reversed(self._inside(sentence)):
            is_certain = len(mention.names) == 1 or all(map(self._named, mention.names))  # [5, 80] may be a range
            if not is_certain or self._text[mention.start].isalpha() or re.search(r"\w", self._text[mention.end : end]):
                return
            end = len(self._text[: mention.start].rstrip(" ,"))
            yield end, mention.end, ""

    def _supports(self, part: SourceSpan, sentence: Sentence) -> bool:
        """Passages often say the same, so one with the evidence's numbers, and as many of the words, will do too."""
        places = _support(sentence)
        if any(_overlap(part, place) for place in places):
            return True
        claimed = keys_of(without_asides(without_ids(sentence.text, self._ids)))
        held = claimed & self._keys(part)
        shown = claimed & self._keys(places[0]) if places else set()
        return 0 < len(shown) <= len(held) and not any(re.search(r"\d", key) for key in shown - held)

    def _keys(self, place: SourceSpan) -> set[str]:
        return keys_of(self._passages[place.passage][place.start : place.end])


def _support(sentence: Sentence) -> list[SourceSpan]:
    places = (sentence.evidence, *sentence.more_evidence)
    return [place for place in places if place and sentence.verdict == Verdict.SUPPORTED]


def _overlap(part: SourceSpan, place: SourceSpan) -> bool:
    return part.passage == place.passage and part.start < place.end and place.start < part.end
