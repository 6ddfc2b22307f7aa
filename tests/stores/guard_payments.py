"""What Guard's campaigns share: a payment, kills that land inside it, and the books outside the store."""

import asyncio
import os
import time
from collections import Counter
from random import Random

from onceward import Guard, InDoubt
from stores.campaign_crew import Tally
from stores.support import wait_until

IDLE = "between calls"
CALLING, UNPAID, PAID, RECORDING = INSIDE = (
    "claiming or waiting",
    "before paying",
    "after paying",
    "recording",
)
STAGES = (IDLE, *INSIDE)
AIMING = 0.3  # Seconds to wait for a worker at one stage, before any stage will do.


class Payer:
    """A worker's side. It keeps its stage in a file of one byte, which outlives it."""

    def __init__(self, url, folder, seed):
        self._random, self._books = Random(seed), Books(url, folder)
        self._stage = os.open(folder / f"stage-{os.getpid()}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        once = Guard(url, lock_timeout=120).once(name="pay", key=lambda order: order)
        if self._random.random() < 0.5:
            self._guarded = once(self._pay)
        else:
            guarded, runner = once(self._pay_on_a_loop), asyncio.Runner()
            self._guarded = lambda order: runner.run(guarded(order))

    def call(self, order):
        self._reach(CALLING)
        try:
            receipt = self._guarded(order)
        except InDoubt:
            receipt = None
        self._reach(IDLE)
        self._books.answers.add(order=order, receipt=receipt)

    def _pay(self, order: int) -> str:
        receipt = f"{self._random.getrandbits(64):x}"
        self._reach(UNPAID)
        time.sleep(self._random.random() / 50)
        self._books.payments.add(order=order, receipt=receipt)
        self._reach(PAID)
        time.sleep(self._random.random() / 50)
        self._reach(RECORDING)
        return receipt

    async def _pay_on_a_loop(self, order: int) -> str:
        return await asyncio.to_thread(self._pay, order)

    def _reach(self, stage):
        os.pwrite(self._stage, bytes([STAGES.index(stage)]), 0)


class Killer:
    def __init__(self, crew, folder, random):
        self._crew, self._folder, self._random = crew, folder, random
        self.landed = Counter()  # By the stage that the dead worker had reached.

    @property
    def inside_calls(self):
        return self.landed.total() - self.landed[IDLE]

    def kill_one(self):
        """One that is at a random stage of a call. Says whether the kill did land inside one."""
        aim, deadline = self._random.choice(INSIDE), time.monotonic() + AIMING
        while not (found := self._at(aim)) and time.monotonic() < deadline:
            time.sleep(0.0005)
        if not (found := found or self._at(*INSIDE)):
            return False
        self._crew.replace_one(pid := self._random.choice(found))
        self.landed[stage := self._stage_of(pid)] += 1
        self._path(pid).unlink()
        return stage != IDLE

    def _at(self, *stages):
        return [pid for pid in self._crew.pids if self._stage_of(pid) in stages]

    def _stage_of(self, pid):
        try:
            return STAGES[self._path(pid).read_bytes()[0]]
        except (FileNotFoundError, IndexError):
            return IDLE

    def _path(self, pid):
        return self._folder / f"stage-{pid}"


class Books:
    """`payments` is the bank's, and `answers` has what each caller got: a receipt, or None for a doubt."""

    def __init__(self, url, folder):
        self.payments, self.answers, self._url = Tally(folder / "payments"), Tally(folder / "answers"), url

    def receipts(self):
        payments = self.payments.lines()
        twice = [order for order, count in Counter(it["order"] for it in payments).items() if count > 1]
        assert not twice, f"these keys ran twice: {twice}"
        return {it["order"]: it["receipt"] for it in payments}

    def resolve_doubts(self):
        """As an operator would, who asks the bank. Returns how many went each way."""
        with Guard(self._url) as guard:
            doubts, receipts = guard.calls("unknown"), self.receipts()
            for call in doubts:
                receipt = receipts.get(call.arguments["order"])
                guard.resolve(call.id, happened=receipt is not None, result=receipt, by="the campaign")
        return Counter("paid" if it.arguments["order"] in receipts else "unpaid" for it in doubts)

    def verify(self, keys):
        """No key ran twice, and each is done or in doubt. Returns how many are in each state."""
        with Guard(self._url) as guard:
            wait_until(lambda: not guard.calls("running"), "the owners' deaths")
            calls = {it.arguments["order"]: it for it in guard.calls()}
        answers, receipts = self.answers.lines(), self.receipts()
        assert calls.keys() == set(range(keys)) >= receipts.keys(), "the store and the bank have other keys"
        for order, call in calls.items():
            assert call.state in ("completed", "unknown"), f"neither done nor in doubt: {call}"
            if call.state == "completed":
                assert call.result == receipts.get(order, "none"), f"the bank has another receipt: {call}"
        for answer in answers:
            assert answer["receipt"] in (None, calls[answer["order"]].result), f"not what is stored: {answer}"
        return Counter("done" if it.state == "completed" else "in doubt" for it in calls.values())
