"""Summaries from an encoder-decoder by beam search; a joint BART tags its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model, Summarize
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load, window_of
from inside_ray.records import Tag, Unscored, Written
from inside_ray.summarisers.modes import summary_request
from inside_ray.taggers.calibration import CALIBRATION_FILE, StoredCalibration
from inside_ray.taggers.judgement import decide
from inside_ray.taggers.readers.base import by_word
from inside_ray.taggers.readers.joint import JointBart
from inside_ray.taggers.trained import judgement_of
from inside_ray.taggers.word_probe import WordProbe
from inside_ray.text.inline import write_inline
from inside_ray.text.words import WORD

BATCH = 8


class Seq2SeqSummariser:
    note: str | None = None

    def __init__(self, model: Model, template: str | None, most_tokens: int, settings: Summarize) -> None:
        folder = Path(model.name)
        tags = describe_model(model).kind == "joint" and (folder / CALIBRATION_FILE).is_file()
        self._calibration = StoredCalibration.read(folder).without_reference if tags else None
        self._probe = WordProbe.read(folder) if tags else None
        self._model, self._tokenizer = load(JointBart if tags else AutoModelForSeq2SeqLM, model)
        self._window = window_of(self._model.config)
        self._most_tokens = most_tokens
        self._candidates = settings.candidates
        self._beams = max(settings.beams, settings.candidates)
        # T5 follows instructions; BART and its kin are trained on the bare text.
        self._template = template or (None if "t5" in self._model.config.model_type else "{dialogue}")
        self.tokens_forwarded = 0

    @torch.inference_mode()
    def write(self, sources: Sequence[str]) -> list[list[Written] | Unscored]:
        requests = [summary_request("plain", source, self._template) for source in sources]
        prompts = self._tokenizer(requests, split_special_tokens=True, verbose=False).input_ids
        too_long = Unscored(f"the source does not fit the model's window of {self._window} tokens")
        results: list[list[Written] | Unscored] = [too_long] * len(prompts)
        fitting = (at for at, ids in enumerate(prompts) if not self._window or len(ids) <= self._window)
        order = sorted(fitting, key=lambda at: len(prompts[at]))
        for first in range(0, len(order), BATCH):
            batch = order[first : first + BATCH]
            outputs = iter(self._generate([prompts[at] for at in batch]))
            for at in batch:
                results[at] = [self._written(sources[at], prompts[at], next(outputs)) for _ in range(self._candidates)]
        return results

    def _generate(self, prompts: list[list[int]]) -> list[list[int]]:
        """For each prompt its best beams' tokens, up to and with its end token if it reached one."""
        inputs = self._tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(self._model.device)
        outputs = self._model.generate(
            **inputs,
            num_beams=self._beams,
            num_return_sequences=self._candidates,
            max_new_tokens=self._most_tokens,
            do_sample=False,
            forced_eos_token_id=None,
        )[:, 1:]
        self.tokens_forwarded += inputs.input_ids.numel() + len(prompts) * outputs.shape[1] * self._beams
        end = self._tokenizer.eos_token_id
        return [tokens[: tokens.index(end) + 1] if end in tokens else tokens for tokens in outputs.tolist()]

    def _decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()

    def _written(self, source: str, prompt: list[int], tokens: list[int]) -> Written:
        text = self._decode(tokens)
        end = self._tokenizer.eos_token_id
        written = Written(text, text, cut_off=tokens[-1] != end)
        if self._calibration is None:
            return written
        tags = [Tag.M]
        if WORD.search(text):
            # The chosen beam is followed once more, token for token, which gives the states that it had.
            tokens = [*tokens, end] if written.cut_off else tokens
            ends = [len(self._decode(tokens[:count])) for count in range(len(tokens))]
            offsets = list(pairwise(ends))
            if self._probe:
                (followed,) = self._model.follow([prompt], [tokens])
                logits = self._probe.logits(source, text, by_word(text, offsets, followed))
            else:
                (states,) = self._model.decode([prompt], [tokens])
                logits = by_word(text, offsets, self._model.tag_logits(states))
            tags, _ = decide(text, judgement_of(logits, self._calibration), self._calibration.cutoffs)
        return replace(written, output=write_inline(text, tags), well_formed=True, own_tags=tuple(tags))
