"""The write that a step is putting together, laid over the snapshot that it started from."""

from msgspec.structs import replace

from onceward.kernel.authority.dimensions import Amounts, add
from onceward.kernel.authority.records import RULES, Change, Commit, Raised, Snapshot
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Request, ranked
from onceward.kernel.authority.state import CLEAN, Cause, Entry, Ledger, Node, Plan, Refusal


class Draft:
    """Lives for one step, and never changes the snapshot."""

    def __init__(self, snapshot: Snapshot):
        self.subject = subject = snapshot.subject
        self._looked_up = snapshot.entries
        self.entries: dict[str, Entry] = {}
        self.ledgers: dict[str, Ledger] = {}
        self.nodes: dict[str, Node] = {}
        self.plans: dict[str, Plan] = {}
        self.raised: Raised | None = None
        self.released: list[str] = []
        self.abandoned: tuple[str, ...] = ()
        self.claimed: str | None = None
        self.used = subject.used
        self.held = subject.held
        self.ended = subject.ended

    def node(self, name: str) -> Node:
        return self.nodes[name] if name in self.nodes else self.subject.nodes[name]

    def ledger(self, name: str) -> Ledger:
        return self.ledgers[name] if name in self.ledgers else self.subject.ledgers.get(name, CLEAN)

    def fence(self, node: str) -> int | None:
        """The node's live ticket."""
        if node == self.claimed:
            return self.subject.position
        ticket = self.subject.tickets.get(node)
        return ticket.fence if ticket and node not in self.released else None

    def entry(self, effect_id: str) -> Entry | None:
        return (
            self.entries.get(effect_id) or self.subject.open.get(effect_id) or self._looked_up.get(effect_id)
        )

    def open_entries(self, node: str) -> dict[str, Entry]:
        """Those that were open in the snapshot, and still are."""
        found = {}
        for effect_id in self.subject.open_on.get(node, ()):
            if (entry := self.entries.get(effect_id) or self.subject.open[effect_id]).is_open:
                found[effect_id] = entry
        return found

    def put(self, effect_id: str, entry: Entry) -> Entry:
        """Write an entry, keeping the totals of what is held in step with it."""
        earlier = self.entry(effect_id)
        before = earlier.hold if earlier else {}
        if entry.hold != before:
            difference, ledger = add(entry.hold, before, -1), self.ledger(entry.node)
            self.ledgers[entry.node] = replace(ledger, held=add(ledger.held, difference))
            self.held = add(self.held, difference)
        self.entries[effect_id] = entry
        return entry

    def charge(self, node: str, amounts: Amounts) -> None:
        """Every charge starts as carry-over, even one that this same write goes on to commit.

        CARRY-1, CARRY-2, BUDGET-2.
        """
        if amounts:
            ledger = self.ledger(node)
            self.ledgers[node] = replace(ledger, carry=add(ledger.carry, amounts))
            self.used = add(self.used, amounts)

    def fail(self, node: str, why: Refusal, cause: Cause | None = None) -> None:
        ledger = self.ledger(node)
        causes = ranked((*ledger.causes, cause))
        self.ledgers[node] = replace(ledger, failure=ledger.failure or why, causes=causes)

    def change(
        self,
        request: Request,
        fence: int | None,
        reports: tuple[Report, ...],
        commit: Commit | None = None,
    ) -> Change:
        subject, ledgers = self.subject, {}
        for name, ledger in self.ledgers.items():
            if ledger != subject.ledgers.get(name, CLEAN):
                ledgers[name] = ledger
        return Change(
            RULES,
            subject.digest,
            request=request if fence is None else None,
            fence=fence,
            reports=reports,
            abandoned=self.abandoned,
            entries=self.entries,
            ledgers=ledgers,
            released=tuple(self.released),
            claimed=self.claimed,
            used=None if self.used is subject.used else self.used,
            held=None if self.held is subject.held else self.held,
            ended=None if subject.ended else self.ended,
            plans=self.plans,
            nodes=self.nodes,
            raised=self.raised,
            commit=commit,
        )
