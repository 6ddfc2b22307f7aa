"""Runs, as the index knows them."""

from collections.abc import Mapping
from typing import get_args

from onceward.agent.log.transaction import RunTransaction
from onceward.agent.metadata import parse_metadata
from onceward.agent.operating import status
from onceward.agent.outcomes import State
from onceward.kernel.authority import inputs
from onceward.kernel.errors import Refused
from onceward.runner.listing import Age, Kind, Selection, until_ms
from onceward.stores.backend import Backend
from onceward.stores.bundles import RUN_PREFIX


def open_run(backend: Backend, run_id: str) -> RunTransaction:
    run = RunTransaction(backend, inputs.identifier("a run id", run_id))
    if not run.logs.position:
        raise Refused("run-not-found", f"there is no run {run_id!r} in this store")
    return run


def selection(state: str | None, metadata: Mapping[str, str] | None, older_than: Age | None) -> Selection:
    state = None if state is None else inputs.one_of("state", state, get_args(State))
    return Selection(state, parse_metadata(metadata), until_ms(older_than))


def _look(run: RunTransaction) -> tuple[str, Mapping[str, str]]:
    outcome = status.as_it_stands(run)
    return outcome.state, outcome.metadata


RUNS = Kind(
    RUN_PREFIX,
    open_run,
    _look,
    status.at_rest,
    resting=("waiting", "blocked"),
    finished=("completed", "failed", "cancelled"),
    at_work=("running", "blocked"),
)
