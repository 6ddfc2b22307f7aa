import pytest

from onceward import Guard
from operating.conftest import in_an_empty_folder, onceward  # noqa: F401
from stores.conftest import durable_url, postgres, spawn, tmp_path  # noqa: F401


@pytest.fixture
def guard():
    """On ./onceward.db, where the commands look."""
    with Guard() as made:
        yield made


@pytest.fixture
def paid():
    return []
