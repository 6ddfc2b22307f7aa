"""What the store tests share."""

import multiprocessing
import os
import time
from hashlib import sha256
from pathlib import Path

import pytest

from onceward import Done, Effect, Kernel, Operation, Refused

PATIENCE = 120  # Seconds, for what should take a moment.
NO_LIMITS = {"commands": None, "turns": None}

# Children start at once, and inherit neither threads nor connections.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["onceward.public", "onceward.public_guard", "onceward.guard.results", "psycopg", "pytest"]
)


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"this test needs {what}")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.003)
    return found


def echo(effect):
    return Done(effect.id, usage={"commands": 1})


def do(kernel, name, subject="s", **arguments):
    operation = Operation(name, **arguments)
    return kernel.run(operation, kernel.issue_permit(subject, operation))


def work(effect_id, node="a", payload=None):
    return Operation("perform", node=node, effects=[Effect(effect_id, "work", payload)])


def perform(kernel, effect_id, subject="s", node="a", payload=None):
    operation = work(effect_id, node, payload)
    return kernel.run(operation, kernel.issue_permit(subject, operation))


def started(url, subject="s", nodes="a", **options):
    """A kernel, and a subject whose nodes are started and have no limits."""
    kernel = Kernel.open(url, **{"executor": echo, **options})
    kernel.create(subject, nodes=dict.fromkeys(nodes, NO_LIMITS), limits={"effect_attempts": None})
    for node in nodes:
        if kernel.status(subject).nodes[node].phase == "pending":
            assert do(kernel, "start", subject, node=node).outcome == "advanced"
    return kernel


def refusal(attempt):
    with pytest.raises(Refused) as refused:
        attempt()
    return refused.value.code


def contents(folder):
    """A digest of every file, to show that nothing was touched."""
    return {it: it.is_file() and sha256(it.read_bytes()).digest() for it in Path(folder).rglob("*")}
