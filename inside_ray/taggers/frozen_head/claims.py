"""A DeBERTa-v3 NLI model on many claims about one source, in which each part of the source is read only once.

The source is cut into blocks, each of which sees only itself. A claim sees itself and a few blocks, which it finds
laid end to end before it, as a premise is. So the cost is that of the source plus that of the claims, not of
their product, and no claim changes another's result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForSequenceClassification

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import describe_model
from inside_ray.models.loading import choose_device, load
from inside_ray.models.packing import pack_layers
from inside_ray.taggers.readers.deberta import PackedDeberta, by_head

MOST_POSITIONS = 1024  # of a claim with its blocks
# Rows go through the linear layers in few shapes, and small ones: oneDNN keeps a kernel and buffers for each shape.
ROWS_AT_ONCE = 512
ROWS_MULTIPLE = 16


class Claim(NamedTuple):
    tokens: Sequence[int]
    blocks: Sequence[int]  # indices of those that it sees


class _View(NamedTuple):
    queries: slice  # of the packed row
    keys: torch.Tensor  # [keys] places in the row, in the order of their positions
    buckets: torch.Tensor  # [queries, keys] relative positions, counted from `used.start`
    used: slice


class ClaimReader:
    def __init__(self, settings: Model, layers: Sequence[int]) -> None:
        """`layers` are those whose states are wanted; the ones above the last are dropped."""
        on_cpu = choose_device(settings.device).type == "cpu"
        # On a CPU the layers are widened one at a time, and the embeddings never, which saves much memory.
        stored = settings.replace(dtype=_stored_dtype(settings) if on_cpu else "float32")
        model, self.tokenizer = load(AutoModelForSequenceClassification, stored)
        config = model.requires_grad_(False).config
        if not PackedDeberta.serves(config) or config.position_biased_input or config.type_vocab_size:
            raise InsideRayError(f"{settings.name} is no DeBERTa-v3 model")
        self._layers = layers
        self._body = model.base_model
        encoder = self._body.encoder
        del encoder.layer[max(layers) :]
        for layer in encoder.layer:
            pack_layers(layer.float())
        encoder.float()
        self._body.embeddings.LayerNorm.float()
        if on_cpu:
            # They lie in the mapped file, and would keep all that was read of it in memory. A new map is unread.
            unread = AutoModelForSequenceClassification.from_pretrained(
                stored.name, dtype=stored.dtype, revision=stored.revision
            )
            self._body.embeddings.word_embeddings = unread.get_input_embeddings()
            model.pooler = model.classifier = None
        self._deberta = PackedDeberta(model)
        self._device = model.device
        span = encoder.layer[0].attention.self.pos_ebd_size
        relative = encoder.get_rel_pos(torch.zeros(1, MOST_POSITIONS, 1, device=self._device))[0]
        self._buckets = (relative + span).clamp(0, 2 * span - 1)
        self._open = self.tokenizer("").input_ids[0]
        self._close = self.tokenizer("a", "b").input_ids[-1]

    @torch.inference_mode()
    def states(self, blocks: Sequence[Sequence[int]], claims: Sequence[Claim]) -> list[torch.Tensor]:
        """For each claim, [tokens, layers, d]."""
        tokens: list[int] = []
        views = []
        places = {}  # of each block in the row
        for at in sorted({at for claim in claims for at in claim.blocks}):
            places[at] = range(len(tokens), len(tokens) + len(blocks[at]) + 2)
            tokens += [self._open, *blocks[at], self._close]
            views.append(self._view(places[at], list(places[at]), list(range(len(places[at])))))
        source_tokens = len(tokens)
        for claim in claims:
            queries = range(len(tokens), len(tokens) + len(claim.tokens) + 2)
            tokens += [self._open, *claim.tokens, self._close]
            premise = [place for at in claim.blocks for place in places[at][1:-1]] + [places[claim.blocks[-1]][-1]]
            keys = [queries[0], *premise, *queries[1:]]
            views.append(self._view(queries, keys, [0, *range(1 + len(premise), len(keys))]))
        padding = -len(tokens) % ROWS_MULTIPLE
        tokens += [self._close] * padding
        embeddings = self._body.embeddings
        ids = torch.tensor(tokens, device=self._device)
        states = embeddings.LayerNorm(embeddings.word_embeddings(ids).float())
        kept = []
        for number, layer in enumerate(self._body.encoder.layer, 1):
            attended = self._attend(layer.attention.self, states, views)
            rows = zip(attended.split(ROWS_AT_ONCE), states.split(ROWS_AT_ONCE), strict=True)
            mixed = (layer.attention.output(*some) for some in rows)
            states = torch.cat([layer.output(layer.intermediate(some), some) for some in mixed])
            if number in self._layers:
                kept.append(states[source_tokens : len(states) - padding].clone())
        by_claim = torch.stack(kept, 1).split([len(claim.tokens) + 2 for claim in claims])
        return [framed[1:-1] for framed in by_claim]

    def _view(self, queries: range, keys: list[int], positions: list[int]) -> _View:
        buckets = self._buckets[positions, : len(keys)]
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        places = torch.tensor(keys, device=self._device)
        return _View(slice(queries.start, queries.stop), places, buckets - used.start, used)

    def _attend(self, attention: Any, states: torch.Tensor, views: Sequence[_View]) -> torch.Tensor:
        """DeBERTa's attention: content to content, content to position, and position to content."""
        query, key, value = (
            torch.cat([by_head(attention, project(some)) for some in states.split(ROWS_AT_ONCE)], dim=1).contiguous()
            for project in (attention.query_proj, attention.key_proj, attention.value_proj)
        )
        position_query, position_key = self._deberta.positions(attention, slice(None))
        heads = len(query)
        scale = (3 * query.shape[-1]) ** -0.5
        to_content = (key * scale) @ position_query.mT  # [heads, tokens, positions], once for all who see a token
        attended = torch.zeros_like(query)
        for view in views:
            queries = query[:, view.queries]
            bias = (queries * scale @ position_key[:, view.used].mT).gather(2, view.buckets.expand(heads, -1, -1))
            cells = view.keys * to_content.shape[2] + view.used.start + view.buckets
            bias += to_content.flatten(1).gather(1, cells.flatten().expand(heads, -1)).view_as(bias)
            keys = key.index_select(1, view.keys)
            values = value.index_select(1, view.keys)
            attended[:, view.queries] = scaled_dot_product_attention(
                queries[None], keys[None], values[None], bias[None], scale=scale
            )[0]
        return attended.transpose(0, 1).flatten(1)


def _stored_dtype(settings: Model) -> str:
    config = describe_model(settings).config
    return "float16" if "float16" in (config.get("dtype"), config.get("torch_dtype")) else "float32"
