"""Each example as its docstring has it: killed between paying and recording, with the real library."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from onceward import Guard
from stores.redis_server import redis_server
from stores.support import PATIENCE, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(example, *arguments, exits=0):
    command = [sys.executable, EXAMPLES / example, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == exits, done.stderr
    return done.stdout


def payments():
    return Path("bank.txt").read_text().splitlines() if Path("bank.txt").exists() else []


def resolve_the_doubt(onceward, told):
    with Guard("sqlite:///onceward.db") as guard:
        (call,) = guard.calls()
    assert call.state == "unknown" and payments() == ["7 900"]
    assert f"onceward resolve {call.id}" in told and call.id in onceward("status")
    onceward("resolve", call.id, "--happened", "--result", "Refunded.")


@pytest.mark.parametrize("example", ["langchain_agent.py", "openai_agents_tool.py"])
def test_an_agent_that_is_killed_after_paying(onceward, example):
    python(example, "--die", exits=-signal.SIGKILL)
    resolve_the_doubt(onceward, told=python(example))
    assert python(example) == "Order 7: Refunded.\n" and payments() == ["7 900"]


def test_an_mcp_server_that_is_killed_after_paying_and_whose_client_retries(onceward):
    lost, retried = python("mcp_server.py", "--die").splitlines()
    assert lost.endswith("Trying again.")
    resolve_the_doubt(onceward, told=retried)
    assert python("mcp_server.py") == "Refunded.\n" and payments() == ["7 900"]


def test_a_celery_task_that_is_sent_twice_and_killed_after_paying(onceward, tmp_path, monkeypatch):
    log = tmp_path / "worker.log"
    log.touch()
    worker = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "celery_task",
        "worker",
        "-c",
        "2",
        "-l",
        "info",
        "-f",
        log,
    ]
    settings = {"DIE": "1", "PYTHONPATH": os.pathsep.join([str(EXAMPLES), *sys.path])}
    with redis_server(tmp_path) as broker:
        monkeypatch.setenv("BROKER", broker)
        working = subprocess.Popen(worker, env=os.environ | settings, start_new_session=True)
        client = subprocess.Popen(
            [sys.executable, EXAMPLES / "celery_task.py", "7", "900"], stdout=subprocess.PIPE
        )
        try:
            wait_until(lambda: "SIGKILL" in log.read_text() and "InDoubt" in log.read_text(), "a retry")
            resolve_the_doubt(onceward, told=log.read_text())
            assert client.communicate(timeout=PATIENCE)[0] == b"Refunded.\nRefunded.\n"
        finally:
            client.kill()
            os.killpg(working.pid, signal.SIGKILL)
            client.wait(), working.wait()
    assert payments() == ["7 900"]
