"""Judges a text a sentence at a time. Its risk is that of its riskiest sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import regex

from inside_ray.config.schema import Model
from inside_ray.progress import reported
from inside_ray.records import Tag, TextRow, Unscored
from inside_ray.taggers.frozen_head.claims import ClaimReader
from inside_ray.taggers.frozen_head.file import Marking, read_head
from inside_ray.taggers.frozen_head.head import Head, Predicted
from inside_ray.taggers.frozen_head.overlap import overlap_features
from inside_ray.taggers.frozen_head.reading import read_sentences
from inside_ray.taggers.grounded.marks import kind_of, spans_in
from inside_ray.taggers.grounded.omissions import with_omissions
from inside_ray.taggers.judgement import (
    Judgement,
    SentenceJudgement,
    WordJudge,
    by_source,
    kinds_of,
    source_with_question,
)
from inside_ray.text.claims import claim_text, makes_no_claim, without_asides
from inside_ray.text.overlap import SourceIndex, index_of
from inside_ray.text.people import proper_names, speaker_words
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, overlapping

MOST_FOREIGN = 0.3  # the share of a text's letters that are not Latin, past which it is unscored
SENTENCES_AT_ONCE = 256  # bounds the memory of their states
_FOREIGN = Unscored("the tagger reads English, and this is another script")


class FrozenHeadTagger(WordJudge):
    def __init__(self, head_file: Path, backbone: Model, cutoff: float | None = None) -> None:
        """`cutoff` replaces the head's own."""
        self._about = read_head(head_file)
        self._head = Head(head_file)
        self._reader = ClaimReader(backbone, self._about.layers)
        self._cutoff = cutoff

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: list[Judgement | Unscored] = [_FOREIGN] * len(rows)
        groups = by_source((row.passages, row.question) for row in rows)
        for (passages, question), members in reported(groups.items()):
            members = [at for at in members if _is_latin(rows[at].text)]
            claims = list(dict.fromkeys(claim for at in members for claim in _claims(rows[at].text)))
            index = index_of(passages)
            predicted = self._predict(index, question, claims)
            marking = self._about.dialogues if index.is_dialogue else self._about.others
            if self._cutoff is not None:
                marking = replace(marking, cutoff=self._cutoff)
            for at in members:
                results[at] = with_omissions(rows[at], _judgement(rows[at], predicted, marking))
        return results

    def _predict(self, index: SourceIndex, question: str | None, sentences: list[str]) -> dict[str, Predicted]:
        predicted = []
        for start in range(0, len(sentences), SENTENCES_AT_ONCE):
            batch = sentences[start : start + SENTENCES_AT_ONCE]
            overlaps = [overlap_features(index, question, claim_text(sentence)) for sentence in batch]
            predicted += self._head.predict(read_sentences(self._reader, index, question, batch), overlaps)
        return dict(zip(sentences, predicted, strict=True))


def _judgement(row: TextRow, predicted: Mapping[str, Predicted], marking: Marking) -> Judgement:
    """`predicted` has each sentence that makes a claim. Other sentences, and asides, are never wrong."""
    words = find_words(row.text)
    wrong = np.zeros(len(words))
    marked = np.zeros(len(words), bool)
    kinds = kinds_of([Tag.N] * len(words))
    source = source_with_question(row)
    speakers = speaker_words(source) if index_of(row.passages).is_dialogue else set()
    names = proper_names(source)
    sentences = []
    for start, end in trimmed_sentences(row.text):
        if (claim := predicted.get(row.text[start:end])) is None:
            sentences.append(SentenceJudgement(0.0))
            continue
        sentences.append(SentenceJudgement(claim.wrong, claim.contradicted))
        said = find_words(without_asides(row.text[start:end]))
        places = np.array([overlapping(words, start + word.start, start + word.end)[0] for word in said])
        wrong[places] = np.minimum(claim.words, claim.wrong)
        if claim.wrong >= marking.cutoff:
            share = marking.contradicted_share if claim.contradicted else marking.unsupported_share
            for span in spans_in(claim.words, share):
                kind = kind_of([word.text for word in said], span, claim.kinds, names, speakers)
                marked[places[span]] = True
                kinds[places[span]] = kinds_of([kind])
    risk = max(sentence.probability for sentence in sentences)
    return Judgement(wrong, kinds, risk, sentences=tuple(sentences), marked=marked)


def _is_latin(text: str) -> bool:
    letters = regex.findall(r"\p{L}", text)
    return len(regex.findall(r"\P{Latin}", "".join(letters))) <= MOST_FOREIGN * len(letters)


def _claims(text: str) -> list[str]:
    sentences = (text[start:end] for start, end in trimmed_sentences(text))
    return [sentence for sentence in sentences if not makes_no_claim(sentence)]
