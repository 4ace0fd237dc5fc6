"""Which of several candidate summaries to keep."""

from collections.abc import Sequence

from inside_ray.records import Unscored, Written
from inside_ray.taggers.judgement import Judgement
from inside_ray.text.words import find_words


def best_candidate(candidates: Sequence[Written], judgements: Sequence[Judgement | Unscored]) -> int:
    """The one with the lowest risk, of those that are whole and leave out no more than the first does.

    The shortest summary is always the safest. So where the tagger finds no omissions, none may have fewer words.
    """
    first = judgements[0]
    risks = {} if isinstance(first, Unscored) else {0: first.risk}
    for at, (candidate, judgement) in enumerate(zip(candidates, judgements, strict=True)):
        if isinstance(judgement, Unscored) or candidate.cut_off:
            continue
        if isinstance(first, Unscored) or first.missing is None or judgement.missing is None:
            says_enough = len(find_words(candidate.summary)) >= len(find_words(candidates[0].summary))
        else:
            says_enough = judgement.missing <= first.missing
        if says_enough:
            risks[at] = judgement.risk
    return min(risks, key=risks.__getitem__, default=0)
