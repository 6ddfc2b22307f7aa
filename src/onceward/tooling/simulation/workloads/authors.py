"""Draws the scripts of agents and workflows."""

from random import Random
from typing import Any, get_args

from attrs import evolve

from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Kind, Point
from onceward.tooling.simulation.inside.work import Conduct
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.scripts import (
    ROOMY,
    TIGHT,
    AgentScript,
    CallScript,
    Invalid,
    Mishap,
    NodeScript,
    RunScript,
    ToolName,
    TurnKind,
    TurnScript,
    Valid,
)

_GATED = ("refund", "wire", "transfer", "restock")
_DEPLOYED = ("pay", "refund", "wire", "charge", "added")  # Those that a deploy changes.
_KILL: tuple[Kind, Point] = ("kill", "acted")
OF_AGENTS: tuple[Theme, ...] = (
    Theme(("pay", "hold", "take"), (_KILL,), ("repeats",), "ONCE-1"),
    Theme(("pay", "send_message"), (_KILL,), ("repeats", "trouble"), "SHOWN-1"),
    Theme(("charge",), (_KILL,), (), "ONCE-3"),
    Theme(("charge", "book"), (), ("trouble",)),
    Theme(("book",), (("kill", "calling"), _KILL), ("trouble",)),
    Theme(("retry", "soft", "ship", "look"), (), ("trouble",), "SHOWN-4"),
    Theme(("pay", "transfer", "look"), (), ("invalid",)),
    Theme(("refund", "wire", "pay", "look"), (), ("denials",), "ASK-2"),
    Theme(_GATED, (_KILL,), ("repeats",), "ASK-1"),
    Theme(_DEPLOYED, (("deploy", "written"),)),
    Theme(("pay", "refund"), (("deploy", "calling"),), ("repeats",)),
    Theme(("pay", "look"), (), ("long", "tight"), "SHOWN-2"),
    Theme(("pay", "ship"), (), ("long",), "SHOWN-3"),
    Theme(features=("memory",)),
    Theme(features=("loop",)),
    Theme(features=("near-loop",)),
    Theme(("pay", "hold"), (), ("tokens",), "COST-2"),
    Theme(("pay", "look"), (), ("one-at-a-time",)),
    Theme((), (("kill", "model"),), ("mishaps", "tokens")),
    Theme((), (("kill", "written"),), ("mishaps", "cut", "damage"), "LOG-4"),
    Theme(("pay", "charge", "book"), (("cancel", "calling"), _KILL), (), "DOUBT-2"),
    Theme(("pay", "take"), (("cancel", "acted"),), (), "STOP-1"),
    Theme(("send_message",), (("disconnect", "calling"),), ("awaited",)),
    Theme(("send_message", "watch"), (("end-loop", "calling"),), ("awaited",)),
    Theme(("pay", "take"), (("store-busy", "writing"),), (), "DOUBT-1"),
    Theme(("pay", "charge"), (("interrupt", "waiting"), ("peer", "acted")), ("called",)),
    Theme(("pay", "book", "charge"), (("lose-locks", "calling"), ("peer", "acted"))),
    Theme(("pay", "book"), (("peer", "calling"), ("look", "acted")), ("peers",)),
    Theme((), (("signal", "model"), ("signal", "acted")), ("milestones",)),
    Theme((), (("signal", "written"),), ("few-turns",), "FINISH-1"),
)
OF_WORKFLOWS = (
    Theme((), (), ("workflow", "failing-node"), "FLOW-1"),
    Theme(("pay", "book"), (_KILL,), ("workflow", "repeats")),
    Theme(("pay",), (), ("workflow", "tokens")),
    Theme(("pay", "refund"), (("cancel", "acted"),), ("workflow",)),
    Theme(("pay", "refund"), (), ("delegates", "repeats", "few-turns")),
    Theme(("pay", "take"), (("urgent", "acted"),), ("delegates",), "STOP-2"),
    Theme(("pay", "charge"), (("urgent", "calling"), _KILL), ("delegates",)),
    Theme((), (), ("delegates", "memory", "failing-node")),
)

