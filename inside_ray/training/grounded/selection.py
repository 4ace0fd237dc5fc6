"""Which rows a training learns from, which it holds out, and why it leaves out any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inside_ray.data.splits import split_of, training_parts
from inside_ray.errors import InsideRayError
from inside_ray.records import TextRow
from inside_ray.taggers.grounded.tagger import Checked, GroundedTagger
from inside_ray.taggers.grounded.weights import Kind
from inside_ray.text.context import claims_of
from inside_ray.text.language import ENGLISH, language_of
from inside_ray.training.grounded.examples import claims_of_row, spans_of


@dataclass(frozen=True)
class Selection:
    kind: Kind  # the checker that is trained
    learned: Sequence[TextRow]
    held_out: Sequence[TextRow]
    not_learned: dict[str, list[TextRow]]  # by reason


def select(rows: Sequence[TextRow], most_held_out: int, kind: Kind | None, *, is_adapting: bool) -> Selection:
    """With no `kind`, it is that of most rows."""
    not_learned: dict[str, list[TextRow]] = {}
    usable = []
    for row in rows:
        if reason := _why_unusable(row, is_adapting):
            not_learned.setdefault(reason, []).append(row)
        elif is_adapting and row.split is None and split_of(row) == "test":
            usable.append(replace(row, split="train"))  # a user who names no test part has no use for one
        else:
            usable.append(row)
    learned, held_out = training_parts(usable, most_held_out)
    if not learned or not held_out:
        raise InsideRayError(
            "no usable rows: the tagger needs labelled texts of two sources or more, and takes none from a test part"
        )
    not_learned["are held out, to measure on and to set the threshold"] = held_out
    not_learned["have the source of a test or validation row"] = _others(usable, [*learned, *held_out])
    if kind is None:
        english = sum(kind_for(row) == "english" for row in learned)
        kind = "english" if 2 * english >= len(learned) else "multilingual"
    if is_adapting and (suited := [row for row in learned if kind_for(row) == kind]):
        not_learned[f"are not for the {kind} weights, so adapt on them apart"] = _others(learned, suited)
        learned = suited
    return Selection(kind, learned, held_out, not_learned)


def kind_for(row: TextRow) -> Kind:
    """The checker that reads it."""
    texts = [row.text, *filter(str.strip, row.passages)]
    return "english" if {language_of(text) for text in texts} == {ENGLISH} else "multilingual"


def at_riskiest_sentence(tagger: GroundedTagger, row: TextRow) -> TextRow:
    """For a row that is only known to be wrong somewhere, as in multiple-instance learning.

    Its other sentences are cut, as nothing says that they are right.
    """
    claims = [claim for claim in claims_of(row) if claim.text]
    results = zip(claims, tagger.check(row.passages, claims, row.titles), strict=True)
    risks = {claim.text: result.probability for claim, result in results if isinstance(result, Checked)}
    return replace(row, text=max(risks, key=risks.__getitem__)) if risks else row


def _why_unusable(row: TextRow, is_adapting: bool) -> str | None:
    if row.unreadable:
        return "have a part that cannot be read"
    if not row.source.strip():
        return "have no source"
    if any(claims_of_row(row)):
        return None
    if row.faulty is None:
        return "have no label"
    is_wrong_somewhere = row.faulty and spans_of(row) is None
    if not (is_wrong_somewhere and any(claim.text for claim in claims_of(row))):
        return "have no claim that their label is about"
    return None if is_adapting else "do not say which sentence is wrong"


def _others(rows: Sequence[TextRow], taken: Sequence[TextRow]) -> list[TextRow]:
    identities = {(row.dataset, row.position) for row in taken}
    return [row for row in rows if (row.dataset, row.position) not in identities]
