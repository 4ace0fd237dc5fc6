"""What a user's message states, apart from what it only asks.

A question may rest on a false premise, so it is never evidence. Marks are known for most scripts,
and wording only for English.
"""

import re

from inside_ray.data.passages import Passage
from inside_ray.text.claims import makes_no_claim
from inside_ray.text.person import FIRST_PERSON, USER
from inside_ray.text.sentences import trimmed_sentences

_FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL
_MOST_MARKS = 1000  # an opening mark with no end is followed to the message's end
# How prompts set retrieved passages apart.
_OPENING = re.compile(
    r"<(?P<tag>context|documents?|passages?|sources?|search_results)\b[^<>]{0,300}>"
    r"|(?P<fence>^-{3,}[ \t]*$|```|\"\"\")"
    r"|^[#* ]{0,6}(?:context|documents?|passages?|sources?)[* ]{0,2}:",
    _FLAGS,
)
_QUESTION_LABEL = re.compile(r"^[#* ]{0,6}(?:user(?:'s)? )?(?:question|query)[* ]{0,2}:", _FLAGS)
_ANSWER_LABEL = re.compile(r"^[#* ]{0,6}(?:helpful )?answer[* ]{0,2}:\W{0,20}\Z", _FLAGS)

_FILLER = "hi|hello|hey|ok|okay|so|and|but|also|now|then|just|well|thanks|please|pls|kindly"
_OPENER = rf"\W{{0,9}}(?:(?:{_FILLER})\b\W{{0,9}}){{0,4}}"
_MODAL = "can|could|will|would|shall|should|may|might|must"
_HELPER = rf"(?:am|is|are|was|were|do|does|did|has|have|had|{_MODAL})(?:n?['’]t)?"
_WH = r"(?:what|why|how|when|where|who|whom|whose|which)"
_SUBJECT = r"(?:i|you|we|he|she|it|they|there|this|that|these|those|the|my|your|our)"
_TASK = r"(?:summari[sz]e|translate|rewrite|rephrase|proofread|shorten|extract|analy[sz]e|read|use|answer)"
_REQUEST = (
    r"(?:tell|give|show|remind|help|assure|send|let) (?:me|us)|explain|confirm|verify|describe|clarify|elaborate"
    r"|say|pretend|imagine|suppose|assume|true or false|any idea|(?:check|find out|see) (?:if|whether|that)"
    r"|(?:write|draft|list|find|compare) (?:a|an|the|me|all|about)"
)
_WANTS = (
    r"wonder(?:ed|ing)?|curious|not sure|unsure|assume|guess|suppose"
    r"|(?:want(?:ed)?|like|need) (?:to (?:know|ask|check|confirm|understand)|you to)"
)
_ASKS = re.compile(
    "|".join(
        (
            r"[?？؟吗嗎呢か]\W{0,9}$|¿|ください|^\W{0,9}[请請]",
            # People leave the question mark out.
            rf"^{_OPENER}(?:{_HELPER} {_SUBJECT}|{_WH}(?:['’]s| {_HELPER}| many| much| long| come| about))\b",
            rf"^{_OPENER}(?:{_WH}|{_HELPER}(?! not))\b[^.!:]*$",
            rf"[,;] {_OPENER}(?:{_WH} (?:\w+ )?)?{_HELPER} (?:I|you|we|it|my)\b[^.!]{{0,300}}$",
            rf", (?:right|correct|{_HELPER} {_SUBJECT})\W{{0,9}}$",
            rf"(?:^|[,;] (?=please|so |tell me)){_OPENER}(?:{_REQUEST})\b",
            rf"^{_OPENER}{_TASK} (?:this|these|the following|the (?:text|question|query|context))\b",
            rf"\b(?:I|we)(?:['’]m|['’]d| am| was| would| just| also){{0,2}} (?:{_WANTS})\b",
            r"\byou (?:just |already )?(?:said|told|mentioned|wrote|claimed|promised)\b",  # the assistant's own words
        )
    ),
    re.IGNORECASE,
)
# It makes a question of the sentence before it; or, where it stands first, of the next.
_CHECKS = re.compile(
    rf"{_OPENER}(?:right|correct|true|really|yes|no|am I (?:right|correct|wrong)|is(?:n['’]t)? it|true or false"
    r"|is(?:n['’]t)? (?:that|this|it) (?:still |really )?(?:right|correct|true|so|the case|accurate))\W*\?\W*$"
    rf"|{_OPENER}(?:(?:can|could) you )?(?:please )?(?:confirm|verify)(?: that| this| it)?(?:,? please)?\W*$",
    re.IGNORECASE,
)
_BROUGHT = re.compile(rf"{_OPENER}(?:(?:can|could) you (?:please )?)?{_TASK}\b[^:?\n]{{0,80}}:\s", re.IGNORECASE)
_OWN_FACT = re.compile(
    rf"{_OPENER}(?:I|my|we|our)\b[^?]{{1,300}}?(?=[,;] {_OPENER}(?:{_WH}|{_HELPER} (?:I|you|we))\b)", re.IGNORECASE
)
_HEARSAY = re.compile(r"\b(?:heard|read|told|think|thought|believe|understand)\b", re.IGNORECASE)


