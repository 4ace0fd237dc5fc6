"""Which language a text is in, as far as that decides the model that reads it."""

from functools import cache
from typing import Any

import regex

from inside_ray.text.overlap import FUNCTION_WORDS
from inside_ray.text.words import WORD

ENGLISH = "en"
MOST_FOREIGN = 0.2  # the share of an English text's letters that are not Latin, as in a quoted name
ENGLISH_WORDS = 0.2  # the share of function words from which a text is English
SAMPLE_CHARACTERS = 2000
ODDS = 20  # how much likelier than English another language must be
# These are words of other languages too.
_ENGLISH_ALONE = FUNCTION_WORDS - frozenset(
    "a am an as be d do he her i in is m me of on s so t to was we will".split()
)


def language_of(text: str) -> str:
    """An ISO 639-1 code. Names and figures alone are in no language, and count as English."""
    text = text[:SAMPLE_CHARACTERS]
    letters = "".join(regex.findall(r"\p{L}", text))
    if len(regex.findall(r"\P{Latin}", letters)) > MOST_FOREIGN * len(letters):
        language, _ = _identifier().classify(text)
        return "und" if language == ENGLISH else language
    words = WORD.findall(text)
    if sum(word.lower() in _ENGLISH_ALONE for word in words) > ENGLISH_WORDS * len(words):
        return ENGLISH
    if not any(word.islower() for word in words):
        return ENGLISH
    chances = dict(_identifier().rank(text))
    likeliest = max(chances, key=chances.__getitem__)
    return likeliest if chances[likeliest] > ODDS * chances[ENGLISH] else ENGLISH


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
