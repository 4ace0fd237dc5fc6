"""An assertion for an application's own tests."""

from collections.abc import Sequence
from functools import cache

from inside_ray.api import Tagger
from inside_ray.data.passages import Passage
from inside_ray.results import Tagged

__all__ = ["assert_faithful"]


def assert_faithful(
    source: Passage | Sequence[Passage] | None, text: str, question: str | None = None, *, tagger: Tagger | None = None
) -> Tagged:
    """Fails if the text is flagged, or could not be checked. The default tagger is loaded once."""
    __tracebackhide__ = True  # pytest then shows the caller's line
    (found,) = (tagger or _default_tagger()).tag([source], [text], question)
    if found.unscored:
        raise AssertionError(f"the text was not checked: {found.unscored}")
    if found.flagged or found.flagged_sentences:
        lines = [f"the text is not faithful to its source (risk {found.risk:.2f})"]
        for sentence in found.flagged_sentences:
            lines.append(f"  {sentence.verdict}: {sentence.text}")
            lines.append(f"    source: {found.evidence(sentence) or 'nothing on it'}")
        raise AssertionError("\n".join(lines))
    return found


@cache
def _default_tagger() -> Tagger:
    return Tagger()
