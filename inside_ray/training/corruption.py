"""The proxy's synthetic data (Zhou et al., 2021): noise a true summary, and let BART fill it in."""

from difflib import SequenceMatcher
from random import Random

import torch
from transformers import AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import load, window_of
from inside_ray.records import Tag
from inside_ray.text.words import WORD, find_words
from inside_ray.training.examples import Example

# Each summary draws its own rates, up to these.
MOST_MASKED = 0.4
MOST_REPLACED = 0.2


def label_changes(original: str, changed: str) -> Example:
    """Words that the alignment with the original finds inserted or replaced are wrong."""
    before, after = ([word.lower() for word in WORD.findall(text)] for text in (original, changed))
    tags = [Tag.N] * len(after)
    for _, start, size in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        tags[start : start + size] = [Tag.O] * size
    return Example(changed, tuple(tags), Tag.N in tags)


class Corruptor:
    def __init__(self, settings: Model) -> None:
        self._model, self._tokenizer = load(AutoModelForSeq2SeqLM, settings)
        if not self._tokenizer.mask_token:
            raise InsideRayError(f"train.corruptor must fill in masks, as BART does; {settings.name} does not")

    @torch.inference_mode()
    def __call__(self, summary: str, source: str, count: int, random: Random) -> list[Example]:
        noised = [self._noise(summary, WORD.findall(source), random) for _ in range(count)]
        room = (window_of(self._model.config) or 1024) - 10
        inputs = self._tokenizer(noised, padding=True, truncation=True, max_length=room, return_tensors="pt")
        most_tokens = inputs.input_ids.shape[1] + 8
        outputs = self._model.generate(**inputs.to(self._model.device), num_beams=1, max_new_tokens=most_tokens)
        texts = self._tokenizer.batch_decode(outputs, skip_special_tokens=True)
        return [label_changes(summary, text) for text in texts if find_words(text)]

    def _noise(self, summary: str, vocabulary: list[str], random: Random) -> str:
        masked = random.uniform(0, MOST_MASKED)
        replaced = random.uniform(0, MOST_REPLACED)
        words: list[str] = []
        for word in summary.split():
            draw = random.random()
            if draw >= masked:
                words.append(random.choice(vocabulary) if vocabulary and draw < masked + replaced else word)
            elif words[-1:] != [self._tokenizer.mask_token]:
                words.append(self._tokenizer.mask_token)
        return " ".join(words)
