"""What a training is built from."""

from dataclasses import dataclass

from inside_ray.config.schema import Model, Prompt, Train


@dataclass(frozen=True)
class TrainingSettings:
    train: Train
    model: Model  # where it runs, and in which precision; `train.model` names it
    prompt: Prompt
    seed: int
