"""A crash campaign: 16 processes race on the keys of one guarded function, and are killed inside their calls.

From tests/: python -m stores.guard_campaign {sqlite,file,postgresql} [--kills N] [--seed N]
"""

import time
from random import Random

from stores.campaign_crew import Crew, Tally, check_audit, command
from stores.guard_payments import PAID, UNPAID, Books, Killer, Payer

WORKERS = 16
KEYS_A_KILL = 2
LOOK_BACK = 6  # A new worker starts with keys that the others have just called.


def work(url, folder, seed):
    """Calls each key as soon as it is let out, as all the others do. Meanwhile it repeats old ones."""
    payer, random, let_out = Payer(url, folder, seed), Random(seed), Tally(folder / "let out")
    called = max(0, len(let_out) - LOOK_BACK)
    while True:
        new = range(called, called := len(let_out))
        for order in random.sample(new, len(new)):
            payer.call(order)
        if called and random.random() < 0.1:
            payer.call(random.randrange(called))
        time.sleep(0.01)


def run(url, folder, kills, seed=0):
    """Raises AssertionError if a promise was broken. Returns what happened, in numbers."""
    random, books, let_out = Random(seed), Books(url, folder), Tally(folder / "let out")
    keys, finisher = kills * KEYS_A_KILL, Payer(url, folder, seed)
    with Crew(WORKERS, random, work, url, folder) as crew:
        killer = Killer(crew, folder, random)
        crew.wait_until(lambda: len([*folder.glob("stage-*")]) > WORKERS, "the workers")
        # Keys are let out a few for each kill, so that the race lasts for as long as the kills do.
        for _ in range(kills):
            _race_and_kill(crew, killer, books, let_out)
    calls, ended = len(books.answers), books.verify(keys)
    in_the_function = killer.landed[UNPAID] + killer.landed[PAID]
    assert in_the_function <= ended["in doubt"] <= kills, "the doubts are not those that the kills made"
    ruled = books.resolve_doubts()
    for order in range(keys):
        finisher.call(order)
    assert books.verify(keys) == {"done": keys}, "a ruling did not end its doubt"
    check_audit(url)
    return {"keys": keys, "calls": calls, "kills": killer.landed, "ended": ended, "of those in doubt": ruled}


def _race_and_kill(crew, killer, books, let_out):
    orders, seen = range(len(let_out), len(let_out) + KEYS_A_KILL), len(books.answers)
    for order in orders:
        let_out.add(order=order)
    crew.wait_until(killer.kill_one, "a kill inside a call")
    crew.wait_until(lambda: {it["order"] for it in books.answers.lines(seen)} >= {*orders}, "the answers")


if __name__ == "__main__":
    command(__doc__, lambda url, folder, _, options: run(url, folder, options.kills, options.seed), kills=500)
