"""A DeBERTa-v3 NLI model as a cross-encoder, with low-rank adapters in its upper layers and heads of our own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from inside_ray.errors import InsideRayError
from inside_ray.models.bfloat16 import has_bfloat16, to_bfloat16
from inside_ray.models.int8 import to_int8
from inside_ray.taggers.grounded.attention import Attention
from inside_ray.taggers.grounded.batch import Batch, taken
from inside_ray.taggers.grounded.pairs import CUES, Pair
from inside_ray.taggers.grounded.pruning import CUTS, most_attended, with_attention
from inside_ray.taggers.readers.deberta import PackedDeberta

CLASSES = ("entailment", "contradiction", "neutral", "no claim")
SUPPORTED, CONTRADICTED, UNSUPPORTED, NO_CLAIM = range(4)
RANK = 16
ADAPTER_SCALE = 2.0
CUE_SCALE = 4.0  # so that the few weights on the cues move as far in a step as the many on the states
WORD_UNITS = 64
_ADAPTED = (
    *(f"attention.self.{name}_proj" for name in ("query", "key", "value")),
    *("attention.output.dense", "intermediate.dense", "output.dense"),
)


class Logits(NamedTuple):
    sentence: Tensor  # [pairs, CLASSES]
    words: Tensor  # [pairs, words] that each of a pair's words is wrong, and then padding


class Adapted(nn.Module):
    """A linear layer with a low-rank change (Hu et al., 2021)."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        self.down = nn.Parameter(torch.randn(RANK, linear.in_features) * linear.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, RANK))

    def forward(self, states: Tensor) -> Tensor:
        return self.linear(states) + ADAPTER_SCALE * (states @ self.down.T) @ self.up.T

    def merged(self) -> nn.Linear:
        self.linear.weight.data.addmm_(self.up.data, self.down.data, alpha=ADAPTER_SCALE)
        return self.linear


class Network(nn.Module):
    """Until it is trained, its first three classes are the NLI model's own."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        labels = {name.lower(): at for at, name in model.config.id2label.items()}
        if not PackedDeberta.serves(model.config) or not set(CLASSES[:3]) <= set(labels):
            raise InsideRayError(f"{model.config.name_or_path} is no DeBERTa-v3 NLI model with three labels")
        self.model = model.requires_grad_(False).eval()
        self._labels = [labels[name] for name in CLASSES[:3]]
        self._encoder = [model.base_model.encoder]  # in a list, so that it is no second submodule
        layers = self._encoder[0].layer
        self._first_adapted = len(layers) // 2
        # The last layer serves the one verdict, and those just below know more of single words.
        self._word_layers = (len(layers) * 3 // 4 - 1, len(layers) - 2, len(layers) - 1)
        self._attention = Attention(model)
        self._cuts = CUTS.get((len(layers), model.config.vocab_size), {})
        for layer in layers[self._first_adapted :]:
            for name in _ADAPTED:
                layer.set_submodule(name, Adapted(layer.get_submodule(name)))
        width = model.config.hidden_size
        self.cue_embedding = nn.Linear(CUES, width, bias=False)
        self.sentence_head = nn.Linear(2 * width + 2 * CUES, len(CLASSES))
        self.word_head = nn.Sequential(nn.Linear(3 * width + CUES, WORD_UNITS), nn.GELU(), nn.Linear(WORD_UNITS, 1))
        for weight in (self.cue_embedding.weight, *self.sentence_head.parameters()):
            nn.init.zeros_(weight)
        self.to(model.device)

    def own_weights(self) -> dict[str, Tensor]:
        """All but the backbone's."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def take(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in self.own_weights().items():
            weight.data.copy_(weights[name])

    def merge(self) -> None:
        """For inference: it is then as fast as its backbone, and can't be trained."""
        for name, module in list(self.named_modules()):
            if isinstance(module, Adapted):
                self.set_submodule(name, module.merged())

    def compress(self) -> None:
        """For tagging: merged, and in 8 bits on a CPU or 16 on a GPU. Its log-odds then move by about 0.1."""
        self.merge()
        narrow = to_bfloat16 if has_bfloat16(self.device) else to_int8
        narrow(self._encoder[0].layer)

    def compress_for_training(self) -> None:
        """The backbone multiplies as it does in tagging. It can then no longer be merged."""
        layers = self._encoder[0].layer
        to_int8(layers[: self._first_adapted])
        to_int8(layers[self._first_adapted :], passes_gradients=True)

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    def forward(self, pairs: Sequence[Pair]) -> Logits:
        """However many the pairs are, it makes the same calls, and never waits for the device."""
        batch = Batch.of(pairs, self.device)
        tokens = batch.tokens
        front = batch.front
        layers = self._encoder[0].layer
        states = self.model.base_model.embeddings(tokens.ids)
        buckets = self._attention.buckets(tokens.places, batch.longest)
        lately = states.new_zeros(tokens.ids.shape)  # the attention that each token was paid
        kept = {}  # by layer, the states at [CLS] and at the claim
        for number, layer in enumerate(layers):
            if number in self._cuts:
                chosen, is_real = most_attended(pairs, tokens, front, lately, self._cuts[number])
                tokens = tokens.at(chosen)._replace(is_real=is_real)
                states = taken(states, chosen)
                lately = taken(lately, chosen)
                buckets = self._attention.buckets(tokens.places, batch.longest)
            if number == self._first_adapted:
                states = states + self.cue_embedding(tokens.cues)
            asking = states[:, :front] if number == len(layers) - 1 else states  # nothing reads the rest afterwards
            gathered, weights = self._attention(number, asking, states, tokens.is_real, buckets)
            states = layer.attention.output(gathered, asking)
            states = layer.output(layer.intermediate(states), states)
            if self._cuts:
                lately = with_attention(lately, torch.cat(weights, 1), tokens, front)
            if number in self._word_layers:
                kept[number] = states[:, :front]
        return self._heads(batch, [kept[number] for number in self._word_layers])

    def _heads(self, batch: Batch, states: list[Tensor]) -> Logits:
        """`states` are [pairs, 1 + the claim's tokens, d] at three layers."""
        cues = batch.tokens.cues[:, 1 : batch.front] * CUE_SCALE
        is_real = batch.tokens.is_real[:, 1 : batch.front, None]
        shares = is_real / is_real.sum(1, keepdim=True)
        pooled = self.model.pooler(states[-1])
        entailment = self.model.classifier(pooled)[:, self._labels]
        summary = [pooled, (states[0][:, 1:] * shares).sum(1) / 4, (cues * shares).sum(1), cues.amax(1)]
        sentence = pad(entailment, (0, 1), value=-1.0) + self.sentence_head(torch.cat(summary, dim=1))
        tokens = self.word_head(torch.cat([*(own[:, 1:] / 2 for own in states), cues], dim=2))
        return Logits(sentence, (batch.words @ tokens)[..., 0])
