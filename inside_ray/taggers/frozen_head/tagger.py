"""Judges a text a sentence at a time. Its risk is that of its riskiest sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import regex

from inside_ray.config.schema import Model
from inside_ray.progress import reported
from inside_ray.records import ERROR_TAGS, Tag, TextRow, Unscored
from inside_ray.taggers.frozen_head.file import Marking, read_head
from inside_ray.taggers.frozen_head.head import Head, Predicted, Probed, predict, probe
from inside_ray.taggers.frozen_head.overlap import overlap_features
from inside_ray.taggers.frozen_head.reading import read_sentences
from inside_ray.taggers.grounded.marks import kind_of, spans_in
from inside_ray.taggers.grounded.omissions import with_omissions
from inside_ray.taggers.judgement import Cutoffs, Judgement, SentenceJudgement
from inside_ray.taggers.readers.claims import ClaimReader
from inside_ray.text.claims import claim_text, makes_no_claim, without_asides
from inside_ray.text.overlap import index_of
from inside_ray.text.people import proper_names, speaker_words
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import find_words, overlapping

MOST_FOREIGN = 0.3  # the share of a text's letters that are not Latin, past which it is unscored
SENTENCES_AT_ONCE = 256  # bounds the memory of their states


class FrozenHeadTagger:
    cutoffs = Cutoffs()  # for M alone: it chooses its own spans

    def __init__(self, head_file: Path, backbone: Model, cutoff: float | None = None) -> None:
        """`cutoff` replaces the head's own."""
        self._about = about = read_head(head_file)
        self._head, self._reader = Head.read(head_file), ClaimReader(backbone, about.layers)
        self._cutoff = cutoff

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        results: list[Judgement | Unscored] = [Unscored("the tagger reads English, and this is another script")] * len(
            rows
        )
        sharing: dict[tuple[tuple[str, ...], str | None], list[int]] = {}
        for at, row in enumerate(rows):
            if _is_latin(row.text):
                sharing.setdefault((row.passages, row.question), []).append(at)
        for (passages, question), members in reported(sharing.items()):
            claims = list(dict.fromkeys(claim for at in members for claim in claims_of(rows[at].text)))
            predicted = self._predict(passages, question, claims)
            marking = self._about.dialogues if index_of(passages).is_dialogue else self._about.others
            if self._cutoff is not None:
                marking = replace(marking, cutoff=self._cutoff)
            for at in members:
                results[at] = with_omissions(rows[at], judgement_of(rows[at], predicted, marking))
        return results

    def _predict(self, passages: tuple[str, ...], question: str | None, sentences: list[str]) -> dict[str, Predicted]:
        index, predicted = index_of(passages), []
        for start in range(0, len(sentences), SENTENCES_AT_ONCE):
            some = sentences[start : start + SENTENCES_AT_ONCE]
            outputs = (probe(self._head.probes, one) for one in read_sentences(self._reader, index, question, some))
            overlaps = (overlap_features(index, question, claim_text(sentence)) for sentence in some)
            predicted += predict(self._head.networks, list(map(Probed, outputs, overlaps)))
        return dict(zip(sentences, predicted, strict=True))


def judgement_of(row: TextRow, predicted: Mapping[str, Predicted], marking: Marking) -> Judgement:
    """`predicted` has each sentence that makes a claim. Other sentences, and asides, are never wrong."""
    words = find_words(row.text)
    wrong, marked, tags = np.zeros(len(words)), np.zeros(len(words), bool), [Tag.N] * len(words)
    speakers = speaker_words(row.source) if index_of(row.passages).is_dialogue else set()
    names = proper_names(row.source)
    sentences = []
    for start, end in trimmed_sentences(row.text):
        if (found := predicted.get(row.text[start:end])) is None:
            sentences.append(SentenceJudgement(0.0))
            continue
        own = find_words(without_asides(row.text[start:end]))
        places = np.array([overlapping(words, start + word.start, start + word.end)[0] for word in own])
        wrong[places] = np.minimum(found.words, found.wrong)
        sentences.append(SentenceJudgement(found.wrong, found.contradicted))
        for span in (
            spans_in(found.words, marking.word_share(found.contradicted)) if found.wrong >= marking.cutoff else ()
        ):
            kind = kind_of([word.text for word in own], span, found.kinds, names, speakers)
            for place in places[span]:
                marked[place], tags[place] = True, kind
    kinds = np.array([[tag is kind for kind in ERROR_TAGS] for tag in tags], float)
    risk = max(sentence.probability for sentence in sentences)
    return Judgement(wrong, kinds, risk, sentences=tuple(sentences), marked=marked)


def _is_latin(text: str) -> bool:
    letters = regex.findall(r"\p{L}", text)
    return len(regex.findall(r"\P{Latin}", "".join(letters))) <= MOST_FOREIGN * len(letters)


def claims_of(text: str) -> list[str]:
    sentences = (text[start:end] for start, end in trimmed_sentences(text))
    return [sentence for sentence in sentences if not makes_no_claim(sentence)]
