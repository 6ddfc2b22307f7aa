"""One of the competing processes of a crash campaign. It works until it is killed."""

import json
import os
import signal
import time
import traceback
from pathlib import Path
from random import Random

from onceward import Done, Effect, Kernel, Operation, Refused, StoreError
from onceward.stores.postgres import watch

SUBJECTS, NODES = ("left", "right"), "abc"
LIFETIME = 600  # Seconds. It ends even if its supervisor has gone.
# What a server that is being restarted may cause.
OUTAGES = ("store-unavailable", "write-unknown")


class Tally:
    """Lines in a file that onceward knows nothing of. One small append is all or nothing."""

    def __init__(self, path):
        self._path = Path(path)

    def add(self, **line):
        # Padded, so that no line crosses a page, where a kill could tear it.
        data = json.dumps(line).encode().ljust(511) + b"\n"
        assert len(data) == 512
        with self._path.open("ab", buffering=0) as file:
            file.write(data)

    def __len__(self):
        return self._path.stat().st_size // 512 if self._path.exists() else 0

    def lines(self):
        return [json.loads(line) for line in self._path.read_bytes().splitlines()] if len(self) else []

    def mentions(self, text):
        return len(self) > 0 and json.dumps(text).encode() in self._path.read_bytes()


class Worker:
    def __init__(self, url, folder, seed, disturbed):
        self._url, self._random, self._disturbed = url, Random(seed), disturbed
        self._effects, self._receipts = Tally(folder / "effects"), Tally(folder / "receipts")

    def _execute(self, effect):
        tokens = self._random.randrange(1, 10**6)
        time.sleep(self._random.random() / 500)
        self._effects.add(effect=effect.id, tokens=tokens)
        time.sleep(self._random.random() / 500)
        return Done(tokens, usage={"commands": 1, "tokens": tokens})

    def work(self):
        kernel = None
        while True:
            try:
                kernel = kernel or Kernel.open(
                    self._url, executor=self._execute, create=False, lock_timeout=60
                )
                self._attempt(kernel, self._random.choice(SUBJECTS))
            except Refused as refused:
                if refused.code not in ("effect-in-flight", "reconciliation-required", "invalid-transition"):
                    raise
            except StoreError as error:
                if not (self._disturbed and error.code in OUTAGES):
                    raise
                time.sleep(0.05)
            time.sleep(self._random.random() / 100)

    def _attempt(self, kernel, subject):
        for offer in kernel.status(subject).offers:
            if offer.operation == "decide":
                return self._decide(kernel, subject, offer)
        # Everyone wants the same few new effects, and now and then one from long ago.
        pick, node, now = self._random.randrange, self._random.choice(NODES), len(self._receipts) // 4
        first = now + pick(3) if pick(8) else pick(now + 1)
        effects = [Effect(f"{subject}-{node}-{first + more}", "pay") for more in range(1 + pick(3))]
        operation = Operation("perform", node=node, effects=effects, together=pick(4) == 0)
        return self._run(kernel, operation, kernel.issue_permit(subject, operation))

    def _decide(self, kernel, subject, offer):
        """The permits come before the look outside, so a ruling on an attempt since replaced is stale."""
        rulings = [
            Operation("decide", node=offer.node, effect_id=offer.effect_id, happened=it)
            for it in (False, True)
        ]
        permits = [kernel.issue_permit(subject, ruling) for ruling in rulings]
        # An owner whose connection was cut may be about to act, so then nobody can say that it did not.
        happened = self._disturbed or self._effects.mentions(offer.effect_id)
        self._run(kernel, rulings[happened], permits[happened])

    def _run(self, kernel, operation, permit):
        result = kernel.run(operation, permit)
        if result.operation_receipt:
            self._receipts.add(
                subject=permit.subject_id,
                permit=permit.permit_id,
                revision=result.revision,
                values=result.values,
            )


def main(url, folder, seed, disturbed):
    signal.alarm(LIFETIME)
    watch.GRACE_AFTER_OUTAGE_SECONDS = watch.GRACE_SECONDS  # So that live workers are taken for dead, too.
    try:
        Worker(url, folder, seed, disturbed).work()
    except BaseException:
        (folder / f"error-{os.getpid()}").write_text(traceback.format_exc())
        raise
