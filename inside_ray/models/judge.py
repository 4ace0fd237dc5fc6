"""Models that say whether an answer agrees with a reference: an NLI model, or a language model."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model, Prompt
from inside_ray.data.prompts import Prompter
from inside_ray.models.batches import in_batches, limits_for, model_inputs
from inside_ray.models.entailment import KEPT_CHARACTERS, Entailment
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load, window_of
from inside_ray.models.remembered import Remembered


def load_judge(settings: Model) -> "NliJudge | LanguageJudge":
    architectures = describe_model(settings).config.get("architectures") or ()
    is_classifier = any(name.endswith("ForSequenceClassification") for name in architectures)
    return NliJudge(settings) if is_classifier else LanguageJudge(settings)


class NliJudge:
    trusts_contains = True  # it is asked only where no reference stands in the answer

    def __init__(self, settings: Model) -> None:
        self._entailment = Entailment(settings)

    def chance_right(self, question: str, references: Sequence[str], answer: str) -> float | None:
        """The chance that the answer entails its likeliest reference. None where it is too long for the model."""
        pairs = [(f"Question: {question} Answer: {answer}", f"The answer is {reference}.") for reference in references]
        chance = self._entailment.chances(pairs)[:, 0].max()
        return None if np.isnan(chance) else float(chance)


class LanguageJudge:
    trusts_contains = False

    def __init__(self, settings: Model) -> None:
        self._causal = describe_model(settings).kind == "causal"
        self._model, self._tokenizer = load(AutoModelForCausalLM if self._causal else AutoModelForSeq2SeqLM, settings)
        self._prompter = Prompter(Prompt(), self._tokenizer)
        self._window = window_of(self._model.config) or 2048
        self._yes = sorted({self._prompter.text(word)[0] for word in ("yes", "Yes")})
        self._no = sorted({self._prompter.text(word)[0] for word in ("no", "No")})
        self._chances = Remembered(self._judge, KEPT_CHARACTERS)

    def chance_right(self, question: str, references: Sequence[str], answer: str) -> float | None:
        """The chance of yes, against no. None where the text is too long for the model."""
        text = (
            f"Question: {question}\nRight answer: {' / '.join(references)}\nGiven answer: {answer}\n\n"
            "Does the given answer agree with the right answer? Yes or no?"
        )
        return self._chances([text])[0]

    def _judge(self, texts: list[str]) -> list[float | None]:
        prompts = list(map(self._prompt, texts))
        asked = [prompt for prompt in prompts if len(prompt) <= self._window]
        chances = dict(zip(asked, in_batches(self._forward, asked, len, limits_for(self._model)), strict=True))
        return list(map(chances.get, prompts))

    def _prompt(self, text: str) -> tuple[int, ...]:
        if self._causal:
            return tuple(self._prompter.chat([{"role": "user", "content": text}]))
        return (*self._prompter.text(text), self._tokenizer.eos_token_id)

    @torch.inference_mode()
    def _forward(self, prompts: list[tuple[int, ...]]) -> list[float]:
        inputs = model_inputs(prompts, self._model.device)
        last = [len(prompt) - 1 if self._causal else 0 for prompt in prompts]
        if not self._causal:
            start = self._model.config.decoder_start_token_id
            inputs["decoder_input_ids"] = torch.full_like(inputs["input_ids"][:, :1], start)
        # The LM head gets only each prompt's last state.
        with self._model.get_output_embeddings().register_forward_pre_hook(
            lambda _, states: states[0][list(range(len(last))), last][:, None]
        ):
            logits = self._model(**inputs, use_cache=False).logits[:, 0]
        return (logits[:, self._yes].logsumexp(1) - logits[:, self._no].logsumexp(1)).sigmoid().tolist()
