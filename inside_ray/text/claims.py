"""What in an English answer is no claim: citations, list markers, greetings and refusals."""

import re

from inside_ray.text.words import find_words, tidy

_SOURCE = r"(?:passage|document|doc|source|context|chunk|excerpt|article|text|reference|information|data|overview)s?"
# Repeats are bounded here and below, so that time grows with the text's length and no faster.
_NUMBERS = r"#?\d{1,9}(?:\s*(?:,|and|&|-|–|,\s*and)\s*(?:passage\s+)?\d{1,9}){0,12}"
_NUMBERED = rf"(?:passage|document|doc|source|context|chunk|excerpt|reference)s?\s*{_NUMBERS}"
_GIVEN = r"(?:given|provided|above|retrieved|available|supplied|structured|following|news)"
_NAMED = rf"(?:the|these|this|your)\s+(?:{_GIVEN}\s+){{0,4}}{_SOURCE}(?:\s+{_GIVEN})?(?=\s*[,:.]|\s+in\s+the\b)"
_THE_SOURCE = rf"(?:{_NUMBERED}|{_NAMED})"
_CITING = (
    r"(?:as\s+)?(?:according\s+to|based\s+(?:solely\s+)?on|per|(?:mentioned|stated|described|noted|outlined|seen)\s+in)"
)
_SAYS = (
    r"\s+(?:also\s+)?(?:(?:state|say|mention|note|explain|suggest|indicate|highlight|describe|recommend|report)s?"
    r"|clarif(?:y|ies)|discuss(?:es)?)\b(?:\s+that\b)?"
)
_ASIDES = re.compile(
    "|".join(
        (
            r"^\s*(?:[-*•+>#]+(?=\s)|\(?\d{1,2}[.)](?=\s|$)|\(?[a-z][.)](?=\s)|step\s+\d+\s*[:.)-])",  # a list marker
            r"^\s*(?:final\s+)?(?:answer|summary|output|response|note)\s*:",
            rf"[(\[]\s*(?:(?:see|from|in|ref\.?|source:|{_CITING})\s+)?{_NUMBERED}\s*[)\]]",
            rf"\[\^?{_NUMBERS}\]|【[^】]{{1,30}}】",
            rf"\b{_CITING}\s+{_THE_SOURCE}(?:\s+in\s+{_THE_SOURCE})?\s*[,:]?",
            rf"(?:\b(?:in|from)\s+)?\b{_NUMBERED}(?:{_SAYS}|\s*[,:]|(?=\s*[.)]))",
            rf"\bthe\s+(?:{_GIVEN}\s+)?(?:passage|article|text|context)s?{_SAYS}",
            r"\bthe\s+answer\s+(?:to\s+(?:the|your)\s+question\s+(?:\"[^\"]{1,200}\"\s+)?)?is\b(?:\s*:|\s+that\b)?",
            r"^\s*(?:(?:hi|hello|hey|sure|certainly|of\s+course|therefore|thus|hence|overall|however|additionally"
            r"|furthermore|moreover|in\s+(?:summary|conclusion|short|addition))\s*[,!]\s*)+",
            r"\*\*|__|`",
        )
    ),
    re.IGNORECASE,
)
_NOT = r"(?:\s+not|n['’]t|\s+never|\s*not)"
_REFUSAL = re.compile(
    "|".join(
        (
            rf"\bI\s+(?:really\s+)?do{_NOT}\s+(?:know|have\s+(?:enough|any|that|the|sufficient|access))",
            r"\bI(?:\s+am|['’]m)\s+(?:not\s+(?:sure|able|certain)|unable)|\bI\s+have\s+no\s+(?:idea|information|way)",
            r"\bI\s+(?:cannot|can['’]t|could\s*n[o'’]t)\s+(?:answer|find|say|tell|determine|provide|help|give|confirm)",
            r"\b(?:unable|not\s+possible|impossible)\s+to\s+(?:answer|determine|say|tell|provide)",
            rf"\b{_SOURCE}(?:\s+{_NUMBERS}|\s+{_GIVEN})?\s+do(?:es)?{_NOT}\s+(?:\w+ly\s+)?"
            r"(?:say|mention|state|specify|contain|provide|give|include|address|answer|offer|cover|tell|discuss)",
            r"\b(?:no|not\s+enough|insufficient)\s+(?:\w+\s+)?(?:information|mention)\s*(?:[.!]|$|(?:about|on|of|in|to|is|regarding|provided|available)\b)",
            rf"\bnot\s+(?:\w+ly\s+)?(?:mentioned|stated|specified|provided|given|found)\s+in\s+(?:the\s+)?(?:{_GIVEN}\s+)?{_SOURCE}",
        )
    ),
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"\b(?:but|however|although|though|yet|while|whereas)\b|;|,\s*so\b", re.IGNORECASE)
_APOLOGY = re.compile(
    r"^\W*(?:I(?:\s+am|['’]m)\s+(?:sorry|afraid)|I\s+apologi[sz]e|sorry|unfortunately)\W*(?:but\b)?", re.IGNORECASE
)
# A sentence of these words alone is a courtesy.
_COURTESY = frozenset(
    (
        "a about additional am an and answer answers any anything anytime are ask asking assist assistance based be "
        "below brief can certainly cheers clarification clarify course d day details do don else enjoy explanation "
        "feel follows for free further give glad good goodbye great happy have hello help helpful helps here hesitate "
        "hey hi hope hopefully i if in information is it know let like ll luck m me more morning my need nice of ok "
        "okay on other out please pleasure provide question questions re reach s short so sorry summary sure t thank "
        "thanks that the there this to today useful ve very was welcome what will with within words would you your"
    ).split()
)
_GREETS = frozenset(
    "hello hi hey thanks thank hope hopefully please let feel glad happy sure certainly welcome luck sorry cheers "
    "goodbye okay ok here question questions course enjoy help".split()
)
# What an assistant says while it calls a tool.
_WAITING = re.compile(
    r"\W*(?:(?:no\s(?:problem|worries)|(?:just\s)?(?:one|a)\s(?:moment|second)(?:,?\splease)?"
    r"|(?:let\sme|I['’]ll|I\swill)\s(?:check|look|find\sout)(?:\s[a-z]{1,20}){0,6})(?:[,.!…\s]+|$)){1,3}",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(r"\W*(?:here(?:['’]s|\s+is|\s+are)|below\s+(?:is|are)|the\s+following)\b", re.IGNORECASE)


def without_asides(sentence: str) -> str:
    """Citations, list markers, emphasis and openers such as "Therefore," become spaces."""
    for _ in range(3):  # one opener may follow another
        sentence = _ASIDES.sub(lambda match: " " * len(match[0]), sentence)
    return sentence


def claim_text(sentence: str) -> str:
    """What a model reads of a sentence. Its words are those of the sentence that are no aside."""
    return tidy(" ".join(without_asides(sentence).split()))


def makes_no_claim(sentence: str) -> bool:
    """A greeting, an announcement, or a refusal that goes on to claim nothing."""
    bare = _APOLOGY.sub("", without_asides(sentence))
    words = {word.text.lower() for word in find_words(bare)}
    announces = _ANNOUNCES.match(bare) and ":" in bare and not find_words(bare.rpartition(":")[2])
    if not words or announces or _WAITING.fullmatch(bare) or (words <= _COURTESY and words & _GREETS):
        return True
    return bool(_REFUSAL.search(bare)) and not _GOES_ON.search(bare)


def is_about_the_exchange(sentence: str) -> bool:
    """Whether it asks, or speaks of its speaker or the sources, as refusals and courtesies do."""
    return sentence.endswith("?") or bool(re.search(rf"\b(?:I|me|{_SOURCE}|results?)\b", sentence, re.IGNORECASE))


def is_heading(sentence: str) -> bool:
    """By its form. Unlike a greeting, a heading or a question may still hold a false claim."""
    text = sentence.strip()
    return text.startswith("#") or text.rstrip("*_").endswith((":", "?")) or bool(re.fullmatch(r"\*\*[^*.]+\*\*", text))
