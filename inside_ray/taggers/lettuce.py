"""A token classifier in LettuceDetect's format: label 1 on a token of the answer says that it is unsupported."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForTokenClassification

from inside_ray.config.schema import Model
from inside_ray.models.loading import load, window_of
from inside_ray.progress import reported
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
        return list(map(self._judge, reported(rows)))

    def _judge(self, row: TextRow) -> Judgement | Unscored:
        """A source that is too long is read in windows, and a word is right if any of them supports it."""
        prompts = [_prompt(row.passages, row.question)]
        if self._length(prompts[0], row.text) > self._window:
            room = self._window - self._length(_prompt([""], row.question), row.text) - 8
            if room < LEAST_SOURCE_TOKENS:
                return Unscored("the text leaves no room for its source in the tagger's window")
            windows = text_windows("\n".join(row.passages), self._tokenizer, room)
            prompts = [_prompt([window], row.question) for window in windows]
        return Judgement.untyped(np.min([self._chances(prompt, row.text) for prompt in prompts], axis=0))

    def _length(self, prompt: str, text: str) -> int:
        return len(self._tokenizer(prompt, text, split_special_tokens=True, verbose=False).input_ids)

    @torch.inference_mode()
    def _chances(self, prompt: str, text: str) -> Floats:
        """A word is as likely wrong as its likeliest token."""
        encoded = self._tokenizer(prompt, text, split_special_tokens=True, return_offsets_mapping=True)
        in_text = [at for at, sequence in enumerate(encoded.sequence_ids()) if sequence == 1]
        ids = torch.tensor([encoded.input_ids], device=self._model.device)
        chances = self._model(input_ids=ids).logits[0, in_text].softmax(-1)[:, 1].double().cpu().numpy()
        tokens = tokens_of_words(find_words(text), [encoded.offset_mapping[at] for at in in_text])
        return np.array([chances[indices].max(initial=0) for indices in tokens])


def _prompt(passages: Sequence[str], question: str | None) -> str:
    numbered = "\n".join(f"passage {number}: {passage}" for number, passage in enumerate(passages, 1))
    return (_ANSWER if question else _SUMMARY).format(question=question, count=len(passages), passages=numbered)
