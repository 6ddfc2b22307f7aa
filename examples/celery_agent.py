"""An agent's runs on Celery workers, on any number of machines. It needs Redis and PostgreSQL.

    export BROKER=redis://localhost ONCEWARD_STORE=postgresql://localhost/shop
    PYTHONPATH=examples celery -A celery_agent worker --beat &    # --beat on one machine only
    python examples/celery_agent.py ticket-81
    onceward approve ticket-81

A message holds only a run's id, and may be lost or come twice: the store says what is left to do.

With DIE=1 in the worker's environment, its process is killed after it has paid. The run is then blocked
until `onceward resolve ticket-81 --happened --result Refunded.` It writes bank.txt in the worker's folder.
"""

import os
import signal
import sys
from pathlib import Path

from celery import Celery

from onceward import Agent, Reply, ToolCall, tool


@tool(approval=True)
def refund(order: str, cents: int) -> str:
    """Pay a customer back."""
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    if os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


def model(request):  # Scripted. For a real one, pass "openai:MODEL".
    if (last := request.messages[-1]).role == "tool":
        return Reply(f"Order 7: {last.content}", tokens=150)
    return Reply(tool_calls=[ToolCall("c1", "refund", {"order": "7", "cents": 900})], tokens=120)


agent = Agent(model, [refund], name="support", store=os.environ["ONCEWARD_STORE"], patience=0)
app = Celery("celery_agent", broker=os.environ.get("BROKER", "redis://localhost"))
app.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": float(os.environ.get("SWEEP_SECONDS", 5))}}


@app.task(name="work", bind=True, max_retries=10)
def work(task, run_id: str) -> None:
    if agent.runs.status(run_id).agent != agent.name:  # The store may hold other agents' runs.
        return
    if agent.run(run_id=run_id).code in ("model-error", "effect-in-doubt"):
        raise task.retry(countdown=2**task.request.retries)


@app.task(name="sweep")
def sweep() -> None:
    """Finds the runs that were approved or resolved, whose worker died, or whose message was lost."""
    for run_id in agent.runs.ids(state="ready"):
        work.delay(run_id)


if __name__ == "__main__":
    work.delay(agent.submit("Refund order 7", run_id=sys.argv[1]).run_id)
