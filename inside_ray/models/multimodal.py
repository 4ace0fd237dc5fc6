"""Checkpoints that also read images or sound, of which only the language model is wanted."""

from typing import Any

import torch
import transformers


def causal_class(stored: dict[str, Any]) -> Any:
    """What loads a checkpoint with this config.json. Some, such as Mistral 3, are no causal model to transformers."""
    kind = stored.get("model_type")
    config = transformers.CONFIG_MAPPING[kind] if kind in transformers.CONFIG_MAPPING else None  # noqa: SIM401 - lazy
    causal = config in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if config and not causal and config in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def text_model(model: Any) -> Any:
    """A causal model made of this one's own decoder and LM head. Any other model comes back as it is."""
    config = model.config.get_text_config()
    if config is model.config or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return model
    with torch.device("meta"):
        text = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)](config)
    if type(text.base_model) is not type(model.get_decoder()):
        return model
    setattr(text, text.base_model_prefix, model.get_decoder())
    text.set_output_embeddings(model.get_output_embeddings())
    if set(text.parameters()) - set(model.parameters()):  # it has weights that the checkpoint lacks
        return model
    text.generation_config = model.generation_config
    text.training = model.training
    if hasattr(model, "peft_config"):  # the adapters are still in its layers
        text.peft_config = model.peft_config
    return text
