"""The keys that an episode's callers of guarded functions race for, and how they are drawn."""

from random import Random

from attrs import field, frozen

from onceward.tooling.simulation.drawing import Author, Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point, is_json
from onceward.tooling.simulation.inside.guards import (
    BUDGETED,
    GATED,
    GIVEN,
    LARGE,
    METHOD,
    RECLASSED,
    SPELT,
    UNKEYED,
    UNSTORABLE,
)
from onceward.tooling.simulation.inside.spellings import RESULTS, SPELLINGS
from onceward.tooling.simulation.inside.work import Conduct
from onceward.tooling.simulation.values import Values


@frozen
class KeyScript:
    function: str
    amounts: tuple[int, ...] = (900,)  # Each makes another call under the same key.
    note: str = field(default="null", validator=is_json)
    value: str = field(default="null", validator=is_json)
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    denied: tuple[int, ...] = ()  # Amounts.
    is_slow: bool = False


@frozen
class GuardScript(Episode):
    """Each caller makes every call, and has a person attend to whatever waits for one."""

    keys: tuple[KeyScript, ...] = ()
    callers: tuple[int, ...] = ()  # The process of each.
    name: str = ""
    padding: int = 0  # Characters before each key.


FUNCTIONS = (
    *("pay", "wire", "send", "watch", "charge", "look", "book", "ring", METHOD, UNSTORABLE),
    *(*GATED, *BUDGETED),
)
_ROWS = {SPELT: len(SPELLINGS), GIVEN: len(RESULTS)}
THEMES = (
    Theme(("pay", "wire"), (("kill", "acted"),), ("trouble", "variants"), "GUARD-1"),
    Theme(("pay",), (("store-busy", "writing"),), ("slow",), "GUARD-2"),
    Theme(("refund",), (("deploy", "answered"),), ("variants", "early"), "GUARD-3"),
    Theme(("credit",), (("kill", "acted"),), ("many",), "GUARD-4"),
    Theme(("charge", "book"), (("kill", "calling"), ("kill", "acted")), ("trouble", "variants")),
    Theme(("send",), (("disconnect", "calling"),), ("trouble",)),
    Theme(("pay", "look"), (("interrupt", "writing"), ("fork", "ended"), ("kill", "acted")), ("trouble",)),
    Theme(("charge",), (), ("every-failure", "fixed")),
    Theme(("refund",), (("deploy", "asked"),), ("early",)),
    Theme(("credit",), (("deploy", "acted"),), ("many",)),
    Theme(("credit",), (), ("trouble", "calm")),
    Theme(("credit",), (), ("doubted twice", "calm")),
    Theme((UNSTORABLE,)),
    Theme((SPELT,), (), ("fixed",)),
    Theme((GIVEN,), (), ("fixed",)),
    Theme(("ring", "hire"), (("disconnect", "calling"),), ("often", "calm")),
    Theme(("debit", "lend"), (("kill", "acted"),), ("trouble", "many")),
    Theme((RECLASSED, "send"), (("deploy", "acted"),)),
    Theme(("send", "ring"), (("disconnect", "writing"),), ("often", "calm")),
    Theme(BUDGETED, (("write-unknown", "writing"),), ("calm",)),
    Theme((METHOD, "hire", "credit"), (("write-unknown", "written"),), ("often", "calm")),
)
_WEIGHTS: dict[Kind, int] = {
    "kill": 10, "power-cut": 4, "stall": 4, "store-busy": 6, "write-unknown": 6, "disk-error": 2,
    "disk-full": 2, "tear": 2, "lose-locks": 4, "clean-owners": 2, "fork": 4, "reopen": 3, "interrupt": 6,
    "disconnect": 2, "end-loop": 2,
}  # fmt: skip
_FAILURES: tuple[tuple[Conduct, ...], ...] = (
    *(("raise", "raise"), ("act-and-raise", "refuse"), ("refuse",), ("exit",)),
    ("raise", "refuse", "act-and-raise"),
)


class _Author(Author):
    def key(self, function: str) -> KeyScript:
        features = self.theme.features
        amounts = (LARGE + 1, LARGE + 2, 900) if function in GATED else (900, 901)
        has_variants = function != UNKEYED and self.chance(0.8 if self.has("variants", 0.3) else 0.1)
        fails = self.chance(0.7 if self.has("trouble", 0.2) else 0.1) or "every-failure" in features
        failures = self.deal("failures", _FAILURES) if fails else ()
        return KeyScript(
            function,
            amounts if has_variants else amounts[:1],
            self.values.json(),
            self.values.json(),
            ("raise", "act-and-raise") if "doubted twice" in features else failures,
            tuple(it for it in amounts if function in GATED and self.chance(0.4)),
            self.has("slow") and self.chance(0.5),
        )

    def script(self) -> GuardScript:
        random = self.random
        count = len(_FAILURES) if "every-failure" in self.theme.features else 4 if self.has("many") else 3
        calls = [self.deal("functions", self.theme.among) for _ in range(count)]
        calls.append(random.choice(FUNCTIONS))
        reach: dict[Point, int] = dict.fromkeys(("calling", "acted", "asked", "answered"), len(calls))
        reach |= dict.fromkeys(("writing", "written", "ended"), 2 * len(calls))
        reach |= dict.fromkeys(("disk", "sync", "read"), 6 * len(calls))
        rows = tuple(KeyScript(calls[0], (it,)) for it in range(_ROWS.get(calls[0], 0)))
        return GuardScript(
            **draw_setting(random, self.theme, Chances(_WEIGHTS, reach, calls, 4)),
            keys=rows or tuple(map(self.key, calls)),
            callers=(1, 2) if rows else random.choice(((1, 1), (1, 2), (1, 2), (1, 1, 2))),
            name=self.values.name(),
            padding=self.values.padding(),
        )


def draw_script(random: Random, values: Values, theme: Theme) -> GuardScript:
    return _Author(random, values, theme).script()
