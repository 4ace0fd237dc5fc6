"""A DeBERTa-v3 NLI model as a cross-encoder, with low-rank adapters in its upper layers and heads of our own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from inside_ray.errors import InsideRayError
from inside_ray.models.int8 import to_int8
from inside_ray.taggers.grounded.pairs import CUES, Pair
from inside_ray.taggers.readers.deberta import PackedDeberta, by_head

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
    sentence: Tensor  # [CLASSES]
    words: Tensor  # that each of the pair's words is wrong


class Adapted(nn.Module):
    """A linear layer with a low-rank change (Hu et al., 2021)."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear
        self.down = nn.Parameter(torch.randn(RANK, linear.in_features) * linear.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(linear.out_features, RANK))

    def forward(self, states: Tensor) -> Tensor:
        return torch.addmm(self.linear(states), states @ self.down.T, self.up.T, alpha=ADAPTER_SCALE)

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
        # Projected once, by the backbone's own weights: in every pass this would cost a quarter of a layer.
        self._positions = [PackedDeberta(model).positions(layer.attention.self, slice(None)) for layer in layers]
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
        """For tagging: merged, and on a CPU half as fast again. Its log-odds then move by about 0.1."""
        self.merge()
        to_int8(self._encoder[0].layer)

    def forward(self, pairs: Sequence[Pair]) -> list[Logits]:
        """The pairs' tokens stand in one row with no padding, and only attention takes them apart."""
        device = self.model.device
        lengths = [len(pair.tokens) for pair in pairs]
        tokens = torch.tensor([token for pair in pairs for token in pair.tokens], device=device)
        cues = [torch.from_numpy(pair.cues).to(device) for pair in pairs]
        states = self.model.base_model.embeddings(tokens[None])[0]
        layers = self._encoder[0].layer
        span = layers[0].attention.self.pos_ebd_size
        relative = self._encoder[0].get_rel_pos(states[None, : max(lengths)])[0]
        buckets = (relative + span).clamp(0, 2 * span - 1)
        everything = [torch.arange(length, device=device) for length in lengths]
        # Nothing reads the evidence's states after the last layer.
        read = [torch.cat([own[:1], own[pair.claim]]) for own, pair in zip(everything, pairs, strict=True)]
        kept: dict[int, list[Tensor]] = {}  # by layer, each pair's states at [CLS] and at its claim
        for number in range(len(layers) - 1):
            if number == self._first_adapted:
                states = states + self.cue_embedding(torch.cat(cues))
            states = self._layer(number, states, lengths, everything, buckets)
            if number in self._word_layers:
                kept[number] = [own[rows] for own, rows in zip(states.split(lengths), read, strict=True)]
        last = self._layer(len(layers) - 1, states, lengths, read, buckets)
        kept[len(layers) - 1] = list(last.split([len(rows) for rows in read]))
        return [
            self._heads(pair, [kept[number][at] for number in self._word_layers], cues[at][pair.claim] * CUE_SCALE)
            for at, pair in enumerate(pairs)
        ]

    def _layer(self, number: int, states: Tensor, lengths: list[int], rows: list[Tensor], buckets: Tensor) -> Tensor:
        """From [tokens, d] to the next states of each pair's `rows`."""
        layer = self._encoder[0].layer[number]
        attention = layer.attention.self
        counts = [len(own) for own in rows]
        asking = states
        if counts != lengths:
            asking = torch.cat([own[wanted] for own, wanted in zip(states.split(lengths), rows, strict=True)])
        queries = by_head(attention, attention.query_proj(asking)).split(counts, dim=1)
        keys = by_head(attention, attention.key_proj(states)).split(lengths, dim=1)
        values = by_head(attention, attention.value_proj(states)).split(lengths, dim=1)
        attended = [
            _attend(query, key, value, buckets[wanted, : key.shape[1]], *self._positions[number])
            for query, key, value, wanted in zip(queries, keys, values, rows, strict=True)
        ]
        states = layer.attention.output(torch.cat(attended), asking)
        return layer.output(layer.intermediate(states), states)

    def _heads(self, pair: Pair, states: list[Tensor], cues: Tensor) -> Logits:
        """`states` are [1 + the claim's tokens, d] at three layers, and `cues` [the claim's tokens, CUES]."""
        pooled = self.model.pooler(states[-1][None])[0]
        entailment = self.model.classifier(pooled)[self._labels]
        summary = torch.cat([pooled, states[0][1:].mean(0) / 4, cues.mean(0), cues.amax(0)])
        sentence = torch.cat([entailment, entailment.new_full((1,), -1.0)]) + self.sentence_head(summary)
        tokens = self.word_head(torch.cat([*(own[1:] / 2 for own in states), cues], dim=1))[:, 0]
        words = [tokens[own].mean() for own in pair.words.values()]
        return Logits(sentence, torch.stack(words) if words else tokens[:0])


def _attend(
    query: Tensor, key: Tensor, value: Tensor, buckets: Tensor, position_query: Tensor, position_key: Tensor
) -> Tensor:
    """Disentangled attention (He et al., 2021), from [heads, tokens, d / heads] to [queries, d]."""
    used = slice(int(buckets.min()), int(buckets.max()) + 1)
    index = (buckets - used.start).expand(len(query), -1, -1)
    scale = (3 * query.shape[-1]) ** -0.5
    to_position = (query * scale @ position_key[:, used].mT).gather(2, index)
    from_position = (position_query[:, used] @ (key * scale).mT).gather(1, index)
    bias = (to_position + from_position)[None]
    attended = scaled_dot_product_attention(query[None], key[None], value[None], bias, scale=scale)
    return attended[0].transpose(0, 1).flatten(1)
