"""A crash campaign for agents and workflows: workers share runs and are killed, while an operator steps in.

From tests/: python -m stores.agent_campaign {sqlite,file,postgresql} [--kills N] [--seed N] [--keep FOLDER]
"""

import time
from collections import Counter
from random import Random

from onceward import Kernel, Runs
from stores.agent_campaign.judge import HARD_CASES, Judge
from stores.agent_campaign.operator import Operator
from stores.agent_campaign.worker import Worker, work
from stores.campaign_crew import Crew, check_audit
from stores.support import PROCESSES

WORKERS = 4
SPARE_KILLS = 400  # For hard cases that have not come up yet.
LAST_ROUNDS = 100


def run(url, folder, kills, seed=0, hard_cases=HARD_CASES):
    """Raises AssertionError if a promise was broken, or a hard case never came up. Returns the numbers."""
    # So that a new worker is only a fork.
    PROCESSES.set_forkserver_preload(
        ["onceward.public_agents", "onceward.agent.tools.signatures", "psycopg", "pytest", __name__]
    )
    Kernel.open(url).close()
    random, done = Random(seed), 0
    with Runs(url, lock_timeout=60) as runs:
        operator = Operator(runs, folder, random)
        with Crew(WORKERS, random, work, url, folder) as crew:
            while done < kills or (done < kills + SPARE_KILLS and hard_cases - operator.reached):
                # Kills keep pace with the work, so that they land in the middle of it on any machine.
                crew.wait_until(
                    lambda goal=operator.progress + 2: operator.attend() >= goal or operator.is_idle,
                    "progress",
                )
                time.sleep(random.random() / 100)
                crew.replace_one()
                done += 1
                if operator.has_seen_a_fault or operator.is_idle:
                    break
        finish(operator, url, folder)
        report = verify(url, folder, runs, hard_cases)
    assert done >= kills, "the workers stopped making progress"
    return {"kills": done, **report}


def finish(operator, url, folder):
    """With nobody killed and every question answered, each run must come to an end."""
    worker = Worker(url, folder, 0)
    for _ in range(LAST_ROUNDS):
        for run_id in operator.open_runs:
            worker.resume(run_id)
        operator.attend(meddle=False)


def verify(url, folder, runs, hard_cases=HARD_CASES):
    judges = [Judge(runs, folder, path.name) for path in sorted((folder / "ledgers").iterdir())]
    faults = [f"{judge.run_id}: {fault}" for judge in judges for fault in judge.faults()]
    assert not faults, "\n".join([f"{len(faults)} broken promises in {len(judges)} runs:", *faults[:40]])
    check_audit(url)
    cases = sum((judge.cases() for judge in judges), Counter())
    assert not hard_cases - cases.keys(), f"these never came up: {sorted(hard_cases - cases.keys())}"
    return {"runs": len(judges), **dict(sorted(cases.items()))}