def read_user(text: str) -> tuple[list[Passage], str]:
    """The passages that it gives, and its question: all of it, but for passages that it sets apart."""
    passages, rest = _set_apart(text)
    labels = list(_QUESTION_LABEL.finditer(rest))
    if not labels:
        return [*passages, _own(rest)], rest.strip()
    question = _ANSWER_LABEL.sub("", rest[labels[-1].end() :])
    own = [_own(question)] if FIRST_PERSON.search(question) else []  # a query may be a few keywords
    return [*passages, _stated(rest[: labels[-1].start()]), *own], question.strip()


def _own(text: str) -> Passage:
    stated = _stated(text)
    return {"text": stated, "title": USER} if FIRST_PERSON.search(stated) else stated


def _set_apart(text: str) -> tuple[list[str], str]:
    """Those passages, whole, since a document may well hold questions; and the rest."""
    passages: list[str] = []
    rest = []
    at = searched = 0
    asked = max((label.start() for label in _QUESTION_LABEL.finditer(text)), default=-1)
    for _ in range(_MOST_MARKS):
        if not (opening := _OPENING.search(text, searched)):
            break
        searched = opening.end()
        if mark := opening["fence"] or (opening["tag"] and f"</{opening['tag']}>"):
            end = text.find(mark, searched)
        else:
            end = len(text) if 0 <= asked < searched else asked
        if end < 0:
            continue
        inside = _ANSWER_LABEL.sub("", text[searched:end]).strip()
        searched = end + len(mark or "")
        if len(trimmed_sentences(inside)) > 1 or _stated(inside):  # else it is a question in quotes
            passages.append(inside)
            rest.append(text[at : opening.start()])
            at = searched
    return passages, "".join([*rest, text[at:]])


def _stated(text: str) -> str:
    """The text without the sentences that ask. The others keep their lines."""
    places = trimmed_sentences(text)
    sentences = [text[start:end] for start, end in places]
    checked = {number - 1 if number else 1 for number, said in enumerate(sentences) if _CHECKS.match(said)}
    kept = []
    at = 0
    for number, (start, end) in enumerate(places):
        kept += [text[at:start], "" if number in checked else _statement_in(sentences[number])]
        at = end
    stated = "".join([*kept, text[at:]]).strip()
    return stated if re.search(r"\w", stated) else ""


def _statement_in(sentence: str) -> str:
    """Also after a task, as in "Translate this: ...", or before a question, as in "I am in Oslo, where is ...?"."""
    if brought := _BROUGHT.match(sentence):
        sentence = sentence[brought.end() :]
    if not _ASKS.search(sentence):
        return "" if makes_no_claim(sentence) else sentence
    fact = _OWN_FACT.match(sentence)
    return f"{fact[0]}." if fact and not _ASKS.search(fact[0]) and not _HEARSAY.search(fact[0]) else ""
