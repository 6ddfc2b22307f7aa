import fcntl
import os
import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from onceward.stores import descriptors
from stores.postgres_server import Postgres, programs
from stores.support import PATIENCE, PROCESSES, need
from stores.wire import Wire

# These tests sync a great deal, and none rests on a sync's reaching a disk: power cuts are simulated.
IN_MEMORY = (
    "/dev/shm" if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**30 else None
)


@pytest.fixture
def tmp_path():
    with TemporaryDirectory(prefix="onceward-test-", dir=IN_MEMORY) as folder:
        yield Path(folder).resolve()


@pytest.fixture(scope="session")
def postgres():
    need(programs(), "PostgreSQL's server programs (Debian: apt-get install postgresql)")
    with Postgres(IN_MEMORY) as server:
        yield server


@pytest.fixture
def wire(postgres, url):
    with closing(Wire(postgres.port)) as wire:
        wire.url = url.replace(f":{postgres.port}/", f":{wire.port}/")
        yield wire


def _new_store(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").empty_database()
    return f"sqlite:///{tmp_path}/store" if request.param == "sqlite" else (tmp_path / "store").as_uri()


@pytest.fixture(params=["sqlite", "file", "postgresql"])
def durable_url(request, tmp_path):
    return _new_store(request, tmp_path)


@pytest.fixture(params=["sqlite", "file"])
def local_url(request, tmp_path):
    return _new_store(request, tmp_path)


@pytest.fixture
def spawn():
    """Starts a function in a process of its own, which is killed when the test ends."""
    children = []

    def start(function, *arguments):
        children.append(PROCESSES.Process(target=function, args=arguments, daemon=True))
        children[-1].start()
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.join(PATIENCE)


@pytest.fixture(params=["range locks", "no range locks"])
def each_system(request, monkeypatch):
    if request.param == "no range locks":
        monkeypatch.setattr(fcntl, "F_OFD_GETLK", -1, raising=False)
    descriptors.has_range_locks.cache_clear()
    yield
    descriptors.has_range_locks.cache_clear()
