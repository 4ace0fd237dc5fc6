"""How much of a text that is still being written can be judged, whatever comes next."""

import re

from inside_ray.text.blocks import CODE, MARKER, emphases
from inside_ray.text.context import claims_in
from inside_ray.text.sentences import LINE_BREAK, trimmed_sentences

MOST_TRIES = 3  # for each chunk, so that a long piece of code costs little
# The splitter cuts nowhere inside brackets or quotes, so one that closes later undoes a cut.
_BRACKETED = r"[(（<{\[][^)）>}\]]*[)）>}\]]|【[^】]*】"
_QUOTED = (
    r"""(?<!\w)'.*?'(?!\w)|(?<!\d)".*?"|`[^`\n]{1,200}`|‘.*?’(?!\w)|“.*?”|„.*?“|«.*?»|‹.*?›|《.*?》|「.*?」|『.*?』"""
)
_CLOSED = re.compile(f"{_BRACKETED}|{_QUOTED}", re.DOTALL)
_OPENING = re.compile(r"""[(（<{\[【"`‘‚“‛„‟«‹《「『]|(?<!\w)'""")
# A row is read whole, and a marker inside a line starts a sentence only if another follows.
_WHOLE_LINE = re.compile(r"\||\S[ \t]+(?:[•◦▪‣⁃]|(?:\d{1,3}|[a-z]{1,4})\.?\))", re.IGNORECASE)
_PARAGRAPH = re.compile(rf"\n[ \t\r>]*(?:\n|(?={MARKER}))", re.IGNORECASE)
_ASIDE = re.compile(rf"^[\s>#*]*{MARKER}|{_BRACKETED}|[(\[【].*", re.IGNORECASE | re.DOTALL)
_TABLE_RULE = re.compile(r"[-|:> \t\r]+\n")  # it makes a header of the line before, even with too few cells
_WHOLE_WORD = re.compile(r"[^\W\d_]{2}[^\w\s]*\s|[^\W\d_]{24}|[\u3040-\u30ff\u3400-\u9fff]{2}")


def settled_end(text: str, start: int) -> int:
    """The start of the last sentence that leaves those before it as they are. The text is settled up to `start`."""
    tail = text[start:]
    for cut, _ in reversed(trimmed_sentences(tail)[1:][-MOST_TRIES:]):
        if _has_begun(tail[cut:]) and not _is_open(tail, cut) and _reads_alike(text, start + cut):
            return start + cut
    return start


def _has_begun(sentence: str) -> bool:
    """Its first word tells a full stop from an abbreviation. A bracket may still be a citation of the one before."""
    return bool(_WHOLE_WORD.search(_ASIDE.sub("", sentence))) and not _TABLE_RULE.match(sentence)


def _is_open(text: str, cut: int) -> bool:
    if any(code.start() < cut < code.end() and text[code.start() : cut].strip() for code in CODE.finditer(text)):
        return True
    if any(emphasis.end is None for emphasis in emphases(_last_part(_PARAGRAPH, text, cut))):
        return True
    line = _last_part(LINE_BREAK, text, cut)
    bare = _CLOSED.sub("", line)
    return bool("|" in line or _OPENING.search(bare) or _WHOLE_LINE.search(bare))


def _last_part(separator: re.Pattern[str], text: str, cut: int) -> str:
    ends = [match.end() for match in separator.finditer(text) if match.start() < cut]
    return text[max(ends, default=0) : cut]


def _reads_alike(text: str, cut: int) -> bool:
    """Whether the last paragraph makes the same claims without what has come since."""
    paragraph = max(text.rfind("\n\n", 0, len(text[:cut].rstrip())), 0)
    before = claims_in(text[paragraph:cut], None)
    return before == [claim for claim in claims_in(text[paragraph:], None) if claim.start < cut - paragraph]
