"""DeBERTa's layers on a packed row, with its own weights and the same results in fewer passes over memory.

transformers builds several [heads, tokens, tokens] tensors in each layer, and projects the relative
positions anew for each text. On a CPU that costs as much as the layers' matrix products.
"""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


class PackedDeberta:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._projected: dict[Any, tuple[torch.Tensor, torch.Tensor]] = {}

    @staticmethod
    def serves(config: Any) -> bool:
        """The DeBERTa-v3 family. Other variants go through transformers' own layers."""
        return (
            config.model_type == "deberta-v2"
            and getattr(config, "share_att_key", False)
            and set(config.pos_att_type or ()) == {"c2p", "p2c"}
            and not getattr(config, "conv_kernel_size", 0)
        )

    def __call__(self, states: torch.Tensor, relative: torch.Tensor, sees: torch.Tensor) -> torch.Tensor:
        """From embeddings [tokens, d], and relative positions and a mask [tokens, tokens]."""
        encoder = self._model.base_model.encoder
        span = encoder.layer[0].attention.self.pos_ebd_size
        buckets = (relative + span).clamp(0, 2 * span - 1)
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        buckets, mask = buckets - used.start, torch.where(sees, 0.0, -torch.inf)
        for layer in encoder.layer:
            attended = self._attend(layer.attention.self, states, buckets, used, mask)
            states = layer.attention.output(attended, states)
            states = layer.output(layer.intermediate(states), states)
        return states

    def _attend(
        self, own: Any, states: torch.Tensor, buckets: torch.Tensor, used: slice, mask: torch.Tensor
    ) -> torch.Tensor:
        query, key, value = (
            by_head(own, project(states)) for project in (own.query_proj, own.key_proj, own.value_proj)
        )
        position_query, position_key = self.positions(own, used)
        scale, index = (3 * query.shape[-1]) ** -0.5, buckets.expand(len(query), -1, -1)
        bias = (query * scale @ position_key.mT).gather(2, index) + (position_query @ (key * scale).mT).gather(1, index)
        attended = scaled_dot_product_attention(query[None], key[None], value[None], bias.add_(mask)[None], scale=scale)
        return attended[0].transpose(0, 1).flatten(1)

    def positions(self, own: Any, used: slice) -> tuple[torch.Tensor, torch.Tensor]:
        """They depend on the weights alone, so they are kept while those cannot change."""
        encoder = self._model.base_model.encoder
        if any(weight.requires_grad for weight in own.parameters()):
            embeddings = encoder.get_rel_embedding()[used]
            return by_head(own, own.query_proj(embeddings)), by_head(own, own.key_proj(embeddings))
        if own not in self._projected:
            embeddings = encoder.get_rel_embedding().detach()
            self._projected[own] = by_head(own, own.query_proj(embeddings)), by_head(own, own.key_proj(embeddings))
        query, key = self._projected[own]
        return query[:, used], key[:, used]


def by_head(attention: Any, states: torch.Tensor) -> torch.Tensor:
    """[tokens, d] to [heads, tokens, d / heads]."""
    return states.unflatten(-1, (attention.num_attention_heads, -1)).transpose(0, 1)
