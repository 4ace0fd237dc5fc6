"""An NLI or fact-checking model that classifies a source and a sentence. It marks whole sentences."""

from collections.abc import Sequence

import numpy as np

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.classifier import Pair, PairClassifier
from inside_ray.records import Floats, TextRow, Unscored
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
        self._classifier = PairClassifier(settings)
        names = self._classifier.labels
        self._contradicts = [at for at, name in enumerate(names) if name in _CONTRADICTS]
        self._supports = [at for at, name in enumerate(names) if name in _SUPPORTS]
        if len(names) == 1 or names in (["label_0", "label_1"], ["0", "1"]):  # fact checkers' convention
            self._supports = [1]
        if not self._supports:
            labels = ", ".join(names)
            raise InsideRayError(f"no label of {settings.name} says entailment or supported (found: {labels})")
        self._window = min(MOST_TOKENS, self._classifier.tokenizer.model_max_length, self._classifier.window)

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        by_row = list(map(self._pairs, rows))
        pairs = [pair for sentences in by_row for own in sentences or () for pair in own]
        chances = dict(zip(pairs, self._classifier.chances(pairs), strict=True))
        results: list[Judgement | Unscored] = []
        for row, sentences in zip(rows, by_row, strict=True):
            if sentences is None:
                results.append(Unscored("a sentence leaves no room for its source in the tagger's window"))
                continue
            judged = [self._sentence([chances[pair] for pair in own]) for own in sentences]
            results.append(Judgement.of_sentences(row.text, judged, self.cutoffs.word))
        return results

    def _pairs(self, row: TextRow) -> list[list[Pair]] | None:
        """For each sentence, its claim beside each window of the source. None if a claim is too long."""
        source = " ".join(statement.text for statement in index_of(row.passages).statements if statement.text)
        sentences: list[list[Pair]] = []
        for start, end in trimmed_sentences(row.text):
            if makes_no_claim(row.text[start:end]):
                sentences.append([])
                continue
            claim = claim_text(row.text[start:end])
            room = self._window - self._classifier.length(("", claim)) - 8
            if room < LEAST_SOURCE_TOKENS:
                return None
            sentences.append([(window, claim) for window in text_windows(source, self._classifier.tokenizer, room)])
        return sentences

    def _sentence(self, views: list[Floats]) -> SentenceJudgement:
        """By the window of the source that supports it best."""
        if not views:
            return SentenceJudgement(0)
        chances = np.stack(views)
        wrong = 1 - float(chances[:, self._supports].sum(1).max())
        contradiction = float(chances[:, self._contradicts].sum(1).max())
        return SentenceJudgement(max(wrong, 0), contradiction > wrong / 2)
