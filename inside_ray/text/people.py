"""Rules of thumb for English words that name people, times and places."""

import re

from inside_ray.text.words import WORD

PRONOUNS = frozenset("he she they him her them his hers their theirs i we you himself herself".split())
WEEKDAYS = tuple("monday tuesday wednesday thursday friday saturday sunday".split())
MONTHS = tuple("january february march april june july august september october november december".split())
NUMBERS = tuple("two three four five six seven eight nine ten twelve twenty thirty".split())
DAYS = ("today", "tomorrow", "yesterday", "tonight")
DAYTIMES = ("morning", "afternoon", "evening", "night")
PERIODS = ("minutes", "hours", "days", "weeks", "months", "years")
PERIOD = ("hour", "day", "week", "weekend", "month", "year")
TIME_FAMILIES = (WEEKDAYS, MONTHS, NUMBERS, DAYS, DAYTIMES, PERIODS, PERIOD)
TIME_WORDS = frozenset(word for family in TIME_FAMILIES for word in family)
_OPENERS = ("the", "a", "an", "it")  # capitals that make no name
PERSON_NOUNS = frozenset(
    (
        "mr mrs ms miss dr mother mom mum father dad parents sister brother wife husband son daughter girlfriend "
        "boyfriend friend friends aunt uncle cousin grandma grandpa boss"
    ).split()
)


def speakers(dialogue: str) -> list[str]:
    """Those who open a line with `Name:`, in order of appearance."""
    return list(dict.fromkeys(name.strip() for name in re.findall(r"^([^:\n]{1,30}):", dialogue, re.MULTILINE)))


def speaker_words(dialogue: str) -> set[str]:
    return {word.lower() for name in speakers(dialogue) for word in WORD.findall(name)}


def proper_names(source: str) -> set[str]:
    """In lower case: a dialogue's speakers, and words with a capital inside a sentence."""
    return speaker_words(source) | {word.lower() for word in re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", source)}


def names_a_person(phrase: str, dialogue: str) -> bool:
    """Whether the phrase has a pronoun, a relative, a title, a speaker or another proper name."""
    known = PRONOUNS | PERSON_NOUNS | speaker_words(dialogue)
    spoken = set(WORD.findall(dialogue))
    inside_sentence = set(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", dialogue))
    for word in WORD.findall(phrase):
        lower = word.lower()
        if lower in known or re.fullmatch(r"person\d*", lower):
            return True
        # Some summarisers write in lower case; the dialogue then shows which words are names.
        capital = word.istitle() or word.title() in inside_sentence
        if capital and lower not in spoken and lower not in TIME_WORDS and lower not in _OPENERS:
            return True
    return False
