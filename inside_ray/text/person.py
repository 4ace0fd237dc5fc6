"""A user's words about themselves, as the assistant would say them back."""

import re

USER = "the user"  # the title of a passage that holds such words
_SECOND = {"i am": "you are", "i'm": "you're", "i was": "you were", "i": "you", "me": "you"}
_SECOND |= {"my": "your", "mine": "yours", "myself": "yourself"}
FIRST_PERSON = re.compile(r"\b(?:I am|I['’]m|I was|I|me|my|mine|myself)\b", re.IGNORECASE)


def in_second_person(text: str) -> str:
    """A model of entailment takes "I live in Oslo" and "You live in Oslo" to be about two people."""

    def second(match: re.Match[str]) -> str:
        words = _SECOND.get(match[0].lower().replace("’", "'"), match[0])
        return words if match.start() else words.capitalize()

    return FIRST_PERSON.sub(second, text)
