"""How often a supported sentence's citation names the passage that it is known to rest on.

python benchmarks/citations.py DATA --half choose     # to choose constants on
python benchmarks/citations.py DATA --half report

No test row is read. In ExpertQA, people judged each sentence against its own evidence; the other passages are the
evidence of the same question's other sentences. In RAGTruth, a sentence that nobody marked cites one of three
retrieved passages, and that citation is hidden. A paraphrase has under half of its content words from its passage.
The verdict is taken as given, so only the default tagger's retrieval runs. With --judged, a sentence that it flags is
left out, as it gets no citation.
"""

import argparse
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from grounded_sets import TRAIN_AND_DEV, records

from inside_ray import Tagger
from inside_ray.config.schema import Data, Model
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import Sentence, Verdict
from inside_ray.results import Tagged
from inside_ray.taggers.grounded.embedder import Embedder
from inside_ray.taggers.grounded.evidence import evidence_for
from inside_ray.taggers.grounded.retrieval import Embed, Source
from inside_ray.taggers.grounded.weights import SHIPPED, checker_files, read_about
from inside_ray.text.citations import mentions_in
from inside_ray.text.claims import makes_no_claim
from inside_ray.text.context import Claim, claims_in
from inside_ray.text.overlap import content_stems


class Question(NamedTuple):
    text: str
    passages: tuple[str, ...]
    claims: list[tuple[Claim, set[int]]]  # each with its own passages


def expertqa(data: Path) -> Iterator[Question]:
    by_question = defaultdict(list)
    for record in records(data, "expertqa", TRAIN_AND_DEV):
        by_question[record["question"]].append(record)
    for question, rows in by_question.items():
        passages = tuple(sorted({passage for row in rows for passage in row["source"].split("\n\n")}))
        claims = []
        for row in rows:
            own = set(map(passages.index, row["source"].split("\n\n")))
            said = claims_in(row["text"], question)
            if not row["label"] and len(said) == 1 and said[0].text and len(own) < len(passages):
                claims.append((said[0], own))
        yield Question(question, passages, claims)


def ragtruth(data: Path) -> Iterator[Question]:
    rows: Any = read_rows(Data(sources=(str(data / "ragtruth"),), split="train"), Reading.SUMMARIES)
    for row in (row for row in rows if row.question):
        claims = []
        for claim in claims_in(row.text, row.question):
            sentence = row.text[claim.start : claim.end]
            cited = {int(name) - 1 for mention in mentions_in(sentence, ()) for name in mention.names}
            is_marked = any(span.start < claim.end and claim.start < span.end for span in row.spans)
            is_known = len(cited) == 1 and max(cited) < len(row.passages)
            if is_known and claim.text and not is_marked and not makes_no_claim(sentence):
                claims.append((claim, cited))
        yield Question(row.question, row.passages, claims)


def outcomes(question: Question, embed: Embed) -> Iterator[dict[str, float]]:
    source = Source(question.passages, embed)
    for claim, own in question.claims:
        places = evidence_for(source, claim, [])
        sentence = Sentence(0, len(claim.text), claim.text, Verdict.SUPPORTED, 0, [*places, None][0], places[1:])
        reported = {at: is_reported(sentence, question.passages, at) for at in range(len(question.passages))}
        cited = list(dict.fromkeys(place.passage for place in places))
        stems = content_stems(claim.text)
        held = content_stems(" ".join(question.passages[at] for at in own))
        yield {
            "paraphrase": len(stems & held) < len(stems) / 2,
            "by chance": len(own) / len(question.passages),
            "named": bool(own & set(cited)),
            "named first": bool(own & set(cited[:1])),
            "citations": len(cited),
            "right one reported": all(reported[at] for at in own),
            "other one reported": float(np.mean([reported[at] for at in reported if at not in own])),
        }


def is_reported(sentence: Sentence, passages: tuple[str, ...], passage: int) -> bool:
    """As a wrong citation, if the sentence cited this passage."""
    text = f"{sentence.text} [{passage + 1}]"
    found = Tagged(text, (), sentences=(replace(sentence, end=len(text), text=text),), passages=passages)
    return any(citation.start > sentence.end for citation in found.wrong_citations)


def unflagged(question: Question, tagger: Any) -> Question:
    checked = tagger.check(question.passages, [claim for claim, _ in question.claims])
    passed = [not getattr(result, "flagged", True) for result in checked]
    return question._replace(claims=list(compress(question.claims, passed)))


def report(data: Path, half: str, embed: Embed, tagger: Any = None) -> None:
    for read in (expertqa, ragtruth):
        questions = [own for own in read(data) if zlib.crc32(own.text.encode()) % 2 == (half == "report")]
        questions = [unflagged(question, tagger) if tagger and question.claims else question for question in questions]
        rows = [row for question in questions if question.claims for row in outcomes(question, embed)]
        for kind, some in (("all", rows), ("paraphrases", [row for row in rows if row["paraphrase"]])):
            means = [f"{name} {np.mean([row[name] for row in some]):.3f}" for name in list(rows[0])[1:] if some]
            print(f"{read.__name__}, {kind}: {len(some)} sentences", *means, sep="; ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=("choose", "report"), default="report")
    parser.add_argument("--judged", action="store_true")
    arguments = parser.parse_args()
    embedder = read_about(checker_files(SHIPPED)["english"]).embedder
    judge = Tagger()._judge if arguments.judged else None
    report(arguments.data, arguments.half, Embedder(Model().beside(embedder)), judge)
