"""A token classifier in LettuceDetect's format: label 1 on a token of the answer says that it is unsupported."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Model
from inside_ray.models.batches import in_batches, limits_for, model_inputs
from inside_ray.models.classifier import Pair
from inside_ray.models.loading import load, window_of
from inside_ray.records import Floats, TextRow, Unscored
from inside_ray.taggers.judgement import Judgement, WordJudge
from inside_ray.text.windows import text_windows
from inside_ray.text.words import find_words, tokens_of_words

MOST_TOKENS = 4096
LEAST_SOURCE_TOKENS = 32
# The input format of these models, which they were trained on to the letter.
_ANSWER = (
    "Briefly answer the following question:\n{question}\nBear in mind that your response should be strictly based on "
    "the following {count} passages:\n{passages}\nIn case the passages do not contain the necessary information to "
    'answer the question, please reply with: "Unable to answer based on given passages."\noutput:'
)
_SUMMARY = "Summarize the following text:\n{passages}\noutput:"


class LettuceTagger(WordJudge):
    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForTokenClassification, settings)
        self._window = min(MOST_TOKENS, (window_of(self._model.config) or MOST_TOKENS + 2) - 2)

    def judge(self, rows: Sequence[TextRow]) -> list[Judgement | Unscored]:
        """A word is right if any window of the source supports it."""
        by_row = [[(prompt, row.text) for prompt in self._prompts(row)] for row in rows]
        pairs = [pair for own in by_row for pair in own]
        chances = iter(in_batches(self._forward, pairs, self._length, limits_for(self._model)))
        too_long = Unscored("the text leaves no room for its source in the tagger's window")
        return [Judgement.untyped(np.min([next(chances) for _ in own], axis=0)) if own else too_long for own in by_row]

    def _prompts(self, row: TextRow) -> list[str]:
        """One for each window of the source."""
        whole = _prompt(row.passages, row.question)
        if self._length((whole, row.text)) <= self._window:
            return [whole]
        room = self._window - self._length((_prompt([""], row.question), row.text)) - 8
        windows = text_windows("\n".join(row.passages), self._tokenizer, room) if room >= LEAST_SOURCE_TOKENS else []
        return [_prompt([window], row.question) for window in windows]

    def _length(self, pair: Pair) -> int:
        return len(self._tokenizer(*pair, split_special_tokens=True, verbose=False).input_ids)

    @torch.inference_mode()
    def _forward(self, pairs: list[Pair]) -> Iterable[Floats]:
        """A word is as likely wrong as its likeliest token."""
        encodings = [self._tokenizer(*pair, split_special_tokens=True, return_offsets_mapping=True) for pair in pairs]
        logits = self._model(**model_inputs([encoded.input_ids for encoded in encodings], self._model.device)).logits
        by_pair = logits.softmax(-1)[..., 1].double().cpu().numpy()
        for (_, text), encoded, chances in zip(pairs, encodings, by_pair, strict=True):
            in_text = [at for at, sequence in enumerate(encoded.sequence_ids()) if sequence == 1]
            tokens = tokens_of_words(find_words(text), [encoded.offset_mapping[at] for at in in_text])
            own = chances[in_text]
            yield np.array([own[indices].max(initial=0) for indices in tokens])


def _prompt(passages: Sequence[str], question: str | None) -> str:
    numbered = "\n".join(f"passage {number}: {passage}" for number, passage in enumerate(passages, 1))
    return (_ANSWER if question else _SUMMARY).format(question=question, count=len(passages), passages=numbered)
