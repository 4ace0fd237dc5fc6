import asyncio
import zlib
from random import Random
from unittest.mock import patch

import pytest

from inside_ray import InsideRayError, Tagger, Unscored, tagger
from inside_ray.guard import Guard
from inside_ray.taggers.registry import TAGGERS
from inside_ray.text.context import claims_in
from inside_ray.text.words import WORD
from tests.text.test_editing import REPAIRS

SOURCE = "The shop opens at nine. It sells bread and milk."
ANSWER = "The shop opens at nine. It sells gold. It sells bread and milk."
PIECES = [
    *(text for text, _ in REPAIRS.values()),
    "Dr. Smith paid 3.5 dollars in the U.S. Army, e.g. Monday.",
    "At 5 p.m. Mr. Smith left.",
    'He said "Go. Stay here." Then he left.',
    "The dogs' bowl is 5\" wide.",
    "(It is wet. So there.)",
    "x < 5 holds. Yes > no.",
    "Use `a. B` now.",
    "Wait... Then go.",
    "Do: 1) Open it. Then go 2) Close it",
    "• Red • Old",
    "[Wiki](http://a.example/b)",
    "It is so.[1][2]",
    "「你好。再见。」好的。",
    "Big. Small. Wide\n---",
    "No. Of | Size. Net\n--- | ---\npro | 3\nMax | 4\n",
    "**Title**",
    "😀",
]


@pytest.fixture(scope="module")
def quick():
    return Tagger("not_in_source")


def plug_in(rate):
    with patch.dict(TAGGERS):
        tagger("guarded")(rate)
        return Tagger("guarded")


def random_text(random):
    return "".join(random.choice(PIECES) + random.choice([" ", "\n", "\n\n"]) for _ in range(random.randint(1, 3)))


def random_chunks(text, random):
    cuts = sorted(random.choices(range(len(text)), k=len(text) // random.choice([1, 4, 30])))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


class Upstream:
    """Gives a word at a time, and tells how far it was read."""

    def __init__(self, text):
        self.left = [f"{word} " for word in text.split(" ")]
        self.closed = False

    def __iter__(self):
        while self.left:
            yield self.left.pop(0)

    def close(self):
        self.closed = True


def test_wherever_the_chunks_are_cut_the_guard_gives_the_repaired_text(quick):
    random = Random(0)
    for _ in range(150):
        text = random_text(random)
        salt = str(random.random())
        source = " ".join(["a", *(word for word in WORD.findall(text) if zlib.crc32((word + salt).encode()) % 8)])
        (whole,) = quick.tag(source, text)
        guarded = quick.guard(source, random_chunks(text, random))
        assert "".join(guarded) == whole.repaired(), text
        assert guarded.tagged == whole


def test_a_table_whose_rule_has_too_few_cells_is_guarded_as_it_is_repaired(quick):
    text = "Max | 4 | 5\n--- | ---\nwrong | words here\n"
    assert "".join(quick.guard("Max 4 5", iter(text))) == quick.tag("Max 4 5", text)[0].repaired()


def test_a_model_reads_a_settled_sentence_as_it_would_in_the_whole_text(quick):
    random = Random(1)
    for _ in range(100):
        text = random_text(random)
        whole = claims_in(text, "Why?")
        for settled in filter(None, map(Guard(quick.plan.tagging.tagger).feed, random_chunks(text, random))):
            assert claims_in(settled, "Why?") == [claim for claim in whole if claim.start < len(settled)], text


@pytest.mark.parametrize(
    "text",
    [ANSWER, "- The shop opens at nine\n- It sells bread and milk", "It opens. [1] It sells bread. [1] It sells"],
)
def test_a_sentence_goes_out_with_the_first_word_of_the_next(quick, text):
    upstream = Upstream(text)
    assert "opens" in next(quick.guard(f"{SOURCE} 1", upstream))
    assert upstream.left[0] == "sells "


@pytest.mark.parametrize(
    ("on_flag", "sent"),
    [
        ("drop", "The shop opens at nine. It sells bread and milk. "),
        ("mark", "The shop opens at nine. It sells gold. [unsupported] It sells bread and milk. "),
        ("stop", "The shop opens at nine."),
    ],
)
def test_a_flagged_sentence_is_dropped_or_marked_or_ends_the_stream(quick, on_flag, sent):
    upstream = Upstream(ANSWER)
    assert "".join(quick.guard(SOURCE, upstream, on_flag=on_flag)) == sent
    assert bool(upstream.left) == (on_flag == "stop")
    assert upstream.closed


def test_async_chunks_give_the_same_text_and_are_closed_with_the_guard(quick):
    closed = []

    async def chunks():
        try:
            for chunk in [None, *Upstream(ANSWER)]:
                yield chunk
        finally:
            closed.append(True)

    async def read():
        texts = [text async for text in quick.guard(SOURCE, chunks())]
        guarded = quick.guard(SOURCE, chunks())
        await anext(guarded)
        await guarded.aclose()
        return texts, len(closed)

    assert asyncio.run(read()) == (list(quick.guard(SOURCE, Upstream(ANSWER))), 2)


def test_leaving_the_loop_or_closing_an_unread_guard_closes_the_upstream(quick):
    left = Upstream(ANSWER)
    for _ in quick.guard(SOURCE, left):
        break
    unread = Upstream(ANSWER)
    quick.guard(SOURCE, unread).close()
    assert left.closed
    assert unread.closed


def test_a_tagger_that_reads_the_whole_text_gets_only_that():
    doubts_all = plug_in(lambda source, words: [float("milk" in words)] * len(words))
    assert list(doubts_all.guard(SOURCE, Upstream(ANSWER))) == []


@pytest.mark.parametrize("on_flag", ["drop", "mark", "stop"])
def test_nothing_goes_out_that_could_not_be_checked(quick, on_flag):
    failing = plug_in(lambda source, words: Unscored("it broke"))
    for own, source, reason in ((failing, SOURCE, "it broke"), (quick, None, "the source is empty")):
        upstream = Upstream(ANSWER)
        with pytest.raises(InsideRayError, match=f"not checked: {reason}"):
            next(own.guard(source, upstream, on_flag=on_flag))
        assert upstream.closed


def test_half_a_sentence_stays_back_when_the_upstream_breaks(quick):
    def chunks():
        yield "The shop opens at nine. It sells bread"
        raise ConnectionError

    guarded = quick.guard(SOURCE, chunks())
    assert next(guarded) == "The shop opens at nine."
    with pytest.raises(ConnectionError):
        next(guarded)


def test_a_mistake_in_the_arguments_says_what_to_change(quick):
    with pytest.raises(InsideRayError, match="Did you mean drop"):
        quick.guard(SOURCE, [], on_flag="dropp")
    with pytest.raises(InsideRayError, match="a chunk should be text, not dict"):
        list(quick.guard(SOURCE, [{"delta": "It"}]))
