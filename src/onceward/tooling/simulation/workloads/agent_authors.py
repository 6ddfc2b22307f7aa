"""Draws the scripts of agents and workflows."""

from random import Random
from typing import Any, get_args

from attrs import evolve

from onceward.tooling.simulation.drawing import Author, Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Kind, Point
from onceward.tooling.simulation.inside.work import Conduct
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.agent_scripts import (
    OPTIONS,
    ROOMY,
    TIGHT,
    TYPED_OPTIONS,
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
    Theme(("pay", "pay", "pay", "take"), (_KILL,), ("repeats",), "ONCE-1"),
    Theme(("pay", "send_message", "hold"), (), ("trouble",), "SHOWN-1"),
    Theme(("charge",), (_KILL,), ("trouble",), "ONCE-3"),
    Theme(("book",), (("kill", "calling"), _KILL), ("trouble",)),
    Theme(("retry", "soft", "audited"), (), ("trouble",), "SHOWN-4"),
    Theme(("ship", "deliver", "look", "watch"), (), ("trouble",)),
    Theme(("pay", "transfer"), (), ("invalid",)),
    Theme(("pay",), (), ("near-misses", "fixed")),
    Theme(("refund", "wire", "pay", "look"), (), ("denials",), "ASK-2"),
    Theme(_GATED, (_KILL,), ("repeats",), "ASK-1"),
    Theme(_DEPLOYED, (("deploy", "answered"),), ("wide",)),
    Theme(("pay", "pay", "hold", "charge"), (("deploy", "acted"),), ("repeats", "tokens")),
    Theme(("pay", "look"), (), ("long", "tight"), "SHOWN-2"),
    Theme(("pay", "ship"), (), ("long",), "SHOWN-3"),
    Theme(features=("notes",)),
    Theme(features=("notes", "shared-notes")),
    Theme(("pay", "pay", "added"), (("deploy", "model"),), ("wide", "early")),
    Theme(features=("loop", "fixed")),
    Theme(features=("near-loop", "fixed")),
    Theme(("pay", "hold"), (), ("tokens",), "COST-2"),
    Theme(("pay", "look"), (), ("one-at-a-time", "wide")),
    Theme(("look", "take"), (("deploy", "model"),), ("one-at-a-time", "wide", "early")),
    Theme((), (("kill", "model"),), ("mishaps", "damage", "sqlite"), "LOG-4"),
    Theme((), (("kill", "written"),), ("mishaps", "cut", "damage", "file")),
    Theme(("pay", "charge", "book"), (("cancel", "calling"), _KILL), (), "DOUBT-2"),
    Theme(("pay", "take"), (("cancel", "acted"),), ("wide",), "STOP-1"),
    Theme(("send_message",), (("disconnect", "calling"),), ("awaited",)),
    Theme(("send_message", "watch"), (("end-loop", "calling"),), ("awaited",)),
    Theme(("pay", "take"), (("store-busy", "writing"),), ("wide",), "DOUBT-1"),
    Theme(("pay", "charge"), (("interrupt", "calling"), ("look", "acted")), ("called", "wide")),
    Theme(features=("cut-twice", "fixed")),
    Theme(("pay", "book", "charge"), (("lose-locks", "calling"), ("peer", "acted"))),
    Theme(("pay", "book"), (("peer", "calling"), ("look", "acted")), ("peers",)),
    Theme((), (("signal", "model"), ("signal", "acted")), ("milestones",)),
    Theme((), (("signal", "written"),), ("few-turns",), "FINISH-1"),
    Theme((), (("deploy", "model"),), ("notes", "shared-notes", "early", "at-the-root")),
    Theme(features=("pages", "fixed")),
    Theme((), (("stall", "writing"),), ("notes", "shared-notes", "throughout", "at-the-root", "calm")),
    Theme(_DEPLOYED, (("deploy", "asked"),), ("wide", "early")),
    Theme(("pay", "look"), (("signal", "acted"),), ("long", "tight", "long-signals", "at-the-root")),
    Theme(("pay", "hold"), (), ("tokens", "more", "wide")),
    Theme(("enter",), (), ("invalid",)),
    Theme(("resend", "enter"), (), ("trouble", "repeats")),
    Theme(("stubborn",), (), ("every-failure", "fixed")),
    Theme(("pay", "charge", "book"), (("write-unknown", "written"),), ("often", "wide", "calm")),
    Theme((), (("signal", "model"),), ("milestones", "often", "calm")),
    Theme(("send_message", "pay"), (("disconnect", "writing"),), ("often", "awaited", "calm")),
    Theme(("charge",), (), ("every-failure", "fixed")),
    Theme(("pack", "queue"), (_KILL,), ("trouble",)),
    Theme(features=("every-tool", "fixed")),
)
OF_WORKFLOWS = (
    Theme((), (), ("workflow", "failing-node"), "FLOW-1"),
    Theme(("pay", "book", "post"), (_KILL,), ("workflow", "repeats", "join")),
    Theme(("pay",), (), ("workflow", "tokens")),
    Theme(("pay", "post"), (), ("delegates", "repeats")),
    Theme(("pay", "refund"), (), ("delegates", "few-turns")),
    Theme(("pay", "take"), (("urgent", "acted"),), ("delegates",), "STOP-2"),
    Theme(("pay", "charge"), (("urgent", "calling"), _KILL), ("delegates",)),
    Theme(("pay", "book"), (("urgent", "calling"), _KILL), ("delegates", "deep")),
    Theme(("pay", "refund"), (("cancel", "calling"), _KILL), ("workflow", "deep")),
    Theme((), (), ("delegates", "notes", "failing-node")),
    Theme(("pay",), (), ("workflow", "tokens", "more")),
    Theme(("post", "remit", "pay"), (), ("delegates", "namesakes", "fixed")),
    Theme(("pay", "look"), (), ("workflow", "one-at-a-time", "join")),
    Theme(("pay", "refund"), (("write-unknown", "written"),), ("delegates", "often", "calm")),
)

