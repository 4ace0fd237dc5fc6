"""A model's sizes, from its config alone. It is built with no memory behind its weights."""

from dataclasses import dataclass
from typing import Any

import torch
import transformers

from inside_ray.errors import InsideRayError, first_line
from inside_ray.models.multimodal import causal_class
from inside_ray.models.shards import shard_counts

# NF4 adds an 8-bit scale for each 64 weights, and a 32-bit one for each 256 scales.
QUANTISED_BYTES = {"int8": 1.0, "nf4": (4 + 8 / 64 + 32 / 64 / 256) / 8}


@dataclass(frozen=True)
class Shape:
    parameters: int
    linear: int  # those of the linear layers, but for the LM head
    experts: int  # those of a mixture's experts, which are no linear layers to bitsandbytes
    config: Any  # of the text model
    quantization: dict[str, Any]  # of a checkpoint that is stored quantised
    shard_counts: tuple[int, ...]

    @property
    def inner_size(self) -> int:
        """Of a block's feed-forward layers."""
        return getattr(self.config, "intermediate_size", None) or 4 * self.config.hidden_size

    def weight_bytes(self, quantization: str, itemsize: int) -> float:
        """A checkpoint's own quantisation wins over the setting, as it does in transformers."""
        if self.quantization:
            linear, experts = _stored_bytes(self.quantization, itemsize)
        else:
            linear = QUANTISED_BYTES.get(quantization, itemsize)
            experts = itemsize
        return self.linear * linear + self.experts * experts + (self.parameters - self.linear - self.experts) * itemsize


def shape_of(stored: dict[str, Any]) -> Shape:
    """A multimodal model counts whole, as it is while it loads."""
    model = empty_model(causal_class(stored), stored)
    kinds = torch.nn.Linear, transformers.pytorch_utils.Conv1D
    layers = set(model.modules()) - {model.get_output_embeddings()}
    linear = sum(layer.weight.numel() for layer in layers if isinstance(layer, kinds))
    experts = sum(w.numel() for name, w in model.named_parameters() if ".experts." in name and w.ndim == 3)
    quantization = stored.get("quantization_config") or {}
    text = model.config.get_text_config()
    return Shape(model.num_parameters(), linear, experts, text, quantization, shard_counts(model))


def empty_model(auto_class: Any, stored: dict[str, Any]) -> Any:
    try:
        config = transformers.AutoConfig.for_model(**stored)
        with torch.device("meta"):
            return auto_class.from_config(config)
    except (ValueError, TypeError, KeyError) as error:
        raise InsideRayError(f"cannot size this model from its config: {first_line(error)[:200]}") from error


def token_bytes(config: Any, itemsize: int) -> int:
    """Of one token's keys and values."""
    heads = getattr(config, "num_key_value_heads", None) or getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or config.hidden_size // getattr(config, "num_attention_heads", 1)
    return 2 * config.num_hidden_layers * heads * width * itemsize


def _stored_bytes(stored: dict[str, Any], itemsize: int) -> tuple[float, float]:
    """Of a weight in a linear layer, and in an expert. A method that is not known here counts as unquantised."""
    method = stored.get("quant_method")
    if stored.get("load_in_4bit"):
        return QUANTISED_BYTES["nf4"] if stored.get("bnb_4bit_use_double_quant") else (4 + 32 / 64) / 8, itemsize
    if stored.get("load_in_8bit"):
        return QUANTISED_BYTES["int8"], itemsize
    if method == "mxfp4":  # an 8-bit scale for each 32 weights
        return itemsize, (4 + 8 / 32) / 8
    if method in ("fp8", "fbgemm_fp8"):
        return 1, 1
    if method == "compressed-tensors":
        groups: dict[str, dict[str, Any]] = stored.get("config_groups") or {}
        stored = next(iter(groups.values()), {}).get("weights") or {}
    bits = stored.get("num_bits" if method == "compressed-tensors" else "bits")  # else GPTQ, AWQ and their kin
    group = stored.get("group_size")
    if not bits:
        return itemsize, itemsize
    scales = (16 + bits) / group if group and group > 0 else 0  # a 16-bit scale and a zero point for each group
    return (bits + scales) / 8, (bits + scales) / 8
