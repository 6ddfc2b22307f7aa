"""One of the competing processes of a crash campaign. It works until it is killed."""

import time
from random import Random

from onceward import Done, Effect, Kernel, Operation, Refused, StoreError
from onceward.stores.postgres import watch
from stores.campaign_crew import Tally

SUBJECTS, NODES = ("left", "right"), "abc"
# What a server that is being restarted may cause.
OUTAGES = ("store-unavailable", "write-unknown")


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


def work(url, folder, seed, disturbed):
    watch.GRACE_AFTER_OUTAGE_SECONDS = watch.GRACE_SECONDS  # So that live workers are taken for dead, too.
    Worker(url, folder, seed, disturbed).work()
