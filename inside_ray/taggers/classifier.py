"""An NLI or fact-checking model that classifies a source and a sentence. It marks whole sentences."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of
from inside_ray.progress import reported
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.judgement import Cutoffs, Judgement, SentenceJudgement
from inside_ray.text.claims import claim_text, makes_no_claim, without_asides
from inside_ray.text.overlap import index_of
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.windows import text_windows
from inside_ray.text.words import find_words, overlapping

MOST_TOKENS, LEAST_SOURCE_TOKENS = 2048, 32
_SUPPORTS = {"entailment", "entails", "supported", "supports", "support", "consistent", "faithful", "grounded"}
_CONTRADICTS = {"contradiction", "contradicts", "refuted", "refutes"}


class ClassifierTagger:
    cutoffs = Cutoffs()

    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForSequenceClassification, settings)
        config = self._model.config
        names = [str(config.id2label[at]).lower() for at in range(config.num_labels)]
        self._contradicts = [at for at, name in enumerate(names) if name in _CONTRADICTS]
        self._supports = [at for at, name in enumerate(names) if name in _SUPPORTS]
        if len(names) == 1 or names in (["label_0", "label_1"], ["0", "1"]):  # fact checkers' convention
            self._supports = [1]
        if not self._supports:
            raise InsideRayError(
                f"no label of {settings.name} says entailment or supported (found: {', '.join(names)})"
            )
        self._window = min(MOST_TOKENS, self._tokenizer.model_max_length, (window_of(config) or 514) - 2)

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        return list(map(self._judge, reported(rows)))

    def _judge(self, row: TextRow) -> Judgement | Unscored:
        source = " ".join(filter(None, [*(one.text for one in index_of(row.passages).statements), row.question]))
        words, sentences = find_words(row.text), []
        wrong = np.zeros(len(words))
        for start, end in trimmed_sentences(row.text):
            text = row.text[start:end]
            judged = SentenceJudgement(0) if makes_no_claim(text) else self._sentence(source, claim_text(text))
            if judged is None:
                return Unscored("a sentence leaves no room for its source in the tagger's window")
            sentences.append(judged)
            for word in find_words(without_asides(text)):
                wrong[overlapping(words, start + word.start, start + word.end)] = judged.probability
        marked = (wrong >= self.cutoffs.word) & (wrong > 0)
        return replace(Judgement.untyped(wrong), sentences=tuple(sentences), marked=marked)

    @torch.inference_mode()
    def _sentence(self, source: str, claim: str) -> SentenceJudgement | None:
        """By the window of the source that supports it best."""
        room = self._window - len(self._tokenizer("", claim, split_special_tokens=True, verbose=False).input_ids) - 8
        if room < LEAST_SOURCE_TOKENS:
            return None
        views = []
        for window in text_windows(source, self._tokenizer, room):
            inputs = self._tokenizer(window, claim, split_special_tokens=True, return_tensors="pt")
            logits = self._model(**inputs.to(self._model.device)).logits[0]
            if len(logits) == 1:
                logits = torch.cat([torch.zeros_like(logits), logits])
            views.append(logits.softmax(-1))
        chances = torch.stack(views)
        wrong = 1 - float(chances[:, self._supports].sum(1).max())
        return SentenceJudgement(max(wrong, 0), float(chances[:, self._contradicts].sum(1).max()) > wrong / 2)
