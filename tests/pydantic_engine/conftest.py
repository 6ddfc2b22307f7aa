import pytest

from pydantic_engine.shop import Shop


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ONCEWARD_STORE", raising=False)
    with (shop := Shop(tmp_path)).guard:
        yield shop
