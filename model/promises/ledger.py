"""What the outside world saw of one episode. Tools, models and operators write it; the product never does.

A moment is the number of events so far.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal

from attrs import Factory, define

NEVER = 2**62
SECRET = "hunter2"  # In the text of each exception that is not meant to be read, and in a default.


@define(eq=False)
class Job:
    """One call of the public API."""

    run: "Run | None"
    began: int
    ended: int = NEVER
    result: Any = None


@define(eq=False)
class Attempt:
    """One entry into a tool, an executor or a model."""

    job: Job
    entered: int
    key: str
    given: Any  # The arguments, the payload or the messages.
    cost: Mapping[str, float] = Factory(dict)  # What the world bills for it.
    unreported: Mapping[str, float] = Factory(
        dict
    )  # It is billed too, but the call raised before it said so.
    acted: bool = False
    left: int = NEVER
    how: Literal["", "returned", "refused", "raised", "cut"] = ""  # "refused" says that nothing happened.
    cut_off: int = NEVER  # When its process died, or lost its locks.
    may_be_lost: bool = False  # Its worker was stopped before it was sure to have stored what came of it.
    in_the_callers_thread: bool = False
    needs_approval: bool = False
    default: str = ""  # The one that a deploy changes, or adds.
    offered: Sequence[str] = ()  # The tools that a model was offered.
    mishap: str = ""  # What a model did in place of its reply.
    clock: float = 0  # Seconds, as it was entered.

    @property
    def is_recorded(self) -> bool:
        return self.how in ("returned", "refused") and not self.may_be_lost

    @property
    def is_stray(self) -> bool:
        """Its worker had lost its locks, so a peer may have gone on without it."""
        return self.cut_off <= self.entered

    def runs_at(self, moment: int) -> bool:
        return self.entered <= moment < min(self.left, self.cut_off)


@define(eq=False)
class Verdict:
    """A person's approval or denial, or a ruling by a person or a probe. It may or may not have landed."""

    given: int
    is_yes: bool
    accepted: int = NEVER
    seen: Any = None  # The arguments that a person was shown, or the result that a ruling gives.
    is_of_a_repeat: bool = False


@define(eq=False)
class Call:
    """A call that a model asked for, or an effect that a caller did."""

    name: str  # For reports.
    run: "Run"
    asked: int
    tool: str
    effect_class: str
    arguments: Any
    result: Any  # What it returns if it succeeds. No other call has the same, unless it `is_stale`.
    turn: "Turn | None" = None
    id: str = ""
    mark: str = ""  # A part of its result that reads the same in any encoding.
    is_valid: bool = True
    is_repeatable: bool = False
    is_stale: bool = False
    has_a_timeout: bool = False
    reserve: int = 0  # Tokens.
    attempts: list[Attempt] = Factory(list)
    compensations: list[Attempt] = Factory(list)
    answers: list[Verdict] = Factory(list)
    rulings: list[Verdict] = Factory(list)
    probed: list[Attempt] = Factory(list)
    seen_finished: int = NEVER  # When the product first told anyone that it had completed.

    @property
    def has_acted(self) -> bool:
        return any(it.acted for it in self.attempts)

    @property
    def may_be_resent(self) -> bool:
        return self.effect_class in ("pure", "idempotent-keyed")

    @property
    def is_denied(self) -> bool:
        return any(not it.is_yes for it in self.answers)


@define(eq=False)
class Turn:
    """One reply of a model, however often it was asked for."""

    conversation: "Conversation"
    number: int
    kind: str  # "calls", "answer", "cut", "fatal", "delegate", "read", "remember", "recall" or "closing".
    text: str
    askings: list[Attempt] = Factory(list)
    calls: list[Call] = Factory(list)
    children: list["Conversation"] = Factory(list)
    is_metered: bool = True
    must_show: list[str] = Factory(list)  # What a read or a recall has to bring back.
    must_hide: list[str] = Factory(list)

    @property
    def before(self) -> "Turn | None":
        return self.conversation.turns[self.number - 1] if self.number else None

    @property
    def after(self) -> "Turn | None":
        return next(iter(self.conversation.turns[self.number + 1 :]), None)

    @property
    def replied(self) -> int:
        return min((it.left for it in self.askings if it.how == "returned" and not it.mishap), default=NEVER)


@define(eq=False)
class Conversation:
    """Of the root agent, a sub-agent or a workflow's node."""

    name: str
    run: "Run"
    goal: str
    parent: Turn | None = None
    after: list["Conversation"] = Factory(list)
    turns: list[Turn] = Factory(list)

    @property
    def attempts(self) -> list[Attempt]:
        """Of its model and of its tools."""
        return [
            it
            for turn in self.turns
            for each in (turn.askings, *(call.attempts for call in turn.calls))
            for it in each
        ]

    @property
    def descendants(self) -> list["Conversation"]:
        return [it for turn in self.turns for child in turn.children for it in (child, *child.descendants)]


