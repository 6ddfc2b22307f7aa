"""The operation driver: what an agent or a workflow does next.

A host sends inputs. Each committed input is one *step*, which publishes effects for the host to run, or
ends the operation. The host answers each effect with another input. Read in this order:

    actions.py      what a host can do
    state.py        what the driver remembers
    transaction.py  admission, staging, commit, poison, rebuild      FOCUS-1, STEP, POISON, REBUILD
    operation.py    one input to one step; the two roots             ROOT
    effects.py      publishing and ending                            PENDING, END
    resolution.py   what each result or failure leads to             RESOLVE, END-3
    budgets.py      calling the provider                             SPEND
    gate.py         which calls may run; syscalls                    GATE
    workflow.py     launching nodes                                  TASK, FOCUS-2
    context.py      results, compaction, signals                     CONTEXT
    scope.py        the bounds of an exploration

Assumptions. The store keeps what was appended. The host commits only a record that it has appended, and
aborts only one that it has not; it may otherwise crash, repeat itself, or answer late and wrongly. A reply
costs at least one token. Children append nodes without end unless `max_nodes` is set.

Free choices. The rules hold whichever ready node goes first (`Config.prefer`) and whichever turns
compaction picks (`Scope.pick`). A tool is named for the verdict that governance gives it, so pattern
matching is not modelled.

Left out. Text, digests and sizes; the checks on a configuration; compaction by estimated pressure; skills,
knowledge and the task's plan, which only change the prompt; the targets, deduplication and queue bound of
signals; patches to anything but governance; damaged records.
"""

from onceward.model.driver.actions import ACTIONS
from onceward.model.driver.scope import Scope, enabled
from onceward.model.driver.state import BOOK, Config
from onceward.model.driver.transaction import initial, step

__all__ = ["ACTIONS", "BOOK", "Config", "Scope", "enabled", "initial", "step"]
