"""What the models of an episode's agents will say, and what their tools will do."""

from random import Random
from typing import Literal, get_args

from attrs import Factory, evolve, frozen

from onceward.tooling.simulation.episode import Episode, Kind, Point, draw_setting
from onceward.tooling.simulation.inside.work import Conduct
from onceward.tooling.simulation.values import Values

ToolName = Literal[
    "pay", "refund", "wire", "transfer", "restock", "send_message", "ship", "retry", "soft", "take", "hold",
    "book", "charge", "look", "watch", "added",
]  # fmt: skip
Valid = Literal["plainly", "as-text", "as-a-float", "in-full"]
Invalid = Literal["broken", "missing", "unknown", "unknown-inside", "as-a-boolean", "as-a-string", "misnamed"]
Mishap = Literal["error", "billed-error", "unbilled-error", "crash", "overflow", "empty"]
TurnKind = Literal["calls", "answer", "cut", "fatal", "delegate", "read", "remember", "recall"]
ROOMY, TIGHT = 128_000, 2_500  # Windows.


@frozen
class CallScript:
    tool: ToolName
    order: str = ""
    padding: int = 0  # Characters before `order`.
    cents: int = 1
    has_options: bool = False
    id: int = 0
    written: Literal[Valid, Invalid] = "plainly"
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    result_size: int = 0
    is_stale: bool = False  # Its result is always the same.
    is_denied: bool = False


@frozen
class TurnScript:
    kind: TurnKind = "calls"
    calls: tuple[CallScript, ...] = ()
    mishaps: tuple[Mishap, ...] = ()  # Before the reply.
    text: str = ""
    is_metered: bool = True
    number: int = 0  # The offset of a read, or which note is remembered.


@frozen
class NodeScript:
    name: str
    after: tuple[str, ...] = ()
    turns: tuple[TurnScript, ...] = ()


@frozen
class RunScript:
    id: str
    memory: str = ""


@frozen
class AgentScript(Episode):
    """Each run follows the same script. After its last turn, a model answers."""

    runs: tuple[RunScript, ...] = ()
    turns: tuple[TurnScript, ...] = ()
    nodes: tuple[NodeScript, ...] = ()  # Of the workflow, or of each that the root starts.
    innermost: tuple[TurnScript, ...] = ()  # Of the agent that a node starts.
    is_a_workflow: bool = False
    workers: int = 1
    is_awaited: bool = False
    has_an_async_model: bool = False
    operator_is_apart: bool = False  # In a process of its own.
    parallel_calls: int = 8
    concurrency: int = 8
    max_turns: int = 25
    max_context_tokens: int = ROOMY
    reserve_tokens: int = 0
    limits: dict[str, int] = Factory(dict)  # Time is in milliseconds.
    milestones: tuple[int, ...] = ()  # How many answers each turns down.


_FAULTS: dict[Kind, int] = {
    "kill": 14, "power-cut": 4, "stall": 3, "peer": 4, "look": 2, "store-busy": 4, "write-unknown": 4,
    "disk-error": 1, "disk-full": 1, "tear": 1, "lose-locks": 3, "read-files": 1, "clean-owners": 1,
    "next-day": 1, "fork": 2, "reopen": 1, "cancel": 3, "signal": 3, "deploy": 3,
}  # fmt: skip
_ENDINGS: dict[tuple[TurnKind, ...], int] = {(): 12, ("cut",): 2, ("cut", "cut"): 1, ("fatal",): 1}
_GATED: tuple[ToolName, ...] = ("refund", "wire", "transfer", "restock", "added")
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("refuse",), ("raise",), ("act-and-raise",), ("act-and-raise",), ("exit",), ("trespass",)),
    *(("raise", "raise"), ("raise", "act-and-raise"), ("act-and-raise", "refuse"), ("raise",) * 5),
)