@define(eq=False)
class Look:
    """Where the product said that a run or a subject stood."""

    job: Job
    state: str
    calls: list[tuple[Call, str]]
    used: Mapping[str, float]
    code: str | None = None
    text: str | None = None
    outputs: Mapping[str, str] = Factory(dict)
    unmetered: int = 0
    is_a_workers: bool = False
    alike: list[Call] = Factory(list)  # One of these was listed, under an id that they share.


@define(eq=False)
class Order:
    """A cancel, or a signal."""

    kind: Literal["cancel", "signal", "urgent"]
    given: int
    text: str = ""
    accepted: int = NEVER


@define(eq=False)
class Run:
    """An agent's run, a workflow's, or a `Kernel`'s subject."""

    id: str
    limits: Mapping[str, float] = Factory(dict)
    settings: Mapping[str, Any] = Factory(dict)  # The arguments of `Agent`.
    root: Conversation | None = None  # A workflow has none.
    nodes: list[Conversation] = Factory(list)
    calls: list[Call] = Factory(list)
    looks: list[Look] = Factory(list)
    orders: list[Order] = Factory(list)
    # When, by which milestone, what, and if it passed.
    judged: list[tuple[int, str, str, bool]] = Factory(list)
    raised: Verdict | None = None  # It has `seen` the new limits.
    last_look: Look | None = None  # After all else has ended.

    @property
    def conversations(self) -> list[Conversation]:
        tops = [self.root] if self.root else self.nodes
        return [it for top in tops for it in (top, *top.descendants)]

    @property
    def turns(self) -> list[Turn]:
        return [turn for it in self.conversations for turn in it.turns]

    @property
    def attempts(self) -> list[Attempt]:
        """All that is billed."""
        of_calls = [it for call in self.calls for it in (*call.attempts, *call.compensations)]
        return of_calls + [it for turn in self.turns for it in turn.askings]

    def ordered(self, *kinds: str) -> list[Order]:
        return [it for it in self.orders if it.kind in kinds]


@define(eq=False)
class Said:
    """A message on a thread, with the run that answers it. No two have the same text or answer."""

    run: Run
    thread: str
    text: str
    answer: str
    sent: int = NEVER
    taken: int = NEVER  # When its sender was first given an outcome.
    askings: list[Attempt] = Factory(list)
    erasing: int = NEVER  # When that was first asked for.
    erased: int = NEVER
    was_queued: bool = False
    used: float | None = None  # Tokens, once it has completed.
    copies: list[str] = Factory(list)  # The logs that held any of its text in the end, beside its own.


@define(eq=False)
class Command:
    """One that a person typed, or a use of a permit."""

    job: Job
    what: str
    meant: object  # The one thing that it may be taken for. None if it has to be refused.
    took: object  # None if it was refused.


@define(eq=False)
class Use:
    """A run under a permit, which returned."""

    job: Job
    permit: str
    revision: str  # That the permit was issued for.
    receipt: object  # None unless the permit is spent.
    values: list[tuple[Call, Any]]


@define(eq=False)
class GuardedReply:
    """What the caller of a guarded function was told, and after how long."""

    job: Job
    call: Call
    told: str  # "value", the code of a refusal, "refused" for a `ToolError`, or "raised".
    seconds: float


@define(eq=False)
class Budget:
    """One dimension of one that guarded calls share, as the product gave it in the end."""

    calls: list[Call]
    dimension: str
    limit: int
    used: float | None  # None if only a later program limits it, since then it is not shown.
    held: float


@define(eq=False)
class Service:
    """A run of one call, which is left to servers."""

    call: Call
    agent: str  # That started it.
    askings: list[Attempt] = Factory(list)  # What each was `given` is the text of its reply.
    done_as: list[tuple[int, str, str]] = Factory(list)  # When, by which agent, and with which run's deps.


@define(eq=False)
class Shift:
    """One call of `serve`."""

    job: Job
    told: int  # To stop.


@define(eq=False)
class Stream:
    """One that was read to its end."""

    job: Job
    service: Service
    events: list[tuple[str, str]]  # The kind of each, and its text or its result.


@define(eq=False)
class Customer:
    """One whose run, or guarded call, is to be erased."""

    name: str
    run: Run
    has_a_note: bool  # In long-term memory.
    is_pruned: bool  # Or else deleted.
    finished: int = NEVER  # The earliest that their work can have.
    ordered: int = NEVER  # When their erasure was first asked for,
    gone: int = NEVER  # when anyone first learnt of it,
    erased: int = NEVER  # and when it was acknowledged.
    refusals: list[str] = Factory(list)  # The codes that `delete` gave.
    told: list[tuple[Job, str]] = Factory(list)  # What each use of their id came to.
    traces: list[tuple[int, str]] = Factory(list)  # When their address was seen, and in which file.


