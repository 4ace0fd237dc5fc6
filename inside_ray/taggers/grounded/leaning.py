"""The network blames a sentence for an error in its context, so that error is cut out.

The rest of the context stays, since it says who "it" is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scipy.special import expit

from inside_ray.taggers.grounded.checker import SURE, Reading
from inside_ray.taggers.grounded.marks import spans_in, word_share
from inside_ray.text.context import CONTEXT_CHARACTERS, Claim
from inside_ray.text.words import find_words, tidy


def without_inherited_errors(read: Sequence[tuple[Claim, Reading]]) -> Iterator[tuple[Claim, Claim]]:
    """Of one text's claims, each doubtful one that leans on a wrong one, and how to read it again."""
    errors: dict[str, str] = {}  # a wrong sentence as a context has it, and what is left of it
    for claim, reading in read:
        context = f" {claim.context} "
        for wrong, rest in errors.items() if claim.context and reading.doubt > -SURE else ():
            context = context.replace(f" {wrong} ", f" {rest} ")
        if context.strip() != claim.context:
            yield claim, replace(claim, context=" ".join(context.split()))
        if reading.doubt > 0:
            errors[claim.text[-CONTEXT_CHARACTERS:]] = _sound_part(claim.text, reading)[-CONTEXT_CHARACTERS:]


def _sound_part(text: str, reading: Reading) -> str:
    words = find_words(text)
    spans = spans_in(expit(reading.words), word_share(is_contradicted=reading.is_contradicted))
    for span in reversed(list(spans)):
        text = text[: words[span[0]].start] + text[words[span[-1]].end :]
    return tidy(" ".join(text.split()))
