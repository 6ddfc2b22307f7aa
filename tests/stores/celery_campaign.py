"""A crash campaign: three Celery workers get every task at least twice, and are killed inside their tasks.

From tests/: python -m stores.celery_campaign {sqlite,file,postgresql} [--kills N] [--seed N]
"""

import time
import warnings
from collections import Counter
from random import Random

from celery import Celery
from celery.exceptions import SecurityWarning

from stores.campaign_crew import Crew, check_audit, command
from stores.guard_payments import Books, Killer, Payer
from stores.redis_server import redis_server

WORKERS = 3
TASKS_A_KILL = 4
QUIET = 1  # Seconds without an answer, after which the client sends again what it still waits for.


def application(broker):
    app = Celery(broker=broker, set_as_current=False)
    # What a dead worker had taken goes back on the queue when the next one starts.
    app.conf.update(task_acks_late=True, broker_transport_options={"visibility_timeout": 1})
    return app


def work(url, folder, seed, broker):
    warnings.simplefilter("ignore", SecurityWarning)  # In a container, each worker says that it is root.
    app, payer = application(broker), Payer(url, folder, seed)

    @app.task(name="pay")
    def pay(order):
        try:
            payer.call(order)
        except Exception as error:  # Celery would only log it.
            (folder / f"error-{order}").write_text(repr(error))

    app.Worker(
        pool="solo", quiet=True, without_mingle=True, without_gossip=True, without_heartbeat=True
    ).start()


class Client:
    def __init__(self, app, books):
        self._app, self._books = app, books
        self.tasks, self.rulings = 0, Counter()
        self._answers, self._since = 0, time.monotonic()

    def send_more(self):
        for _ in range(TASKS_A_KILL):
            self._send_twice(self.tasks)
            self.tasks += 1

    def has_every_receipt_twice(self):
        answers = self._books.answers.lines()
        receipts = Counter(it["order"] for it in answers if it["receipt"])
        lacking = [order for order in range(self.tasks) if receipts[order] < 2]
        if len(answers) > self._answers:
            self._answers, self._since = len(answers), time.monotonic()
        elif time.monotonic() > self._since + QUIET:
            self.rulings += self._books.resolve_doubts()
            for order in lacking:
                self._send_twice(order)
            self._since = time.monotonic()
        return not lacking

    def _send_twice(self, order):
        for _ in range(2):
            self._app.send_task("pay", [order], task_id=f"order-{order}")


def run(url, folder, kills, seed=0):
    """Raises AssertionError if a promise was broken. Returns what happened, in numbers."""
    random, books = Random(seed), Books(url, folder)
    with (
        redis_server(folder) as broker,
        application(broker) as app,
        Crew(WORKERS, random, work, url, folder, broker) as crew,
    ):
        client, killer = Client(app, books), Killer(crew, folder, random)
        while killer.inside_calls < kills:
            crew.wait_until(lambda: len([*folder.glob("stage-*")]) == WORKERS, "the workers")
            client.send_more()
            killer.kill_one()
        crew.wait_until(client.has_every_receipt_twice, "the receipts")
    assert books.verify(client.tasks) == {"done": client.tasks}, "a payment is still in doubt"
    check_audit(url)
    return {
        "tasks": client.tasks,
        "deliveries": len(books.answers) + killer.inside_calls,
        "payments": len(books.payments),
        "kills": killer.landed,
        "in doubt, then ruled": client.rulings,
    }


if __name__ == "__main__":
    command(__doc__, lambda url, folder, _, options: run(url, folder, options.kills, options.seed), kills=100)
