from contextlib import closing

import pytest

from agent.support import World, call_by_name
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.conftest import durable_url, postgres
from stores.conftest import spawn as start_process
from stores.support import PROCESSES

__all__ = ["durable_url", "postgres", "start_process"]

PROCESSES.set_forkserver_preload(
    ["onceward.public", "onceward.public_agents", "onceward.agent.tools.signatures", "psycopg", "pytest"]
)


@pytest.fixture
def spawn(start_process):
    """A child cannot import a test module under the name that pytest gives it."""
    return lambda function, *arguments: start_process(
        call_by_name, function.__module__.removeprefix("tests."), function.__name__, *arguments
    )


def audited(url, folder):
    yield World(url, folder)
    with closing(open_backend(url)) as backend:
        found = audit(backend)
    assert (found.disagreement, found.skipped) == (None, [])


@pytest.fixture
def world(tmp_path):
    """Whatever a test leaves in its store must pass the audit."""
    yield from audited(f"sqlite:///{tmp_path}/runs.db", tmp_path)


@pytest.fixture
def each_world(durable_url, tmp_path):
    yield from audited(durable_url, tmp_path)
