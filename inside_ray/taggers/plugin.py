"""Users' own taggers: a function from a source and a text's words to a probability for each word."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from inside_ray.components import Fingerprint, Locate
from inside_ray.errors import InsideRayError
from inside_ray.plugins import check_name_is_free, plugin_failure, plugin_fingerprint
from inside_ray.progress import reported
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.judgement import Judgement, WordJudge
from inside_ray.taggers.part import TaggerPart
from inside_ray.taggers.registry import TAGGERS
from inside_ray.text.words import WORD

Rate = Callable[[str, list[str]], Sequence[float] | Unscored]


def tagger(name: str) -> Callable[[Rate], Rate]:
    """Registers a function from a source and a text's words to the probability that each word is wrong."""
    if not isinstance(name, str) or not re.fullmatch("[a-z0-9_]+", name):
        raise InsideRayError(f'a tagger\'s name is a-z, 0-9 and _, as in @tagger("long_words"); not {name!r}')

    def register(rate: Rate) -> Rate:
        class FunctionPart(TaggerPart):
            @property
            def fingerprint(self) -> Fingerprint:
                return plugin_fingerprint([rate.__module__])

            def build(self, locate: Locate) -> WordJudge:
                return FunctionTagger(rate)

        FunctionPart.__module__ = rate.__module__
        check_name_is_free("tagger", name, TAGGERS.get(name), FunctionPart)
        TAGGERS[name] = FunctionPart
        return rate

    return register


class FunctionTagger(WordJudge):
    def __init__(self, rate: Rate) -> None:
        self._rate = rate

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        return list(map(self._judge, reported(rows)))

    def _judge(self, row: TextRow) -> Judgement | Unscored:
        words = WORD.findall(row.text)
        try:
            given = self._rate(row.source, list(words))
            if isinstance(given, Unscored):
                return given
            wrong = np.array(list(given), float)
        except Exception as error:  # it is the user's code, and may raise anything
            return plugin_failure(error)
        if wrong.shape != (len(words),):
            return Unscored(f"the plug-in must give one number a word: it gave {wrong.size} for {len(words)}")
        if not ((wrong >= 0) & (wrong <= 1)).all():
            return Unscored("the plug-in gave a number that is no probability")
        return Judgement.untyped(wrong)
