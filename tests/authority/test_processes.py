"""Eight real processes race on one SQLite subject, and some are killed at each checkpoint."""

import json
import subprocess
import sys
from collections import Counter

from onceward import Kernel, Operation

CHECKPOINTS = ["before-journal", "after-journal", "after-effect", "before-state-commit", "after-state-commit"]
NODES, EFFECTS_PER_NODE = ["n0", "n1", "n2", "n3"], 15

WORKER = """
import json, os, random, signal, sys, time
from onceward import Done, Effect, Kernel, Operation, Refused

url, ledger, die_at, seed, nodes, count = json.loads(sys.argv[1])
random.seed(seed)
lives = 1 + seed % 2

def executor(effect):
    tokens = random.randrange(1, 100)
    with open(ledger, "a") as file:
        file.write(json.dumps([effect.id, tokens]) + "\\n")
    time.sleep(0.002)
    return Done(tokens, usage={"tokens": tokens})

def checkpoint(name):
    global lives
    lives -= name == die_at
    if not lives:
        os.kill(os.getpid(), signal.SIGKILL)

def attempt(operation):
    try:
        return kernel.run(operation, kernel.issue_permit("s", operation)).code
    except Refused as refused:
        return refused.code

def reconcile(node):
    for offer in kernel.status("s").offers:
        if (offer.operation, offer.node) == ("decide", node):
            about = {"node": node, "effect_id": offer.effect_id}
            decide = {it: Operation("decide", **about, happened=it) for it in (True, False)}
            try:  # The permits come first, so that a ruling on an old look at the ledger is stale.
                permits = {it: kernel.issue_permit("s", operation) for it, operation in decide.items()}
            except Refused:
                return
            happened = json.dumps(offer.effect_id) in open(ledger).read()
            kernel.run(decide[happened], permits[happened])

with Kernel.open(url, executor=executor, on_checkpoint=checkpoint, lock_timeout=120) as kernel:
    print("ready", flush=True)
    sys.stdin.read()
    todo = [(node, f"{node}-{number}") for node in nodes for number in range(count)]
    random.shuffle(todo)
    for node, effect_id in todo:
        while code := attempt(Operation("perform", node=node, effects=[Effect(effect_id, "work")])):
            if code == "reconciliation-required":
                reconcile(node)
            else:
                assert code in ("stale-revision", "cas-conflict", "effect-in-flight"), code
                time.sleep(0.002)
"""


def race(url, ledger, fates, first_seed):
    workers = [
        subprocess.Popen(
            [
                sys.executable,
                "-c",
                WORKER,
                json.dumps([url, str(ledger), fate, seed, NODES, EFFECTS_PER_NODE]),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for seed, fate in enumerate(fates, first_seed)
    ]
    for worker in workers:
        assert worker.stdout.readline() == b"ready\n"
        worker.stdout.close()
    for worker in workers:
        worker.stdin.close()
    return [worker.wait(timeout=300) for worker in workers]


def test_no_effect_runs_twice_and_usage_is_what_was_reported(tmp_path):
    url, ledger = f"sqlite:///{tmp_path}/store.db", tmp_path / "effects.jsonl"
    ledger.touch()
    with Kernel.open(url) as kernel:
        kernel.create("s", nodes={node: {} for node in NODES}, limits={"effect_attempts": None})
        for node in NODES:
            kernel.run(start := Operation("start", node=node), kernel.issue_permit("s", start))

        # With only doomed workers there is work left for each of them, so every kill takes place.
        assert race(url, ledger, [*CHECKPOINTS, *CHECKPOINTS[:3]], 0) == [-9] * 8
        ends = race(url, ledger, [*CHECKPOINTS, None, None, None], 8)
        assert ends[5:] == [0, 0, 0]
        assert set(ends) <= {0, -9}

        status, ran = kernel.status("s"), [json.loads(line) for line in ledger.read_text().splitlines()]
    assert Counter(effect_id for effect_id, _ in ran) == Counter(list(status.effects))
    assert len(ran) == len(NODES) * EFFECTS_PER_NODE
    assert {effect.status for effect in status.effects.values()} == {"completed"}
    # A process that dies holding a report never delivers it. `decide` settled those, with no value.
    reported = {effect_id: tokens for effect_id, tokens in ran if status.effects[effect_id].value is not None}
    assert 0 < len(ran) - len(reported) <= 5
    assert all(status.effects[effect_id].value == tokens for effect_id, tokens in reported.items())
    assert status.used["tokens"] == sum(reported.values())
    for node in NODES:
        assert status.nodes[node].used["tokens"] == sum(
            n for it, n in reported.items() if it.startswith(node)
        )