_WEIGHTS: dict[Kind, int] = {
    "kill": 14, "power-cut": 4, "stall": 3, "peer": 4, "look": 2, "store-busy": 4, "write-unknown": 5,
    "disk-error": 1, "disk-full": 1, "tear": 1, "lose-locks": 2, "read-files": 1, "clean-owners": 1,
    "next-day": 1, "fork": 2, "reopen": 1, "cancel": 1, "signal": 3, "urgent": 1, "deploy": 1,
}  # fmt: skip
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("refuse",), ("raise",), ("act-and-raise",), ("act-and-raise",), ("exit",), ("trespass",)),
    *(("raise", "raise"), ("raise", "act-and-raise"), ("act-and-raise", "refuse"), ("raise",) * 5),
)
_ENDINGS: dict[tuple[TurnKind, ...], int] = {("cut",): 2, ("cut", "cut"): 1, ("fatal",): 1}
_NEAR_MISSES = (("1", "2", "3"), ("a", "A", "a "), ("\xe9", "e\u0301"))


class _Author:
    def __init__(self, random: Random, values: Values, theme: Theme):
        self.random, self.values, self.theme = random, values, theme
        self._features = dict.fromkeys(theme.features, True)
        # A few tools and orders, so that calls meet their twins and their near misses.
        self.tools: list[Any] = [
            *theme.among * 2,
            *random.sample(get_args(ToolName), 1 if theme.among else 3),
        ]
        self.padding, stem = values.padding(), values.text()
        self.orders = [stem + it for it in random.choice(_NEAR_MISSES)][
            : 2 if self.has("repeats", 0.1) else 3
        ]
        self.amounts = random.choice(((900,), (900,), (900,), (0, 1), (2**53, 2**53 + 1)))

    def chance(self, of: float) -> bool:
        return self.random.random() < of

    def has(self, feature: str, chance: float = 0) -> bool:
        """It is decided once for the episode."""
        return self._features.setdefault(feature, self.chance(chance))

    def call(self, place: int) -> CallScript:
        choice, is_long = self.random.choice, self.has("long", 0.1) and self.chance(0.8)
        is_invalid = self.chance(0.6 if self.has("invalid") else 0.05)
        return CallScript(
            choice(self.tools),
            choice(self.orders),
            self.padding,
            choice(self.amounts),
            self.chance(0.15),
            place - (place == 1 and self.chance(0.3)),
            choice(get_args(Invalid if is_invalid else Valid)),
            choice(_FAILURES) if self.chance(0.55 if self.has("trouble", 0.1) else 0.07) else (),
            choice((1500, 4000, 4000, 60_000)) if is_long else 0,
            is_denied=self.chance(0.7 if self.has("denials") else 0.2),
        )

    def turn(self, kind: TurnKind) -> TurnScript:
        random, counts = self.random, {"calls": (1, 1, 2, 2, 3, 4), "cut": (0, 0, 2)}
        mishap = random.choice([it for it in get_args(Mishap) if it != "empty" or kind == "calls"])
        goes_wrong = self.chance(0.6 if self.has("mishaps") else 0.03)
        count = random.choice(counts.get(kind, (0,)))
        count += 2 * (kind == "calls" and (self.has("invalid") or self.has("denials")))
        return TurnScript(
            kind,
            tuple(map(self.call, range(count))),
            (mishap,) * random.randint(1, 2) if goes_wrong else (),
            self.values.text(),
            not self.chance(0.15 if self.has("mishaps") else 0.02),
            random.choice((0, 0, 1, 700)),
        )

    def turns(self, count: int, *, is_cut_short: bool = False) -> list[TurnScript]:
        turns: list[TurnScript] = []
        while len(turns) < count:
            turns.append(self.turn("calls"))
            if any(it.result_size for it in turns[-1].calls) and self.chance(0.7):
                turns.append(self.turn("read"))
            if self.has("memory", 0.03):
                turns += [self.turn("remember") for _ in range(self.random.randint(1, 3))]
                turns.append(self.turn("recall"))
        if is_cut_short:
            turns += map(self.turn, self.random.choices(list(_ENDINGS), list(_ENDINGS.values()))[0])
        return turns

    def loop(self) -> list[TurnScript]:
        """The same call again and again. A near loop has other results, or other arguments."""
        call = CallScript("look", self.orders[0], self.padding or 300, is_stale=True)
        if self.has("loop"):
            return [TurnScript(calls=(call,))] * 9
        near = [evolve(call, order=call.order + str(it)) for it in range(5)]
        return [TurnScript(calls=(it,)) for it in (*near, *[evolve(call, is_stale=False)] * 5)]

    def root(self) -> list[TurnScript]:
        if self.has("workflow"):
            return []
        if self.has("delegates"):
            turns = self.turns(self.random.randint(0, 1))
            turns.insert(self.random.choice((0, 0, len(turns))), self.turn("delegate"))
            return turns
        if self.has("loop") or self.has("near-loop"):
            return self.loop()
        count = 5 if self.has("tight") else self.random.randint(2, 3)
        return self.turns(count, is_cut_short=self.has("cut", 0.1))

    def nodes(self) -> list[NodeScript]:
        names, nodes = "abcd"[: self.random.randint(2, 4)], []
        for at, name in enumerate(names if self.has("workflow") or self.has("delegates") else ""):
            turns = self.turns(self.random.choice((0, 1, 1, 2)), is_cut_short=self.chance(0.08))
            turns = [self.turn("delegate")] * self.chance(0.12) + turns
            after = {it for it in names[:at] if self.chance(0.45)}
            if self.has("failing-node"):
                turns += map(self.turn, self.random.choice(list(_ENDINGS)[1:]) if name == "a" else ())
                after |= {"a"} if name == names[-1] else set()
            nodes.append(NodeScript(name, tuple(sorted(after)), tuple(turns)))
        return nodes

    def limits(self) -> dict[str, int]:
        if self.has("one-at-a-time", 0.04):
            return self.random.choice(({"commands": self.random.randint(1, 3)}, {"wall_time_minutes": 900}))
        return {"tokens": self.random.randint(250, 900)} if self.has("tokens", 0.05) else {}

    def runs(self) -> list[RunScript]:
        stem, memory = "r" * self.values.padding(400) + self.values.name(), "notes" * self.has("memory")
        other = RunScript(f"{stem}A", memory and self.random.choice((memory, "Notes", "Notes")))
        return [RunScript(f"{stem}a", memory), *[other] * self.chance(0.8 if memory else 0.08)]

    def script(self) -> AgentScript:
        random, nodes = self.random, self.nodes()
        is_awaited = not self.has("called") and self.has("awaited", 0.15)
        return AgentScript(
            runs=tuple(self.runs()),
            turns=tuple(self.root()),
            nodes=tuple(nodes),
            innermost=tuple(self.turns(random.randint(0, 1)) if nodes else ()),
            is_a_workflow=self.has("workflow"),
            workers=1 + self.has("peers", 0.15),
            is_awaited=is_awaited,
            has_an_async_model=self.chance(0.5 if is_awaited else 0.1),
            operator_is_apart=self.chance(0.5),
            parallel_calls=random.choice((1, 2, 8, 8)),
            concurrency=random.choice((1, 2, 8)),
            max_turns=random.randint(1, 2) if self.has("few-turns", 0.04) else 25,
            max_context_tokens=TIGHT if self.has("long") and self.has("tight", 0.4) else ROOMY,
            reserve_tokens=250 * self.chance(0.15),
            limits=self.limits(),
            milestones=tuple(
                random.randint(0, 1) for _ in range(random.randint(1, 2) * self.has("milestones", 0.05))
            ),
        )


def draw_script(random: Random, values: Values, theme: Theme) -> AgentScript:
    script = _Author(random, values, theme).script()
    tools = [call.tool for it in script.all_turns for call in it.calls if call.written in get_args(Valid)]
    calls, replies = len(tools) * 2 // 3 + 1, len(script.all_turns) + len(script.nodes) + 1
    writes = calls + replies + 2
    reach: dict[Point, int] = {"calling": calls, "acted": calls, "model": replies, "waiting": 2 * calls}
    reach |= {"writing": writes, "written": writes, "disk": 3 * writes, "read": writes}
    weights = dict(_WEIGHTS)
    weights.update({"disconnect": 12, "end-loop": 8} if script.is_awaited else {"interrupt": 4})
    return evolve(script, **draw_setting(random, theme, Chances(weights, reach, tools, 4)))
