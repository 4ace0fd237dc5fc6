"""DeBERTa's layers on packed rows, with its own weights and the same results in fewer passes over memory.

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
        """From embeddings [rows, tokens, d], and relative positions and a mask [rows, tokens, tokens]."""
        encoder = self._model.base_model.encoder
        span = encoder.layer[0].attention.self.pos_ebd_size
        buckets = (relative + span).clamp(0, 2 * span - 1)
        used = slice(int(buckets.min()), int(buckets.max()) + 1)
        buckets -= used.start
        mask = torch.where(sees, 0.0, -torch.inf)[:, None]
        for layer in encoder.layer:
            attended = self._attend(layer.attention.self, states, buckets, used, mask)
            states = layer.attention.output(attended, states)
            states = layer.output(layer.intermediate(states), states)
        return states

    def _attend(
        self, attention: Any, states: torch.Tensor, buckets: torch.Tensor, used: slice, mask: torch.Tensor
    ) -> torch.Tensor:
        projections = (attention.query_proj, attention.key_proj, attention.value_proj)
        query, key, value = (by_head(attention, project(states)) for project in projections)
        position_query, position_key = self.positions(attention, used)
        scale = (3 * query.shape[-1]) ** -0.5
        index = buckets[:, None].expand(-1, query.shape[1], -1, -1)
        to_position = (query * scale @ position_key.mT).gather(3, index)
        to_content = (position_query @ (key * scale).mT).gather(2, index)
        bias = (to_position + to_content).add_(mask)
        return scaled_dot_product_attention(query, key, value, bias, scale=scale).transpose(1, 2).flatten(2)

    def positions(self, attention: Any, used: slice) -> tuple[torch.Tensor, torch.Tensor]:
        """They depend on the weights alone, so they are kept while those cannot change."""
        encoder = self._model.base_model.encoder
        if any(weight.requires_grad for weight in attention.parameters()):
            return _projected(attention, encoder.get_rel_embedding()[used])
        if attention not in self._projected:
            self._projected[attention] = _projected(attention, encoder.get_rel_embedding().detach())
        query, key = self._projected[attention]
        return query[:, used], key[:, used]


def _projected(attention: Any, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return by_head(attention, attention.query_proj(states)), by_head(attention, attention.key_proj(states))


def by_head(attention: Any, states: torch.Tensor) -> torch.Tensor:
    """[..., tokens, d] to [..., heads, tokens, d / heads]."""
    return states.unflatten(-1, (attention.num_attention_heads, -1)).transpose(-3, -2)
