"""transformers' `generate`, as people call it. Each way returns the greedy answers' tokens."""

from typing import Any

import torch

from inside_ray.config.schema import Sampling
from inside_ray.sampling.request import Request


class Generate:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        self.ends = [tokenizer.eos_token_id, *(token for token, piece in enumerate(pieces) if "\n" in piece)]
        self._model = model

    @torch.inference_mode()
    def _call(self, requests: list[Request], **options: Any) -> Any:
        width, pad = max(len(request.prompt) for request in requests), self.ends[0]
        ids = torch.tensor([[pad] * (width - len(r.prompt)) + list(r.prompt) for r in requests])
        mask = torch.tensor([[0] * (width - len(r.prompt)) + [1] * len(r.prompt) for r in requests])
        found = self._model.generate(
            ids.to(self._model.device),
            attention_mask=mask.to(self._model.device),
            max_new_tokens=requests[0].max_new_tokens,
            eos_token_id=self.ends,
            pad_token_id=pad,
            return_dict_in_generate=True,
            **options,
        )
        return found.sequences[:, width:].tolist()

    def loop(self, requests: list[Request], sampling: Sampling) -> list[list[int]]:
        """For each question, a greedy call, and one call for the samples with their hidden states."""
        draws = sampling.model_dump(include={"temperature", "top_k", "top_p"})
        for request in requests:
            self._call([request], do_sample=True, num_return_sequences=sampling.k, output_hidden_states=True, **draws)
        return self.batched(requests, 1)

    def batched(self, requests: list[Request], size: int) -> list[list[int]]:
        """Greedy answers alone. Prompts of like length share a batch, which spares padding."""
        ordered = sorted(requests, key=lambda request: len(request.prompt))
        batches = (ordered[at : at + size] for at in range(0, len(ordered), size))
        return [tokens for batch in batches for tokens in self._call(batch, do_sample=False)]

    def with_samples(self, requests: list[Request], sampling: Sampling, size: int) -> list[list[int]]:
        """The samples too, of `size` questions at once. It is spared the hidden states."""
        draws = sampling.model_dump(include={"temperature", "top_k", "top_p"})
        ordered = sorted(requests, key=lambda request: len(request.prompt))
        for at in range(0, len(ordered), size):
            self._call(ordered[at : at + size], do_sample=True, num_return_sequences=sampling.k, **draws)
        return self.batched(requests, size * sampling.k)
