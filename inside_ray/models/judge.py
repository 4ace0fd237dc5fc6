"""Models that say whether an answer agrees with a reference: an NLI model, or a language model."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model, Prompt
from inside_ray.data.prompts import Prompter
from inside_ray.models.entailment import Entailment
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load, window_of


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

    @torch.inference_mode()
    def chance_right(self, question: str, references: Sequence[str], answer: str) -> float | None:
        """The chance of yes, against no. None where the text is too long for the model."""
        text = (
            f"Question: {question}\nRight answer: {' / '.join(references)}\nGiven answer: {answer}\n\n"
            "Does the given answer agree with the right answer? Yes or no?"
        )
        if self._causal:
            inputs = {"input_ids": list(self._prompter.chat([{"role": "user", "content": text}]))}
        else:
            source = [*self._prompter.text(text), self._tokenizer.eos_token_id]
            inputs = {"input_ids": source, "decoder_input_ids": [self._model.config.decoder_start_token_id]}
        if len(inputs["input_ids"]) > self._window:
            return None
        tensors = {name: torch.tensor([ids], device=self._model.device) for name, ids in inputs.items()}
        logits = self._model(**tensors).logits[0, -1]
        return float((logits[self._yes].logsumexp(0) - logits[self._no].logsumexp(0)).sigmoid())
