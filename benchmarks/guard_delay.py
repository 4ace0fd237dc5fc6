"""How long the guard holds the first and the last sentence of a streamed answer, from their last token on.

python benchmarks/guard_delay.py SQUAD

Each answer has five new passages of 100 words, and four sentences, each the first 20 words of a passage. The third is
from a passage that is not given. Tokens of four characters come 30 a second, whether or not they are read, as over
a connection.
"""

import argparse
import time
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np

from inside_ray import Tagger
from inside_ray.config.schema import Data
from inside_ray.data.sources import read_rows
from inside_ray.text.words import WORD

TOKEN_CHARACTERS = 4
TOKENS_A_SECOND = 30


def arrival(characters: int) -> float:
    """Seconds until so many have come."""
    return -(-characters // TOKEN_CHARACTERS) / TOKENS_A_SECOND


def upstream(text: str, started: float) -> Iterator[str]:
    for at in range(0, len(text), TOKEN_CHARACTERS):
        time.sleep(max(started + arrival(at + 1) - time.perf_counter(), 0))
        yield text[at : at + TOKEN_CHARACTERS]


def delays(tagger: Tagger, passages: list[str]) -> tuple[float, float]:
    """Marking takes as long as dropping, and shows when a flagged sentence is done."""
    sentences = [" ".join(WORD.findall(passages[at])[:20]) + "." for at in (0, 2, 5, 4)]
    text = " ".join(sentences)
    started = time.perf_counter()
    guarded = tagger.guard(passages[:5], upstream(text, started), "What do the passages say?", on_flag="mark")
    sent = [time.perf_counter() - started for _ in guarded]
    return sent[0] - arrival(len(sentences[0])), sent[-1] - arrival(len(text))


def main(arguments: argparse.Namespace) -> None:
    rows: Any = read_rows(Data(sources=(arguments.data,)))
    contexts = [context.split() for context in dict.fromkeys(row.context for row in rows)]
    passages = [" ".join(words[:100]) for words in contexts if len(words) >= 100]
    Random(0).shuffle(passages)
    tagger = Tagger(arguments.tagger)
    tagger.tag(passages[-5:], "The models are warm now.")
    measured = np.array([delays(tagger, passages[6 * at : 6 * at + 6]) for at in range(arguments.answers)])
    for name, own in zip(("first", "last"), measured.T, strict=True):
        print(f"{name} sentence: median {np.median(own):.2f} s, at most {own.max():.2f} s, on {len(own)} answers")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--tagger", default="grounded")
    parser.add_argument("--answers", type=int, default=20)
    main(parser.parse_args())