_WEIGHTS: dict[Kind, int] = {
    "kill": 14, "power-cut": 4, "stall": 3, "peer": 4, "look": 2, "store-busy": 4, "write-unknown": 5,
    "disk-error": 1, "disk-full": 1, "tear": 1, "lose-locks": 2, "read-files": 1, "clean-owners": 1,
    "next-day": 1, "fork": 2, "reopen": 1, "cancel": 1, "signal": 3, "urgent": 1, "deploy": 1,
}  # fmt: skip
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("refuse",), ("raise",), ("act-and-raise",), ("act-and-raise",), ("exit",), ("trespass",)),
    *(("fail-halfway",), ("refuse", "act-and-raise"), ("refuse", "refuse")),
    *(("raise", "raise"), ("raise", "act-and-raise"), ("act-and-raise", "refuse"), ("raise",) * 5),
)
_ENDINGS: tuple[tuple[TurnKind, ...], ...] = (("cut",), ("cut", "cut"), ("fatal",))
_RESULTS = ("0", "false", "[]", "null", '""', '{"b":[1.5,null],"a":"\xe9"}')
_NEAR_MISSES = (
    *((it, 900, 0) for it in ("a", "a", "A", "a ", "\xe9", "e\u0301")),
    *(("a", it, 0) for it in (0, 90, -900, 2**53, 2**53 + 1)),
    *(("a", 900, it) for it in range(1, len(OPTIONS + TYPED_OPTIONS))),
)


