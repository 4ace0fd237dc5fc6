"""A tagger for dialogues that needs no training: a summariser's surprise at each word, and an NLI model's doubt.

A few signals are added up with fixed weights. These and the thresholds were fitted to the first 800 summaries
of RefMatters' SAMSum training split; `benchmarks/fit_surprise.py` fits them anew.
"""

from collections.abc import Sequence, Set
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model
from inside_ray.metrics.logistic import Logistic
from inside_ray.models.loading import load
from inside_ray.progress import reported
from inside_ray.records import ERROR_TAGS, Floats, TextRow, Unscored
from inside_ray.taggers.calibration import Calibration
from inside_ray.taggers.judgement import Cutoffs, Judgement, by_source
from inside_ray.taggers.readers.entailment import WordEntailment
from inside_ray.text.people import PRONOUNS, guess_kinds, speaker_words
from inside_ray.text.sentences import find_sentences
from inside_ray.text.windows import text_windows
from inside_ray.text.words import find_words, overlapping, tidy, tokens_of_words

SIGNALS = (
    *("surprise", "surprise without the source", "person", "doubt", "place in the text", "length of the text"),
    *("surprise of the sentence", "surprise of the sentence without the source", "length of the sentence"),
)
WEIGHTS = np.array([0.62, -0.25, 0.6, 0.21, 1.08, -0.66, 2.36, -0.92, 0.51])
CALIBRATION = Calibration(Logistic(1.015, -2.67), Logistic(0.996, -3.33), None, Cutoffs(0.156, 0.407))

SOURCE_TOKENS = 640
CHUNK_WORDS = 100  # a longer text is judged a chunk at a time
BATCH = 8
MOST_UNKNOWN = 0.3  # the share of words that the tokenizer cannot spell, past which a text is unscored
_SUMMARISE = "Summarize this dialogue:\n{}\nSummary:"


class SurpriseTagger:
    cutoffs = CALIBRATION.cutoffs

    def __init__(self, summariser: Model, nli_model: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForSeq2SeqLM, summariser)
        self._entailment = WordEntailment(nli_model)

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        return [
            signals if isinstance(signals, Unscored) else CALIBRATION.judgement(signals @ WEIGHTS, _kinds(row))
            for row, signals in zip(rows, self.signals(rows), strict=True)
        ]

    @torch.inference_mode()
    def signals(self, rows: Sequence[TextRow]) -> list[Floats | Unscored]:
        """For each row, [words, SIGNALS]."""
        found: dict[int, list[Floats]] = {}
        for source, indices in reported(by_source([row.source for row in rows]).items()):
            chunks = [(i, text) for i in indices if self._can_read(rows[i].text) for text in _chunks(rows[i].text)]
            for at in range(0, len(chunks), BATCH):
                owners, texts = zip(*chunks[at : at + BATCH], strict=True)
                for owner, signals in zip(owners, self._signals(source, texts), strict=True):
                    found.setdefault(owner, []).append(signals)
        unreadable = Unscored("the tagger's model cannot spell this text; it reads Latin script")
        return [np.concatenate(found[index]) if index in found else unreadable for index in range(len(rows))]

    def _can_read(self, text: str) -> bool:
        spellings = self._tokenizer([word.text for word in find_words(text)], add_special_tokens=False).input_ids
        return sum(self._tokenizer.unk_token_id in ids for ids in spellings) <= MOST_UNKNOWN * len(spellings)

    def _signals(self, source: str, texts: Sequence[str]) -> list[Floats]:
        """A word is as surprising as in the window that suits it best."""
        parts = text_windows(source, self._tokenizer, SOURCE_TOKENS)
        given = zip(*(self._surprise(part, texts) for part in parts), strict=True)
        priors, doubts = self._surprise("", texts), self._entailment.doubts(source, texts)
        surprises = [np.min(views, axis=0) for views in given]
        return list(map(partial(word_signals, PRONOUNS | speaker_words(source)), texts, surprises, priors, doubts))

    def _encode(self, texts: Sequence[str], **options: Any) -> Any:
        return self._tokenizer(
            list(texts),
            padding=True,
            split_special_tokens=True,
            verbose=False,
            return_tensors="pt",
            **options,
        ).to(self._model.device)

    def _surprise(self, source: str, texts: Sequence[str]) -> list[Floats]:
        """log(1 + negative log-likelihood) of each word. The source is encoded once for all its texts."""
        states = self._model.get_encoder()(**self._encode([_SUMMARISE.format(source)])).last_hidden_state
        targets = self._encode(texts, return_offsets_mapping=True)
        shared = (states.expand(len(texts), -1, -1),)
        logits = self._model(encoder_outputs=shared, labels=targets.input_ids, use_cache=False).logits
        losses = -logits.log_softmax(-1).gather(-1, targets.input_ids[..., None])[..., 0].cpu().numpy()
        return [
            np.log1p([loss[tokens].sum() for tokens in tokens_of_words(find_words(text), offsets)])
            for text, loss, offsets in zip(texts, losses, targets.offset_mapping.tolist(), strict=True)
        ]


def word_signals(people: Set[str], text: str, surprise: Floats, prior: Floats, doubt: Floats) -> Floats:
    """[words, SIGNALS], from the models' figures for each word."""
    words = find_words(text)
    count, sentence = len(words), np.zeros((len(words), 3))
    for start, end in find_sentences(text):
        if inside := overlapping(words, start, end):
            sentence[inside] = surprise[inside].mean(), prior[inside].mean(), np.log(len(inside))
    person = [word.text.lower() in people for word in words]
    place, length = np.arange(count) / count, np.full(count, np.log(count))
    return np.column_stack([surprise, prior, person, doubt, place, length, sentence])


def _chunks(summary: str) -> list[str]:
    text = tidy(summary)
    cuts = [word.start for word in find_words(text)[CHUNK_WORDS::CHUNK_WORDS]]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _kinds(row: TextRow) -> Floats:
    return np.array([[kind is tag for tag in ERROR_TAGS] for kind in guess_kinds(row.text, row.source)], float)
