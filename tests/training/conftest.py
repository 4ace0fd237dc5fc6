import pytest

from inside_ray.training.kinds import build_training
from tests.tiny import settings, training_settings


@pytest.fixture
def training(encoder_folder, bart_folder, llama_folder):
    """Builds one worker's training of a tiny model, which is measured on the cases that it learns."""
    folders = {"tagger": encoder_folder, "joint": bart_folder, "qlora": llama_folder}

    def build(kind, cases, *, finished=False, **values):
        run = build_training(
            kind, training_settings(settings(**{"train__model": folders[kind], **values})), cases, cases
        )
        while finished and run.loop.step < run.loop.steps:
            run.advance()
        return run

    return build