class _Author:
    def __init__(self, random: Random, values: Values):
        self.random, self.values = random, values
        # A few tools and orders, so that calls meet their twins and their near misses.
        self.tools = random.sample(get_args(ToolName), random.randint(2, 5))
        self.tools += [random.choice(_GATED)] * self.chance(0.4) + ["charge"] * self.chance(0.2)
        self.padding, stem = values.padding(), values.text()
        self.orders = [
            stem + it for it in random.choice((("1", "2", "3"), ("a", "A", "a "), ("\xe9", "e\u0301")))
        ]
        self.amounts = random.choice(((900,), (900,), (0, 1), (2**53, 2**53 + 1)))
        self.trouble, self.has_long_results = random.choice((0, 0.2, 0.5)), self.chance(0.3)
        self.has_memory = self.chance(0.2)

    def chance(self, of: float) -> bool:
        return self.random.random() < of

    def call(self, place: int) -> CallScript:
        choice = self.random.choice
        return CallScript(
            choice(self.tools),
            choice(self.orders),
            self.padding,
            choice(self.amounts),
            self.chance(0.2),
            place - (place == 1 and self.chance(0.3)),
            choice(get_args(Invalid if self.chance(0.1) else Valid)),
            choice(_FAILURES) if self.chance(self.trouble) else (),
            choice((1500, 4000, 4000, 60_000)) if self.has_long_results and self.chance(0.7) else 0,
            is_denied=self.chance(0.25),
        )

    def turn(self, kind: TurnKind) -> TurnScript:
        random = self.random
        count = (
            random.choice((1, 1, 2, 2, 3, 4)) if kind == "calls" else self.chance(0.3) * 2 * (kind == "cut")
        )
        mishaps = [it for it in get_args(Mishap) if it != "empty" or kind == "calls"]
        return TurnScript(
            kind,
            tuple(map(self.call, range(count))),
            (random.choice(mishaps),) * random.randint(1, 2) if self.chance(self.trouble / 3) else (),
            self.values.text(),
            not self.chance(0.03),
            random.choice((0, 0, 1, 700)),
        )

    def turns(self, least: int, most: int, *, delegates: float = 0) -> tuple[TurnScript, ...]:
        turns: list[TurnScript] = []
        for _ in range(self.random.randint(least, most)):
            if len(turns) > most:
                break
            turns.append(self.turn("calls"))
            if any(it.result_size for it in turns[-1].calls) and self.chance(0.6):
                turns.append(self.turn("read"))
            if self.has_memory and self.chance(0.7):
                turns += [self.turn("remember") for _ in range(self.random.randint(1, 2))]
                turns += [self.turn("recall")] * self.chance(0.7)
        if self.chance(delegates):
            turns.insert(self.random.randint(0, min(1, len(turns))), self.turn("delegate"))
        ending = self.random.choices(list(_ENDINGS), list(_ENDINGS.values()))[0]
        return (*turns, *map(self.turn, ending))

    def loop(self) -> tuple[TurnScript, ...]:
        """The same call again and again, or nearly."""
        is_stale, differs = self.random.choice(((True, False), (True, False), (False, False), (True, True)))
        call = CallScript("look", self.orders[0], self.padding or 300, is_stale=is_stale)
        calls = [
            evolve(call, order=call.order + str(it) * differs) for it in range(9 if is_stale > differs else 6)
        ]
        return tuple(TurnScript(calls=(it,)) for it in calls)

    def nodes(self) -> tuple[NodeScript, ...]:
        names = "abcd"[: self.random.randint(2, 4)]
        return tuple(
            NodeScript(
                name, tuple(it for it in names[:at] if self.chance(0.4)), self.turns(0, 1, delegates=0.1)
            )
            for at, name in enumerate(names)
        )

    def limits(self) -> dict[str, int]:
        random = self.random
        choices = {
            "tokens": random.randint(300, 2500),
            "commands": random.randint(1, 4),
            "wall_time_minutes": 1200,
        }
        name = random.choices(list(choices), (4, 1, 1))[0]
        return {name: choices[name]} if self.chance(0.3) else {}


def draw_script(random: Random, values: Values, *, has_nodes: bool) -> AgentScript:
    author = _Author(random, values)
    chance, is_awaited = author.chance, author.chance(0.25)
    is_a_workflow = has_nodes and chance(0.5)
    turns = (
        author.turns(0, 1, delegates=1)
        if has_nodes
        else author.loop()
        if chance(0.12)
        else author.turns(2, 4)
    )
    nodes = author.nodes() if has_nodes else ()
    all_turns = [*(() if is_a_workflow else turns), *(it for node in nodes for it in node.turns)]
    calls, replies = sum(len(it.calls) for it in all_turns) * 2 // 3 + 1, len(all_turns) + len(nodes) + 1
    writes = calls + replies + 2
    reach: dict[Point, int] = {"calling": calls, "acted": calls, "model": replies, "waiting": 2 * calls}
    reach |= {"writing": writes, "written": writes, "disk": 3 * writes, "read": writes}
    faults = dict(_FAULTS)
    faults.update({"disconnect": 12, "end-loop": 8} if is_awaited else {"interrupt": 4})
    faults["urgent"] = 14 if has_nodes and not is_a_workflow else 1
    setting = draw_setting(random, faults, reach, 5)
    if any(it.do == "deploy" for it in setting.faults):  # They are the ones that it changes.
        author.tools = ["pay", "refund", "wire", "charge", "added"]
        turns = turns if has_nodes else author.turns(2, 4)
    stem, memory = "r" * values.padding(400) + values.name(), "notes" * author.has_memory
    runs = [RunScript(f"{stem}a", memory), RunScript(f"{stem}A", memory and random.choice((memory, "Notes")))]
    return AgentScript(
        *(
            setting.seed,
            setting.store,
            setting.sizes,
            setting.faults,
            setting.ends_in_a_power_cut,
            setting.harm,
        ),
        runs=tuple(runs[: 1 + chance(0.6 if memory else 0.1)]),
        turns=() if is_a_workflow else turns,
        nodes=nodes,
        innermost=author.turns(0, 1) if has_nodes else (),
        is_a_workflow=is_a_workflow,
        workers=1 + chance(0.25),
        is_awaited=is_awaited,
        has_an_async_model=chance(0.5 if is_awaited else 0.1),
        operator_is_apart=chance(0.6),
        parallel_calls=random.choice((1, 2, 8, 8)),
        concurrency=random.choice((1, 2, 8)),
        max_turns=random.randint(1, 3) if chance(0.15) else 25,
        max_context_tokens=TIGHT if author.has_long_results and chance(0.7) else ROOMY,
        reserve_tokens=250 * chance(0.15),
        limits=author.limits(),
        milestones=tuple(random.randint(0, 1) for _ in range(random.randint(1, 2) * chance(0.15))),
    )
