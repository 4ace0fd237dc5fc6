"""A language model that says whether an answer agrees with a reference."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from inside_ray.config.schema import Model, Prompt
from inside_ray.data.prompts import Prompter
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import load, window_of


class Judge:
    def __init__(self, settings: Model) -> None:
        self._causal = describe_model(settings).kind == "causal"
        self._model, self._tokenizer = load(AutoModelForCausalLM if self._causal else AutoModelForSeq2SeqLM, settings)
        self._prompter = Prompter(Prompt(), self._tokenizer)
        self._window = window_of(self._model.config) or 2048
        self._verdicts = [
            sorted({self._prompter.text(word)[0] for word in spellings}) for spellings in (("yes", "Yes"), ("no", "No"))
        ]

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
        logits = self._model(
            **{name: torch.tensor([ids], device=self._model.device) for name, ids in inputs.items()}
        ).logits
        yes, no = (logits[0, -1, tokens].logsumexp(0) for tokens in self._verdicts)
        return float((yes - no).sigmoid())