class _Author(Author):
    def __init__(self, random: Random, values: Values, theme: Theme):
        super().__init__(random, values, theme)
        self.tools: list[Any] = list(theme.among) or random.sample(get_args(ToolName), 3)
        self.padding, self.stem, self.made = values.padding(), values.text(), 0

    def arguments(self) -> tuple[str, int, int]:
        """The order, the amount and the options. Those of two calls are the same, or differ only just."""
        self.made += 1
        if self.has("near-misses"):
            return self.deal(
                "near misses", [(self.stem + it, cents, options) for it, cents, options in _NEAR_MISSES]
            )
        is_a_repeat = self.chance(0.7 if self.has("repeats") else 0.15)
        return (
            f"{self.stem}{0 if is_a_repeat else self.made}",
            900,
            0 if is_a_repeat else self.made % len(OPTIONS),
        )

    def call(self, place: int) -> CallScript:
        tool = self.deal("tools", self.tools) if self.chance(0.92) else self.random.choice(get_args(ToolName))
        order, cents, options = self.arguments()
        if self.has("near-misses"):  # Each has to run, or its like is compared with nothing.
            written = self.deal("valid", get_args(Valid))
            return CallScript(self.tools[0], order, self.padding, cents, options, place, written)
        is_long = self.has("long", 0.05) and self.chance(0.8)
        is_invalid = self.chance(0.85 if self.has("invalid") else 0.04)
        fails = self.chance(0.85 if self.has("trouble") else 0.12)
        return CallScript(
            tool,
            order,
            self.padding,
            cents,
            options,
            place - (place == 1 and self.chance(0.3)),
            self.deal("invalid", get_args(Invalid)) if is_invalid else self.deal("valid", get_args(Valid)),
            self.deal(f"failures of {tool}", _FAILURES) if fails else (),
            self.deal("sizes", (1500, 4000, 4000, 60_000)) if is_long else 0,
            self.deal("results", _RESULTS) if self.chance(0.15) and not is_long else "",
            is_denied=self.chance(0.6 if self.has("denials") else 0.15),
        )

    def turn(self, kind: TurnKind) -> TurnScript:
        random = self.random
        is_wide = any(map(self.has, ("wide", "trouble", "invalid", "denials", "repeats")))
        counts = (10,) if self.has("near-misses") else (3, 4) if is_wide else (1, 1, 2, 3)
        count = random.choice(counts if kind == "calls" else (0, 0, 2) if kind == "cut" else (0,))
        mishaps = [it for it in get_args(Mishap) if it != "empty" or kind == "calls"]
        goes_wrong = self.chance(0.8 if self.has("mishaps") else 0.03)
        return TurnScript(
            kind,
            tuple(map(self.call, range(count))),
            (self.deal(f"mishaps of {kind}", mishaps),) * random.randint(1, 2) if goes_wrong else (),
            self.values.text(),
            not self.chance(0.15 if self.has("mishaps") else 0.02),
            self.deal("numbers", (0, 0, 1, 700)),
        )

    def turns(self, count: int, *, is_cut_short: bool = False) -> list[TurnScript]:
        turns: list[TurnScript] = []
        while len(turns) < count:
            turns.append(self.turn("calls"))
            if any(it.result_size for it in turns[-1].calls) and self.chance(0.7):
                turns.append(self.turn("read"))
            if self.has("long") and self.chance(0.6):
                turns.append(self.turn("read-on"))
            if self.has("notes", 0.03):
                turns += [self.turn("remember") for _ in range(self.random.randint(1, 3))]
                turns.append(self.turn("recall"))
        if is_cut_short:
            turns += map(self.turn, self.random.choice(_ENDINGS))
        return turns

    def loop(self) -> list[TurnScript]:
        """The same call again and again. A near loop has other results, or other arguments."""
        call = CallScript("look", self.stem, self.padding or 300, is_stale=True)
        if self.has("loop"):
            return [TurnScript(calls=(call,))] * 9
        near = [evolve(call, order=call.order + str(it)) for it in range(5)]
        return [TurnScript(calls=(it,)) for it in (*near, *[evolve(call, is_stale=False)] * 5)]

    def namesakes(self) -> TurnScript:
        """The same calls, for agents that share some of these tools and only the names of others."""
        return TurnScript(calls=tuple(CallScript(it, self.stem, id=at) for at, it in enumerate(self.tools)))

    def root(self) -> list[TurnScript]:
        if self.has("workflow"):
            return []
        if self.has("namesakes"):
            return [self.namesakes(), self.turn("delegate"), self.namesakes()]
        if self.has("delegates"):
            turns = self.turns(self.has("repeats") or (self.chance(0.5) and not self.has("deep")))
            turns.insert(self.random.choice((0, 0, len(turns))), self.turn("delegate"))
            return turns
        if self.has("shared-notes"):
            notes = (TurnScript("remember", number=it) for it in (0, 1, 2, 0))
            return [*notes, TurnScript("recall", number=1), TurnScript("recall")]
        if self.has("pages"):
            long = TurnScript(calls=(CallScript("look", self.stem, result_size=120_000),))
            return [long, TurnScript("read", number=1), TurnScript("read-on"), TurnScript("read-on")]
        if self.has("every-failure"):
            calls = [
                CallScript(self.tools[0], str(at), id=at, attempts=it) for at, it in enumerate(_FAILURES)
            ]
            return [TurnScript(calls=tuple(calls))]
        if self.has("every-tool"):
            calls = [CallScript(it, str(at), id=at) for at, it in enumerate(get_args(ToolName))]
            return [TurnScript(calls=tuple(calls))]
        if self.has("cut-twice"):
            return [self.turn("cut"), self.turn("calls"), TurnScript("cut"), TurnScript("cut")]
        if self.has("loop") or self.has("near-loop"):
            return self.loop()
        count = 7 if self.has("tight") else 3 if self.has("near-misses") else self.random.randint(2, 3)
        return self.turns(count, is_cut_short=self.has("cut", 0.1))

    def nodes(self) -> list[NodeScript]:
        if self.has("namesakes"):
            return [NodeScript("a", turns=(self.namesakes(),))]
        if self.has("deep"):
            return [
                NodeScript("a", turns=(self.turn("delegate"),)),
                NodeScript("b", ("a",) * self.chance(0.5)),
            ]
        names, nodes = "abcd"[: self.random.randint(2 + self.has("join"), 4)], []
        for at, name in enumerate(names if self.has("workflow") or self.has("delegates") else ""):
            turns = self.turns(self.random.choice((0, 1, 1, 2)), is_cut_short=self.chance(0.08))
            turns = [self.turn("delegate")] * self.chance(0.12) + turns
            after = {it for it in names[:at] if self.chance(0.45) or (self.has("join") and name == names[-1])}
            if self.has("failing-node"):
                turns += map(self.turn, self.random.choice(_ENDINGS[1:]) if name == "a" else ())
                after |= {"a"} if name == names[-1] else set()
            nodes.append(NodeScript(name, tuple(sorted(after)), tuple(turns)))
        return nodes

    def limits(self) -> dict[str, int]:
        if self.has("one-at-a-time", 0.04):
            return self.random.choice(({"commands": self.random.randint(1, 3)}, {"wall_time_minutes": 900}))
        return {"tokens": self.random.randint(250, 900)} if self.has("tokens", 0.05) else {}

    def runs(self) -> list[RunScript]:
        stem, memory = "r" * self.values.padding(400) + self.values.name(), "notes" * self.has("notes")
        other = RunScript(f"{stem}A", memory if self.has("shared-notes", 0.1) else memory.title())
        return [
            RunScript(f"{stem}a", memory),
            *[other] * bool(memory or (self.chance(0.1) and not self.theme.faults)),
        ]

    def script(self) -> AgentScript:
        random, nodes, turns = self.random, self.nodes(), self.root()
        innermost = self.turns(2 if self.has("deep") else random.randint(0, 1)) if nodes else []
        is_moved_down = not nodes and not self.has("milestones") and self.has("moved down", 0.15)
        if is_moved_down and "at-the-root" not in self.theme.features:  # All the same, but in a sub-agent.
            nodes, turns = [NodeScript("a", turns=tuple(turns))], [TurnScript("delegate")]
        is_awaited = not self.has("called") and self.has("awaited", 0.15)
        return AgentScript(
            runs=tuple(self.runs()),
            turns=tuple(turns),
            nodes=tuple(nodes),
            innermost=tuple(innermost),
            is_a_workflow=self.has("workflow"),
            workers=1 + self.has("peers", 0.15),
            is_awaited=is_awaited,
            has_an_async_model=self.chance(0.5 if is_awaited else 0.1),
            operator_is_apart=self.chance(0.5),
            parallel_calls=random.choice((1, 2, 2, 8)),
            concurrency=random.choice((1, 2, 8)),
            max_turns=random.randint(1, 2) if self.has("few-turns", 0.04) else 25,
            max_context_tokens=TIGHT if self.has("long") and self.has("tight", 0.4) else ROOMY,
            reserve_tokens=250 * self.chance(0.15),
            limits=self.limits(),
            is_given_more=self.has("more", 0.4),
            signal_padding=9_900 * self.has("long-signals", 0.1),
            milestones=tuple(
                random.randint(0, 1) for _ in range(random.randint(1, 2) * self.has("milestones", 0.05))
            ),
        )


def draw_script(random: Random, values: Values, theme: Theme) -> AgentScript:
    script = _Author(random, values, theme).script()
    tools = [call.tool for it in script.all_turns for call in it.calls if call.written in get_args(Valid)]
    calls, replies = len(tools) * 2 // 3 + 1, len(script.all_turns) + len(script.nodes) + 1
    writes = calls + replies + 2
    reach: dict[Point, int] = {"calling": calls, "acted": calls, "model": replies, "ended": 6}
    reach |= {"asked": 2, "answered": 2}
    reach |= {"writing": writes, "written": writes, "disk": 2 * writes, "sync": writes, "read": writes}
    weights = dict(_WEIGHTS)
    weights.update({"disconnect": 12, "end-loop": 8} if script.is_awaited else {"interrupt": 4})
    return evolve(script, **draw_setting(random, theme, Chances(weights, reach, tools, 4)))
