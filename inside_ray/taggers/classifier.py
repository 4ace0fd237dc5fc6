"""An NLI or fact-checking model that classifies a source and a sentence. It marks whole sentences."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of
from inside_ray.progress import reported
from inside_ray.records import TextRow, Unscored
from inside_ray.taggers.judgement import Judgement, SentenceJudgement, WordJudge
from inside_ray.text.claims import claim_text, makes_no_claim
from inside_ray.text.overlap import index_of
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.windows import text_windows

MOST_TOKENS = 2048
LEAST_SOURCE_TOKENS = 32
_SUPPORTS = {"entailment", "entails", "supported", "supports", "support", "consistent", "faithful", "grounded"}
_CONTRADICTS = {"contradiction", "contradicts", "refuted", "refutes"}


class ClassifierTagger(WordJudge):
    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForSequenceClassification, settings)
        config = self._model.config
        names = [str(config.id2label[at]).lower() for at in range(config.num_labels)]
        self._contradicts = [at for at, name in enumerate(names) if name in _CONTRADICTS]
        self._supports = [at for at, name in enumerate(names) if name in _SUPPORTS]
        if len(names) == 1 or names in (["label_0", "label_1"], ["0", "1"]):  # fact checkers' convention
            self._supports = [1]
        if not self._supports:
            labels = ", ".join(names)
            raise InsideRayError(f"no label of {settings.name} says entailment or supported (found: {labels})")
        self._window = min(MOST_TOKENS, self._tokenizer.model_max_length, (window_of(config) or 514) - 2)

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        return list(map(self._judge, reported(rows)))

    def _judge(self, row: TextRow) -> Judgement | Unscored:
        source = " ".join(statement.text for statement in index_of(row.passages).statements if statement.text)
        sentences = []
        for start, end in trimmed_sentences(row.text):
            text = row.text[start:end]
            judged = SentenceJudgement(0) if makes_no_claim(text) else self._sentence(source, claim_text(text))
            if judged is None:
                return Unscored("a sentence leaves no room for its source in the tagger's window")
            sentences.append(judged)
        return Judgement.of_sentences(row.text, sentences, self.cutoffs.word)

    @torch.inference_mode()
    def _sentence(self, source: str, claim: str) -> SentenceJudgement | None:
        """By the window of the source that supports it best."""
        alone = self._tokenizer("", claim, split_special_tokens=True, verbose=False).input_ids
        room = self._window - len(alone) - 8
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
        contradiction = float(chances[:, self._contradicts].sum(1).max())
        return SentenceJudgement(max(wrong, 0), contradiction > wrong / 2)
