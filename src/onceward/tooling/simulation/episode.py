"""All that decides one run of the simulation. Whatever is left out of an episode, the rest still runs."""

from typing import Literal, get_args

from attrs import Factory, frozen

Store = Literal["sqlite", "file", "memory"]
# Where a thread can be stopped: around a store's calls, in its files, and in the user's own functions.
Point = Literal["writing", "written", "read", "disk", "torn", "model", "calling", "acted", "waiting"]
OfTheThread = Literal["interrupt", "store-busy", "write-unknown", "disk-error", "disk-full", "tear"]
OfTheProcess = Literal["lose-locks", "read-files", "disconnect", "end-loop"]
OfTheMachine = Literal["kill", "power-cut", "stall", "next-day", "clean-owners", "fork", "reopen"]
OfTheUsers = Literal["peer", "look", "cancel", "signal", "urgent", "deploy"]
Kind = Literal[OfTheThread, OfTheProcess, OfTheMachine, OfTheUsers]
Harm = Literal[
    "", "lose-head", "lose-heads", "lose-index", "garble-index", "lose-tip", "garble-checkpoint", "lose-wal",
    "lose-database", "empty-database", "lose-record", "garble-record",
]  # fmt: skip
IN_THE_CHILD = (*get_args(OfTheThread), *get_args(OfTheProcess))


@frozen
class Fault:
    """It befalls whichever thread is the `nth` to come to `at`, which then stands still for `ms`."""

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
    ends_in_a_power_cut: bool = False
    harm: Harm = ""  # Done to the store's files in the end.
