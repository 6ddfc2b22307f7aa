"""What the processes of `test_workers` do."""

import os
import signal
import sys

from onceward import Kernel, Refused
from stores.campaign_crew import Tally
from stores.support import PATIENCE, echo, perform


def act_and_suspend(url, folder):
    def execute(effect):
        Tally(folder / "effects").add(effect=effect.id)
        os.kill(os.getpid(), signal.SIGSTOP)
        return echo(effect)

    with Kernel.open(url, executor=execute) as kernel:
        sys.exit(perform(kernel, "x").outcome != "advanced")


def retry(url, folder, node, start, effects):
    def execute(effect):
        Tally(folder / "effects").add(effect=effect.id)
        return echo(effect)

    signal.alarm(PATIENCE)
    with Kernel.open(url, executor=execute, lock_timeout=PATIENCE) as kernel:
        start.wait(PATIENCE)
        for number in range(effects):
            try:
                while (code := perform(kernel, f"{node}{number}", node=node).code) is not None:
                    assert code in ("stale-revision", "cas-conflict", "subject-ended")
            except Refused as refused:
                assert refused.code == "subject-ended"
                return
