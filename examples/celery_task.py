"""A Celery task that pays once, however often it is delivered. It needs a Redis server, at $BROKER.

    PYTHONPATH=examples celery -A celery_task worker &
    python examples/celery_task.py 7 900    # sends the task twice, and both get the one receipt

With DIE=1 in the worker's environment, its process is killed after it has paid. Celery delivers the task
again, and it is in doubt until `onceward resolve ID --happened --result Refunded.`

It writes onceward.db and bank.txt in the worker's folder.
Workers on several machines share a PostgreSQL store.
"""

import os
import signal
import sys
from pathlib import Path

from celery import Celery

from onceward import Guard, InDoubt

BROKER = os.environ.get("BROKER", "redis://localhost")
app = Celery("celery_task", broker=BROKER, backend=BROKER)
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)  # No task is lost; some come twice.
guard = Guard(os.environ.get("ONCEWARD_STORE", "sqlite:///onceward.db"))


# A call in doubt goes back on the queue, until a person has said what happened.
@app.task(autoretry_for=[InDoubt], max_retries=None, retry_backoff=True)
@guard.once(key=lambda order, cents: order)
def refund(order: str, cents: int) -> str:
    with Path("bank.txt").open("a") as bank:
        print(order, cents, file=bank)
    if os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)
    return "Refunded."


if __name__ == "__main__":
    for delivery in [refund.delay(sys.argv[1], int(sys.argv[2])) for _ in range(2)]:
        print(delivery.get())
