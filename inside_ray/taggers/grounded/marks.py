"""Which words of a flagged sentence are marked, and as what: one span for one error."""

from collections.abc import Iterator, Sequence, Set

import numpy as np

from inside_ray.records import ERROR_TAGS, Floats, Tag
from inside_ray.text.overlap import FUNCTION_WORDS
from inside_ray.text.people import PERSON_NOUNS, PRONOUNS, TIME_WORDS

GAP_WORDS = 2  # marks this near are one error
PEAK_SHARE = 0.8  # a second span must reach this share of the first one's probability
NAMED_WORDS = 4  # a longer span is a clause, and no person, thing or circumstance
PERSON_WORDS = 2  # a span this short that holds one of a dialogue's people is about that person
_CLOCK = frozenset("pm noon midday midnight".split())
_PLACING = frozenset("at in on to from near until by before after since during".split())
_DETERMINERS = frozenset("the a an some his her their my your our its of".split())
_CLAUSE_WORDS = frozenset("not no never t is are was were will has have had can because and but".split())


def word_share(*, is_contradicted: bool) -> float:
    """Of the likeliest word's probability, from which on a word of a flagged sentence is marked.

    What the source contradicts is mostly a word or two, and what it lacks a whole clause.
    """
    return 0.6 if is_contradicted else 0.45


def spans_in(chances: Floats, share: float) -> Iterator[range]:
    """Runs of words around the likeliest ones. There is always one."""
    marked = np.flatnonzero(chances >= share * chances.max())
    for run in np.split(marked, np.flatnonzero(np.diff(marked) > GAP_WORDS + 1) + 1):
        if chances[run].max() >= PEAK_SHARE * chances.max():
            yield range(run[0], run[-1] + 1)


def kind_of(
    words: Sequence[str], span: range, scores_of_kinds: Floats, names: Set[str], speakers: Set[str] = frozenset()
) -> Tag:
    """The likeliest kind that these words can be. The source's proper `names` and `speakers` are in lower case."""
    own = [words[at].lower() for at in span]
    about = (set(own[:-1]) - _DETERMINERS) | {own[-1]}  # "her laptop" is about the laptop
    if speakers and len(own) <= PERSON_WORDS and about & (PRONOUNS | speakers):
        return Tag.W  # the source has this person, and so in another role
    before = words[span.start - 1].lower() if span.start else ""
    content = [word for word in own if word not in FUNCTION_WORDS]
    if content and all(word in TIME_WORDS or word[0].isdigit() or word in _CLOCK for word in content):
        return Tag.C
    if len(own) > NAMED_WORDS or _CLAUSE_WORDS & set(own):
        return Tag.N
    # A sentence's first word has a capital whatever it is.
    named = any(words[at].lower() in names or (at > 0 and words[at][0].isupper()) for at in span)
    noun = named or (bool(content) and bool(_DETERMINERS & {before, own[0]}))
    placed = bool(_PLACING & {before, own[0]})
    possible = {
        Tag.W: bool(about & (PRONOUNS | PERSON_NOUNS)) or (named and before not in ("in", "at", "on", "the", "a")),
        Tag.OB: noun,
        Tag.C: (placed and noun) or any(word in TIME_WORDS or word[0].isdigit() for word in own),
        Tag.N: True,
    }
    scores = dict(zip(ERROR_TAGS, scores_of_kinds[span].mean(0), strict=True))
    return max((tag for tag in ERROR_TAGS if possible[tag]), key=scores.__getitem__)
