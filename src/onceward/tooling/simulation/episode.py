"""All that decides one run of the simulation. Whatever is left out of an episode, the rest still runs."""

import json
from typing import Literal, get_args

from attrs import Attribute, Factory, frozen

Store = Literal["sqlite", "file", "memory"]
# Where a thread can be stopped: around a store's calls, in its files, and in the user's own functions.
# The last three are when a thread has ended, when a person is asked, and when they have answered.
Point = Literal[
    "writing", "written", "read", "disk", "sync", "torn", "model", "calling", "acted", "erasing", "ended",
    "asked", "answered",
]  # fmt: skip
OfTheThread = Literal["interrupt", "store-busy", "write-unknown", "disk-error", "disk-full", "tear"]
OfTheProcess = Literal["lose-locks", "read-files", "disconnect", "end-loop"]
OfTheMachine = Literal["kill", "power-cut", "stall", "next-day", "clean-owners", "fork", "reopen"]
OfTheUsers = Literal["peer", "look", "cancel", "signal", "urgent", "deploy"]
Kind = Literal[OfTheThread, OfTheProcess, OfTheMachine, OfTheUsers]
Harm = Literal[
    "lose-head", "lose-heads", "lose-index", "garble-index", "lose-tip", "garble-checkpoint", "lose-wal",
    "lose-database", "empty-database", "lose-record", "lose-the-end", "garble-record", "lose-all-in-use",
    "lose-wal-in-use", "foreign-wal", "empty-wal", "garble-head", "garble-tip", "empty-log", "roll-back",
]  # fmt: skip
IN_THE_CHILD = (*get_args(OfTheThread), *get_args(OfTheProcess))


def is_json(script: object, field: "Attribute[str]", text: str) -> None:
    try:
        json.loads(text or "null")
    except ValueError:
        raise ValueError(f"has a `{field.name}` that is not JSON") from None


@frozen
class Fault:
    """It befalls whichever thread is the `nth` to come to `at`, which then stands still for `ms`.

    With 0 it follows the fault before it: at once if that is at the same point, or else at the next.
    """

    do: Kind
    at: Point
    nth: int
    ms: int = 0
    of: str = ""  # Only those count whose process last called this tool, or an effect of this class.


@frozen
class Episode:
    """A workload's own script is a subclass."""

    seed: int = 0  # Of the scheduler, and of what users choose as they go.
    store: Store = "sqlite"
    sizes: dict[str, int] = Factory(dict)
    faults: tuple[Fault, ...] = ()
    has_strangers: bool = False  # About half of its processes are forked from another interpreter.
    is_preempted: bool = False  # Threads can lose their turn at any line of the stores and the runner.
    ends_in_a_power_cut: bool = False
    harms: tuple[Harm, ...] = ()  # In the end, each is done to a copy of the store's files.
