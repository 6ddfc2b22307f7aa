"""The authority runtime: whether work may run, and how it is recorded and charged.

A *subject* has nodes, budgets and a journal of effects. *Writers* change it, each in three moves: it is
issued a permit, it runs the operation (which commits at once, or claims the node and starts an effect),
and it records what the executor reported. Anything may happen between two moves.

Read in this order:

    state.py      what there is
    actions.py    what can happen
    machine.py    one operation, from permit to commit
    commits.py    CAS-1 to 4, TELEMETRY-1     one winner for each revision
    permits.py    PERMIT-1 to 5               a permit is used once
    journal.py    JOURNAL-1 to 4              completed is absorbing
    effects.py    EFFECT-1 to 3               what may run again
    carry.py      CARRY-1 and 2               each charge is charged once
    budgets.py    BUDGET-1 to 5               what may be spent
    lifecycle.py  LIFE-1 to 5                 phases and recovery
    canon.py      CANON-1 to 3                who may say what a change is
    inputs.py     INPUT-1                     what is not an operation at all

Assumed: a write to the store is atomic and durable; an executor reports truthfully or not at all; a lock
is released when its owner dies; whoever rules that an effect did not happen has seen its executor stop.

Every function is pure, which is why some can be cached.

Left out: digests and signatures (a permit is simply fresh, stale or spent), storage, and time.
"""

from onceward.model.authority.machine import enabled, initial, take
from onceward.model.authority.step import BOOK

__all__ = ["BOOK", "enabled", "initial", "take"]
