"""The three ways to ask for a summary (Vakharia et al., 2023), in our own words, and how each is written and read."""

import contextlib
from collections.abc import Sequence

from inside_ray.config.schema import Mode
from inside_ray.data.prompts import fill
from inside_ray.records import Tag, Written
from inside_ray.text.inline import tags_in_reply, without_tags
from inside_ray.text.words import WORD, find_words, spans_of_tags

EXPLANATION = "Explanation:"
MOST_TOKENS: dict[Mode, int] = {"plain": 96, "tags": 192, "explain": 256}
_SUMMARISE = "Summarise this conversation in one or two sentences."
_TAG = (
    " Put a slash and a tag after each word: O if it is faithful, W for a wrong person, OB for a wrong object, "
    "C for a wrong time or place, N for any other error. End with [EOS]/M if something is missing, else [EOS]/O."
)
_EXAMPLE = " For example: Ida/W will/O come/O on/O Sunday/O. [EOS]/O"
_INSTRUCTIONS: dict[Mode, str] = {
    "plain": _SUMMARISE,
    "tags": _SUMMARISE + _TAG + _EXAMPLE,
    "explain": f'{_SUMMARISE}{_TAG} Then explain the tags.{_EXAMPLE} {EXPLANATION} "Ida" is the wrong person.',
}
_FAULTS = {Tag.W: "the wrong person", Tag.OB: "the wrong object", Tag.C: "the wrong time or place", Tag.N: "not so"}


def summary_request(mode: Mode, source: str, template: str | None = None) -> str:
    return fill(template or f"{_INSTRUCTIONS[mode]}\n\n{{dialogue}}", dialogue=source)


def explanation_of(summary: str, tags: Sequence[Tag]) -> str:
    """By rule, for training: the tagged data has no explanations of its own."""
    spans = spans_of_tags(find_words(summary), tags[:-1])
    said = " ".join(f'"{summary[span.start : span.end]}" is {_FAULTS[span.tag]}.' for span in spans)
    return (said or "Every word is right.") + (" Something is missing." if tags[-1] is Tag.M else "")


def read_output(mode: Mode, output: str, cut_off: bool) -> Written:
    """An ill-formed output still gives its words as the summary, so that modes meet on the same rows."""
    if mode == "plain":
        return Written(output.strip(), output, cut_off)
    tagged, _, explanation = map(str.strip, output.partition(EXPLANATION))
    summary = without_tags(tagged)
    tags = None
    with contextlib.suppress(ValueError):
        tags = tuple(tags_in_reply(tagged, summary)) if WORD.search(summary) else None
    well_formed = tags is not None and (mode == "tags" or bool(explanation))
    return Written(summary, output, cut_off, well_formed, tags, explanation or None)
