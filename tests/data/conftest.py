import pytest

from tests.reading import save


@pytest.fixture
def saved(tmp_path):
    return lambda name, *content: save(tmp_path / name, *content)
