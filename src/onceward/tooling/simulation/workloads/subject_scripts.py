"""The effects that an episode's callers of `Kernel` race for, and how they are drawn."""

from random import Random
from typing import Any, get_args

from attrs import field, frozen

from onceward.kernel.authority.state import EffectClass
from onceward.tooling.simulation.drawing import Author, Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point, is_json
from onceward.tooling.simulation.inside.work import Conduct
from onceward.tooling.simulation.values import Values


@frozen
class EffectScript:
    id: str
    effect_class: EffectClass = "irreversible"
    payload: str = field(default="null", validator=is_json)
    value: str = field(default="null", validator=is_json)
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    compensations: tuple[Conduct, ...] = ()
    reserve: int = 0
    is_lazy: bool = False


@frozen
class Batch:
    effects: tuple[EffectScript, ...]
    subject: int = 0
    node: int = 0
    together: bool = False


@frozen
class SubjectScript(Episode):
    """Each caller performs every batch."""

    batches: tuple[Batch, ...] = ()
    callers: tuple[int, ...] = ()  # The process of each.
    applies: bool = False  # They leave the permits and the races to `Kernel.apply`.
    is_hasty: bool = False  # Effects are slow, and a person rules that each has not happened while it runs.
    has_a_neighbour: bool = False  # Effects are slow, and another program writes while the first few run.
    exits_on_an_error: bool = False  # Of the store.
    is_shuffled: bool = False  # Each try names a batch's effects in another order.
    name: str = ""
    padding: int = 0  # Characters before each id and payload.
    tokens: int = 0  # The limit, if any.


_ONCE = ("irreversible",)
THEMES = (
    Theme(_ONCE, (("kill", "acted"),), ("lazy",), "ONCE-1"),
    Theme(("probeable", "idempotent-keyed"), (("kill", "calling"), ("kill", "acted")), ("trouble",)),
    Theme(("compensatable",), (), ("refusals", "together"), "EXEC-3"),
    Theme(_ONCE, (("store-busy", "writing"),), ("exits",), "DOUBT-1"),
    Theme(("irreversible", "pure"), (("write-unknown", "written"),), ("damage", "sqlite", "file")),
    Theme(_ONCE, (("read-files", "calling"), ("clean-owners", "calling"), ("look", "acted"))),
    Theme(_ONCE, (("interrupt", "calling"), ("interrupt", "acted"), ("look", "acted")), ("together",)),
    Theme(("irreversible", "probeable"), (("lose-locks", "calling"), ("look", "acted"))),
    Theme(_ONCE, (("fork", "calling"), ("kill", "acted"))),
    Theme(("irreversible", "idempotent-keyed"), (("fork", "ended"), ("kill", "acted")), ("alone",)),
    Theme(_ONCE, (("cancel", "calling"), ("kill", "acted")), (), "DOUBT-2"),
    Theme(_ONCE, (("cancel", "acted"),), (), "STOP-1"),
    Theme(_ONCE, (), ("tokens", "trouble"), "COST-2"),
    Theme(("irreversible", "probeable"), (("reopen", "calling"), ("look", "acted")), ("threads",)),
    Theme(_ONCE, (), ("threads", "preempted")),
    Theme(_ONCE, (), ("hasty", "applies", "trouble", "calm")),
    Theme(("irreversible", "probeable"), (("kill", "acted"),), ("applies", "threads", "trouble")),
    Theme(_ONCE, (), ("damage", "sqlite", "calm")),
    Theme(_ONCE, (("stall", "acted"), ("write-unknown", "written")), ("neighbour", "alone", "calm")),
    Theme(_ONCE, (("write-unknown", "written"),), ("often", "alone", "calm")),
    Theme(("probeable", "probeable", "compensatable"), (), ("shuffled", "trouble", "alone")),
    Theme(_ONCE, (("store-busy", "writing"),), ("exits", "alone", "sqlite", "file", "fixed")),
)
_WEIGHTS: dict[Kind, int] = {
    "kill": 10, "power-cut": 4, "stall": 4, "look": 2, "store-busy": 6, "write-unknown": 6, "disk-error": 2,
    "disk-full": 2, "tear": 2, "lose-locks": 4, "read-files": 2, "clean-owners": 2, "next-day": 1, "fork": 5,
    "reopen": 3, "cancel": 1, "interrupt": 6,
}  # fmt: skip
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("refuse",), ("refuse", "refuse"), ("raise",), ("act-and-raise",), ("report-nothing",)),
    ("raise", "act-and-raise"),
)


class _Author(Author):
    def __init__(self, random: Random, values: Values, theme: Theme):
        super().__init__(random, values, theme)
        self._classes: list[Any] = [*theme.among * 4, random.choice(get_args(EffectClass))]
        self._stem = values.name()
        self._made = [0] * random.choice((1, 1, 2, 3))  # By subject. Each has the same ids.

    def effect(self, subject: int) -> EffectScript:
        self._made[subject] += 1
        number, case = divmod(self._made[subject], 2)
        fails = self.chance(0.6 if self.has("trouble", 0.15) else 0.1)
        return EffectScript(
            f"{self._stem}{'eE'[case]}{number}",
            self.random.choice(self._classes),
            self.values.json(),
            self.values.json(),
            ("refuse",) if self.has("refusals") else self.deal("failures", _FAILURES) if fails else (),
            ("raise",) if self.chance(0.1) else (),
            150 * self.chance(0.25),
            self.chance(0.5 if self.has("lazy") else 0.05),
        )

    def batch(self) -> Batch:
        subject = self.random.randrange(len(self._made))
        effects = tuple(self.effect(subject) for _ in range(self.random.randint(1, 4)))
        return Batch(effects, subject, self.random.randrange(2), self.has("together") or self.chance(0.3))

    def script(self) -> SubjectScript:
        random = self.random
        batches = [self.batch() for _ in range(random.randint(2, 4))]
        calls = [effect.effect_class for it in batches for effect in it.effects]
        writes = len(calls) + len(batches) + 3 * len(self._made)
        reach: dict[Point, int] = {"calling": len(calls), "acted": len(calls), "ended": 3 * writes}
        reach |= {
            "writing": writes,
            "written": writes,
            "disk": 3 * writes,
            "sync": 2 * writes,
            "read": 2 * writes,
        }
        callers = random.choice(((1,), (1, 2)) if self.has("exits") else ((1,), (1, 1), (1, 2), (1, 2)))
        return SubjectScript(
            **draw_setting(random, self.theme, Chances(_WEIGHTS, reach, calls, 5)),
            batches=tuple(batches),
            callers=(1, 1, 2) if self.has("threads") else (1,) if self.has("alone") else callers,
            applies=self.has("applies", 0.15),
            has_a_neighbour=self.has("neighbour", 0.1),
            is_hasty=self.has("hasty"),
            exits_on_an_error=self.has("exits", 0.3),
            is_shuffled=self.has("shuffled", 0.2),
            name=self._stem,
            padding=self.values.padding(),
            tokens=random.randint(100, 400) * self.has("tokens", 0.1),
        )


def draw_script(random: Random, values: Values, theme: Theme) -> SubjectScript:
    return _Author(random, values, theme).script()
