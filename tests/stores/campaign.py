"""A crash campaign: eight processes compete for the same irreversible effects, and are killed at random.

From tests/: python -m stores.campaign {sqlite,file,postgresql} [--kills N] [--outage-every N] [--seed N]
"""

import time
from collections import Counter
from contextlib import closing
from itertools import cycle
from random import Random

from onceward import Kernel
from onceward.stores.authority import AuthorityStore
from onceward.stores.urls import open_backend
from stores.campaign_crew import Crew, Tally, check_audit, command
from stores.campaign_worker import NODES, SUBJECTS, work
from stores.postgres_server import cut_connections
from stores.support import started, wait_until

WORKERS = 8


def outages_of(server, url):
    return cycle(
        [
            lambda: cut_connections(url),
            server.restart,
            lambda: cut_connections(url),
            lambda: server.restart("fast"),
        ]
    )


def run(url, folder, kills, seed=0, outages=None, outage_every=0):
    """Raises AssertionError if a promise was broken. Returns what happened, in numbers."""
    for subject in SUBJECTS:
        started(url, subject, NODES).close()
    random, receipts = Random(seed), Tally(folder / "receipts")
    with Crew(WORKERS, random, work, url, folder, outages is not None) as crew:
        for number in range(1, kills + 1):
            # Kills keep pace with the work, so that on a slow machine they still land in the middle of it.
            crew.wait_until(lambda seen=len(receipts): len(receipts) > seen, "a commit")  # noqa: B008
            time.sleep(random.random() / 25)
            if outages and number % outage_every == 0:
                next(outages)()
            crew.replace_one()
    return {
        "kills": kills,
        "outages": kills // outage_every if outages else 0,
        **verify(url, folder, outages is None),
    }


def verify(url, folder, rulings_are_exact):
    executions, receipts = Tally(folder / "effects").lines(), Tally(folder / "receipts").lines()
    twice = [effect for effect, count in Counter(it["effect"] for it in executions).items() if count > 1]
    assert not twice, f"these effects ran twice: {twice}"
    tokens, counts = {it["effect"]: it["tokens"] for it in executions}, Counter()
    with Kernel.open(url, create=False) as kernel, closing(open_backend(url, create=False)) as backend:
        for subject in SUBJECTS:
            wait_until(
                lambda it=subject: not any(node.in_flight for node in kernel.status(it).nodes.values()),
                "the owners' deaths",
            )
            changes = [change for _, change in AuthorityStore(backend).history(subject)]
            status, mine = kernel.status(subject), {it: tokens[it] for it in tokens if it.startswith(subject)}
            _verify_receipts([it for it in receipts if it["subject"] == subject], changes, status)
            counts += _verify_effects(mine, changes, status, rulings_are_exact)
    check_audit(url)
    return {"effects run": len(executions), "commits acknowledged": len(receipts), **counts}


def _verify_receipts(receipts, changes, status):
    kept = {change.commit.permit_id: change.head.revision for change in changes if change.commit}
    values = {effect_id: effect.value for effect_id, effect in status.effects.items()}
    for receipt in receipts:
        assert kept.get(receipt["permit"]) == receipt["revision"], f"this commit was lost: {receipt}"
        assert receipt["values"].items() <= values.items(), f"these values changed: {receipt}"


def _verify_effects(tokens, changes, status, rulings_are_exact):
    """`tokens` has what each effect spent, as it was counted outside."""
    reported = [it.effect_id for change in changes for it in change.reports if it.kind == "done"]
    rulings = [it.request for it in changes if it.commit and it.commit.operation == "decide"]
    ruled = {ruling.effect_id for ruling in rulings if ruling.happened}
    completed = {it for it, effect in status.effects.items() if effect.status == "completed"}
    unknown = {it for it, effect in status.effects.items() if effect.status == "unknown"}

    assert len(reported) == len(set(reported)), "a result was recorded twice"
    assert completed == {*reported, *ruled}, "an effect is completed with neither a result nor a ruling"
    assert tokens.keys() <= completed | unknown, "an effect ran, and the store does not know"
    assert (completed if rulings_are_exact else set(reported)) <= tokens.keys(), (
        "a completed effect never ran"
    )
    for effect_id in set(reported) - ruled:
        assert status.effects[effect_id].value == tokens[effect_id], f"{effect_id} has another's value"
    spent = {"commands": len(reported), "tokens": sum(tokens[it] for it in reported)}
    assert {name: status.used[name] for name in spent} == spent, "usage is not what was recorded"
    return Counter(
        {
            "records": len(changes),
            "in doubt, ruled happened": len(ruled),
            "in doubt, ruled not happened": sum(not ruling.happened for ruling in rulings),
        }
    )


def main():
    def campaign(url, folder, server, options):
        outages = outages_of(server, url) if server and options.outage_every else None
        return run(url, folder, options.kills, options.seed, outages, options.outage_every)

    command(__doc__, campaign, outage_every="cut or restart PostgreSQL at every N-th kill")


if __name__ == "__main__":
    main()