@define(eq=False)
class Search:
    """Of the index, under every state, for one run or guarded call that did not move meanwhile."""

    job: Job
    name: str
    truth: str
    found_under: list[str]


@define(eq=False)
class Access:
    """One call of a backend, or one input to the driver."""

    job: Job
    method: str
    log: str
    arguments: Sequence[Any]
    has_answered: bool  # Otherwise it raised, or its process died.
    answer: Any  # Or the code of its error.


@define(eq=False)
class Dialogue:
    """A run whose model reasons, is shown images and bills dollars."""

    prompt: str
    limit: Decimal | None
    attached: dict[str, list[str]]  # By a message's text: the reasoning or the images that it came with.
    askings: list[Attempt] = Factory(list)  # Each was given such texts, with what each had.
    unpriced: list[str] = Factory(list)  # The texts of replies.
    used: Decimal | None = None  # After all else has ended.
    code: str | None = None


@define(eq=False)
class Owner:
    may_be_dead: int = NEVER
    is_dead: int = NEVER
    asked_after: list[Job] = Factory(list)


@define(eq=False)
class Damage:
    """Done to a copy of the store's files."""

    when: int
    what: str
    is_harmless: bool
    before: object  # All that could be read.
    after: object  # None if the store refused.


@define(eq=False)
class Payment:
    """One that a run's model, or the caller of a guarded function, asks for under a key."""

    run: Run
    asked: tuple[str, int]  # The order, which is the key, and the amount.
    needs_approval: bool | None  # What its predicate returns. None if that raises, or gives no bool.
    has_a_sibling: bool
    wrong_answers: int  # That its model gives, before one of the output type.
    may_be_let_through: bool = False  # A deploy loosened the predicate, and it was never seen to wait.
    answers: list[Verdict] = Factory(list)  # Each has `seen` the arguments that it lets run, if any.
    defaults_shown: list[str] = Factory(list)  # To its approvers.
    attempts: list[Attempt] = Factory(list)
    sibling_ran: list[int] = Factory(list)
    told: list[tuple[int, str, bool]] = Factory(list)  # When, what, and whether as an error.
    doubted: list[tuple[Job, Call]] = Factory(list)  # Each time that it waited for a ruling.
    signed: list[tuple[str, str, bool]] = Factory(list)  # What was said, by whom, and if it surely landed.
    logged: list[tuple[str, str]] | None = None
    streamed: list[tuple[int, str, str]] = Factory(list)  # When, what a client was left with, and the answer.
    endings: list[tuple[int, str, str | None]] = Factory(list)  # When, in which state, and with what output.


Sighting = tuple[int, str]  # When, and what.


@define
class Ledger:
    runs: list[Run] = Factory(list)
    said: list[Said] = Factory(list)
    threads: dict[str, list[tuple[str, str | None]]] = Factory(dict)  # Messages and answers, as read back.
    jobs: list[Job] = Factory(list)
    commands: list[Command] = Factory(list)
    uses: list[Use] = Factory(list)
    payments: list[Payment] = Factory(list)
    guarded: list[GuardedReply] = Factory(list)
    budgets: list[Budget] = Factory(list)
    dialogues: list[Dialogue] = Factory(list)
    services: list[Service] = Factory(list)
    shifts: list[Shift] = Factory(list)
    streams: list[Stream] = Factory(list)
    customers: list[Customer] = Factory(list)
    searches: list[Search] = Factory(list)
    accesses: list[Access] = Factory(list)
    owners: list[Owner] = Factory(list)
    logs: Mapping[str, Sequence[bytes]] = Factory(dict)  # As a new process read them in the end.
    damages: list[Damage] = Factory(list)
    audited: int = 0  # Records.
    disturbances: list[Sighting] = Factory(list)
    errors: list[Sighting] = Factory(list)  # Exceptions for which the manual gives no reason.
    stuck: list[Sighting] = Factory(list)
    leaks: list[Sighting] = Factory(list)
    unsynced: list[Sighting] = Factory(list)
    disagreements: list[Sighting] = Factory(list)  # That `audit` found.

    @property
    def calls(self) -> list[Call]:
        return [call for run in self.runs for call in run.calls]

    @property
    def turns(self) -> list[Turn]:
        return [turn for run in self.runs for turn in run.turns]

    def was_disturbed(self, since: int = 0, until: int = NEVER) -> bool:
        return any(since <= when <= until for when, _ in self.disturbances)

    def suffered(self, *kinds: str) -> bool:
        return any(kind in kinds for _, kind in self.disturbances)
