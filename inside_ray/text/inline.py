r"""The inline format of Vakharia et al.: `Tom/W comes/O on/O Monday/C. [EOS]/M`.

Each word is followed by its tag, and the rest of the text stays as it is. A slash, a backslash or an
opening bracket in the text is written `\/`, `\\` or `\[`, so text that looks like a tag stays text.
"""

import re
from collections.abc import Sequence

import regex

from inside_ray.records import WORD_TAGS, Tag
from inside_ray.text.words import PIECE, WORD, find_words, tags_by_word, word_key

EOS = "[EOS]"
_PART = regex.compile(
    rf"(?P<word>{WORD.pattern})/(?P<tag>[\p{{L}}\p{{N}}_]+)|\\(?P<escaped>[\\/\[])|(?P<bare>{WORD.pattern})|(?P<other>.)",
    regex.DOTALL,
)
_WORD_TAG = r"(?<!\\)/(OB|[OWCN])(?![^\W_])"
_END = rf"(?<!\\){re.escape(EOS)}"


def lead_ins(text: str) -> list[str]:
    """What is written before each tag: one part for each word, then one for [EOS]."""
    parts = []
    at = 0
    for word in find_words(text):
        parts.append(f"{_escape(text[at : word.start])}{word.text}/")
        at = word.end
    return [*parts, f"{_escape(text[at:])} {EOS}/"]


def write_inline(text: str, tags: Sequence[Tag]) -> str:
    return "".join(part + tag for part, tag in zip(lead_ins(text), tags, strict=True))


def read_inline(inline: str) -> tuple[str, list[Tag]]:
    """The text, and a tag for each word and for [EOS]. Raises ValueError if it is malformed."""
    body, ending, final = inline.rstrip().rpartition(f"{EOS}/")
    if not ending or final not in (Tag.O, Tag.M):
        raise ValueError(f"tagged text must end in {EOS}/O or {EOS}/M")
    text = []
    tags = []
    for part in _PART.finditer(body.removesuffix(" ")):
        if part["bare"]:
            raise ValueError(f"the word {part['bare'][:80]!r} has no tag")
        if part["word"]:
            if part["tag"] not in WORD_TAGS:
                raise ValueError(f"unknown tag {part['tag'][:80]!r} on the word {part['word'][:80]!r}")
            tags.append(Tag(part["tag"]))
        text.append(part["word"] or part["escaped"] or part["other"])
    return "".join(text), [*tags, Tag(final)]


def without_tags(reply: str) -> str:
    """The text of a model's reply, however well it kept to the format."""
    return re.sub(r"\\([\\/\[])", r"\1", re.sub(_WORD_TAG, "", re.split(_END, reply)[0])).strip()


def tags_in_reply(reply: str, text: str) -> list[Tag]:
    """Raises ValueError unless each word and [EOS] has a tag. `doesn't/O` tags both words."""
    final = re.search(rf"{_END}/([OM])\b", reply)
    if not final:
        raise ValueError(f"it has no tag on {EOS}")
    parts = re.split(_WORD_TAG, reply[: final.start()])  # by turns, a text and its tag
    chunks = [(re.split(r"\s", before)[-1], tag) for before, tag in zip(parts[::2], parts[1::2], strict=False)]
    for pattern in (WORD, PIECE):
        tagged = [(word_key(word), Tag(tag)) for chunk, tag in chunks for word in pattern.findall(chunk)]
        if [word for word, _ in tagged] == list(map(word_key, pattern.findall(text))):
            return [*tags_by_word(text, [tag for _, tag in tagged]), Tag(final[1])]
    raise ValueError("its tagged words are not the text's")


def _escape(text: str) -> str:
    return re.sub(r"[\\/\[]", r"\\\g<0>", text)
