"""How long a caller waits while its run is queued behind another of its thread."""

import time
from collections.abc import Awaitable, Callable

from onceward.agent.outcomes import Outcome
from onceward.agent.waiting import Waiter

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.25  # Seconds.


async def wait_for_its_turn(
    outcome: Outcome, work: Callable[[], Awaitable[Outcome]], waiter: Waiter, patience: float
) -> Outcome:
    """While a live worker has the run ahead, and for `patience` while none has. Never for a person."""
    pause, give_up_at, ahead = _FIRST_PAUSE, 0.0, None
    while patience and outcome.code in ("behind-running", "behind-ready"):
        if outcome.code == "behind-running" or outcome.behind != ahead:
            give_up_at, ahead = time.monotonic() + patience, outcome.behind
        elif time.monotonic() >= give_up_at:
            break
        await waiter.sleep(pause)
        pause, outcome = min(2 * pause, _LONGEST_PAUSE), await work()
    return outcome
