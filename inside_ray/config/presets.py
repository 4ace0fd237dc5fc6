"""Short names for the papers' models, with their shapes, so that `plan` needs no access."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    name: str
    shape: dict[str, Any]  # as in its config.json


def _llama(size: str, width: int, inner: int, layers: int, heads: int, key_heads: int) -> Preset:
    shape = {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers, "vocab_size": 32000}
    attention = {"num_attention_heads": heads, "num_key_value_heads": key_heads, "max_position_embeddings": 4096}
    return Preset(f"meta-llama/Llama-2-{size}-hf", {"model_type": "llama", **shape, **attention})


_OPT = {"hidden_size": 4096, "ffn_dim": 16384, "num_hidden_layers": 32, "num_attention_heads": 32, "vocab_size": 50272}
PRESETS = {
    "llama-7b": _llama("7b", 4096, 11008, 32, 32, 32),
    "llama-13b": _llama("13b", 5120, 13824, 40, 40, 40),
    "llama-70b": _llama("70b", 8192, 28672, 80, 64, 8),
    "opt-6.7b": Preset("facebook/opt-6.7b", {"model_type": "opt", **_OPT}),
}


def full_name(name: Any) -> Any:
    preset = PRESETS.get(name.lower()) if isinstance(name, str) else None
    return preset.name if preset else name
