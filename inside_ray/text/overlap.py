"""Which statements of a source bear on a sentence, by the words that they share."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from functools import cached_property, lru_cache

from inside_ray.text.people import speakers
from inside_ray.text.statements import Statement, speaker_at, statements_of
from inside_ray.text.words import WORD

FUNCTION_WORDS = frozenset(
    (
        "a about also am an and any are as at be been being but by can could d did do does for from had has have he "
        "her here him his how i if in into is it its ll m may me might my of on or our re s shall she should so some "
        "such t than that the their them then there these they this those to too us ve was we were what when where "
        "which while who whom will with would you your"
    ).split()
)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_DIGITS = {name: str(number) for number, name in enumerate(_NUMBERS)}


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    from nltk.stem import PorterStemmer

    lower = unicodedata.normalize("NFKC", word).lower()
    return _DIGITS.get(lower) or PorterStemmer().stem(lower)


def stems(text: str) -> list[str]:
    return list(map(stem, WORD.findall(text)))


def content_stems(text: str) -> set[str]:
    return {stem(word) for word in WORD.findall(text) if word.lower() not in FUNCTION_WORDS}


class SourceIndex:
    def __init__(self, passages: Sequence[str]) -> None:
        self.passages = passages

    @cached_property
    def statements(self) -> list[Statement]:
        return statements_of(self.passages)

    @cached_property
    def is_dialogue(self) -> bool:
        """Most sources have no speakers, and are not parsed for this."""
        if len(speakers("\n".join(self.passages))) < 2 or self.passages[0].lstrip().startswith(("{", "[")):
            return False
        turns = sum(speaker_at(self.passages[passage], start) is not None for passage, start, *_ in self.statements)
        return turns > 0.8 * len(self.statements)

    @cached_property
    def stems(self) -> list[set[str]]:
        return [content_stems(self._with_speaker(statement)) for statement in self.statements]

    @cached_property
    def _holders(self) -> dict[str, list[int]]:
        """The statements with each stem."""
        holders = defaultdict(list)
        for at, terms in enumerate(self.stems):
            for term in terms:
                holders[term].append(at)
        return holders

    def _with_speaker(self, statement: Statement) -> str:
        speaker = self.is_dialogue and speaker_at(self.passages[statement.passage], statement.start)
        return f"{speaker} {statement.text}" if speaker else statement.text

    def weight(self, term: str) -> float:
        """A stem that few statements hold says most about where a sentence comes from."""
        return math.log(1 + len(self.statements) / (1 + len(self._holders.get(term, ()))))

    def nearest(self, stems: Set[str], emphasis: Mapping[str, float] | None = None) -> int | None:
        """The statement that holds most of these stems, by weight; of two alike, the shorter."""
        shared: dict[int, float] = defaultdict(float)
        for term in sorted(stems):
            for at in self._holders.get(term, ()):
                shared[at] += self.weight(term) * (emphasis or {}).get(term, 1)
        return max(shared, key=lambda at: (round(shared[at], 9), -len(self.stems[at]), -at), default=None)

    @cached_property
    def phrases(self) -> set[tuple[str, ...]]:
        """Every run of one to three stems in a statement, function words too."""
        runs = [stems(statement.text) for statement in self.statements]
        return {tuple(run[at : at + size]) for run in runs for size in (1, 2, 3) for at in range(len(run))}


@lru_cache(maxsize=32)
def index_of(passages: tuple[str, ...]) -> SourceIndex:
    """Rows that share a source mostly follow each other."""
    return SourceIndex(passages)
