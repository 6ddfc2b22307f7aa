"""examples/celery_agent.py as its docstring has it, on real Celery, Redis and PostgreSQL."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from onceward import Agent
from stores.redis_server import redis_server
from stores.support import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_run_is_approved_killed_resolved_and_paid_once(postgres, tmp_path):
    url = postgres.empty_database()
    with redis_server(tmp_path) as broker, Agent(print, store=url) as other:
        runs = other.runs
        other.submit("Another agent's", run_id="other")
        settings = {"BROKER": broker, "ONCEWARD_STORE": url, "DIE": "1", "SWEEP_SECONDS": "0.3"}
        settings["PYTHONPATH"] = os.pathsep.join([str(EXAMPLES), *sys.path])
        options = {"cwd": tmp_path, "env": os.environ | settings}
        celery = [sys.executable, "-m", "celery", "-A", "celery_agent", "worker", "--beat", "-c", "2"]
        worker = subprocess.Popen([*celery, "--without-mingle"], start_new_session=True, **options)
        try:
            subprocess.run([sys.executable, EXAMPLES / "celery_agent.py", "r"], check=True, **options)
            wait_until(lambda: runs.status("r").waiting, "the question")
            runs.approve("r")
            wait_until(lambda: runs.status("r").unknown, "the worker's death")
            runs.resolve("r", happened=True, value="Refunded.")
            wait_until(lambda: runs.status("r").text == "Order 7: Refunded.", "the answer")
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
        assert ((tmp_path / "bank.txt").read_text(), runs.status("other").state) == ("7 900\n", "ready")
