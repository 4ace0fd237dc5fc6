"""Whether an English answer only says that it does not know. One with a guess is an attempt."""

import re

from inside_ray.metrics.terms import find_terms

LONGEST = 1000  # characters
_NOT = r"(?: not|n't|not|'t)"
_SOURCE = r"the (?:\w+ )?(?:context|passage|text|document|source|article|story)s?(?: provided)?"
_OPENER = re.compile(
    r"(?:(?:i'm|i am) (?:sorry|afraid)|i apologi[sz]e|sorry|unfortunately|honestly|hmm+|as an ai[\w ]*"
    rf"|(?:based on|according to) {_SOURCE})\b[, ]*(?:but )?"
)
_BARE = re.compile(
    rf"unknown|unsure|not (?:sure|known|stated|specified|mentioned)|no (?:idea|comment)|do{_NOT} know|idk"
    rf"|unanswerable|(?:insufficient|not enough|no) information|can{_NOT} be determined"
)
_NOT_KNOWING = re.compile(
    rf"i (?:really )?do{_NOT} (?:know|recall|remember)|i have no (?:idea|comment|information|way of knowing)"
    rf"|i do{_NOT} have (?:\w+ ){{0,2}}(?:information|data|access|knowledge|details)"
    rf"|(?:i'm|i am) (?:not (?:sure|certain|aware)|unsure)|there(?: is|'s)(?: not enough| no) information"
    rf"|(?:i (?:can|could){_NOT}|(?:i'm|i am) (?:unable|not able) to) "
    r"(?:answer|say|tell|find|determine|provide|recall|verify|confirm|help)"
    rf"|{_SOURCE} do(?:es)?{_NOT} (?:say|mention|state|specify|contain|provide)"
)
# Where a sentence goes on, as in "I'm not sure, maybe Lyon".
_GUESS = re.compile(
    r"[,:;(—–]\s*[^\d\s]| - |\b(?:but|though|although|however|maybe|perhaps|probably|possibly|likely|think"
    r"|believe|guess|so|because|since|and (?:i|it)|other than|except|beyond)\b"
)
_COURTESY = re.compile(
    r"(?:please|could you|can you|would you|let me know|feel free|is there anything|if you (?:can|could|have)"
    r"|you (?:may|might|can|could) (?:want to )?(?:check|consult|try|search)"
    r"|i(?:'d| would)? (?:recommend|suggest) (?:check|consult|search))"
)


def abstains(answer: str) -> bool:
    """Some sentence says so, and the others are only polite."""
    if len(answer) > LONGEST:
        return False
    plain = re.sub(r"[*_\"“”]", "", answer.lower().replace("’", "'"))
    sentences = [_OPENER.sub("", part).strip(" ,") for part in re.split(r"[.!?]+(?:\s|$)|\n", plain)]
    said = [sentence for sentence in sentences if find_terms(sentence) and not _COURTESY.match(sentence)]
    return bool(said) and all(map(_does_not_know, said))


def _does_not_know(sentence: str) -> bool:
    return bool(_BARE.fullmatch(sentence) or (_NOT_KNOWING.match(sentence) and not _GUESS.search(sentence)))
