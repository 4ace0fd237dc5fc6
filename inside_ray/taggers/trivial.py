"""Baselines that any real tagger must beat."""

from collections.abc import Callable, Sequence

from inside_ray.records import Tag, TextRow
from inside_ray.taggers.judgement import Judgement, WordJudge
from inside_ray.text.words import WORD, word_key

# Whether a word is wrong, given the source's words; both in lower case.
TRIVIAL_RULES: dict[str, Callable[[str, set[str]], bool]] = {
    "all_o": lambda word, source: False,
    "every_word": lambda word, source: True,
    "not_in_source": lambda word, source: word not in source,
}


class TrivialTagger(WordJudge):
    def __init__(self, name: str) -> None:
        self._is_wrong = TRIVIAL_RULES[name]

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement]:
        return [self._judge(row) for row in rows]

    def _judge(self, row: TextRow) -> Judgement:
        source = {word_key(word) for word in WORD.findall(row.source)}
        words = map(word_key, WORD.findall(row.text))
        tags = [Tag.N if self._is_wrong(word, source) else Tag.O for word in words]
        return Judgement.certain([*tags, Tag.O])
