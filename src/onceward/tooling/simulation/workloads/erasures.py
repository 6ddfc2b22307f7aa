"""Workers serve customers, while an operator looks for them in the index and erases them."""

from collections.abc import Sequence
from random import Random
from typing import Any, Literal

from attrs import frozen

from onceward.model.promises.ledger import NEVER, Call, Customer, Run, Search, Verdict
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import erasures
from onceward.tooling.simulation.inside.erasures import Matter, Seen
from onceward.tooling.simulation.inside.work import Conduct, Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised, is_refused
from onceward.tooling.simulation.world import Actor, Caller, Do, World

_THEMES = (
    Theme(("pay",), (("kill", "acted"),), ("sqlite",), "FIND-1"),
    Theme(("pay",), (("power-cut", "written"),), ("file", "doubt"), "ERASE-2"),
    Theme(faults=(("stall", "read"),), features=("sqlite", "file", "note"), hard_case="ERASE-3"),
    Theme(features=("sqlite", "file", "note", "delegated"), hard_case="ERASE-3"),
    Theme(features=("sqlite", "file", "keyed")),
    Theme(features=("sqlite", "file", "note", "pruned", "calm")),
    Theme(faults=(("peer", "erasing"),), features=("sqlite", "file", "declined", "early", "calm")),
    Theme(features=("sqlite", "file", "each class", "fixed")),
    Theme(features=("sqlite", "file", "unfinished", "fixed")),
)
_WEIGHTS: dict[Kind, int] = {
    "kill": 8, "power-cut": 6, "stall": 6, "store-busy": 2, "write-unknown": 3, "disk-error": 2,
    "lose-locks": 3, "reopen": 1,
}  # fmt: skip
_SLOW = 0.5  # Seconds.
_REACH: dict[Point, int] = {"calling": 2, "acted": 2, "writing": 14, "written": 14, "read": 60, "sync": 50}


@frozen
class CustomerScript:
    is_guarded: bool = False
    is_gated: bool = False
    has_a_note: bool = False
    attempts: tuple[Conduct, ...] = ()  # After these, it succeeds.
    is_pruned: bool = False
    is_hurried: bool = False  # The operator does not wait for its work to begin.
    is_delegated: bool = False
    is_keyed: bool = False  # Unless another customer's is a guarded call, or it is pruned.
    is_awaited: bool = False  # The operator prunes only once it has finished.
    effect_class: Literal["irreversible", "probeable", "idempotent-keyed"] = "irreversible"
    is_slow: bool = False


@frozen
class ErasureScript(Episode):
    customers: tuple[CustomerScript, ...] = ()


_IN_DOUBT = (
    CustomerScript(True, attempts=("act-and-raise",), effect_class="probeable"),
    CustomerScript(True, attempts=("act-and-raise",), effect_class="idempotent-keyed"),
    CustomerScript(True, is_slow=True),
    CustomerScript(attempts=("act-and-raise",), effect_class="probeable", is_slow=True),
)
_UNFINISHED = CustomerScript(True, True, attempts=("refuse", "raise"), is_pruned=True, is_slow=True)


def _draw_script(random: Random, values: Values, theme: Theme) -> ErasureScript:
    def customer(is_the_first: bool) -> CustomerScript:
        is_guarded = not (is_the_first or "keyed" in theme.features) and random.random() < 0.7
        themes = theme.features * is_the_first
        is_pruned = "pruned" in theme.features or (
            not {"doubt", "keyed"} & {*themes} and random.random() < 0.4
        )
        return CustomerScript(
            is_guarded=is_guarded,
            is_gated="pruned" in theme.features or random.random() < 0.3,
            has_a_note=not is_guarded and ("note" in themes or random.random() < 0.3),
            attempts=("act-and-raise",) if "doubt" in themes or random.random() < 0.2 else (),
            is_pruned=is_pruned,
            is_hurried=random.random() < 0.2,
            is_delegated="delegated" in themes or random.random() < 0.2,
            is_keyed="keyed" in themes or random.random() < 0.3,
            is_awaited="pruned" in theme.features or random.random() < 0.3,
        )

    setting = draw_setting(random, theme, Chances(_WEIGHTS, _REACH, ["pay"], 3))
    if "declined" in theme.features:
        return ErasureScript(
            **setting, customers=(CustomerScript(True, attempts=("refuse", "act-and-raise")),)
        )
    if "each class" in theme.features:
        return ErasureScript(**setting, customers=_IN_DOUBT)
    if "unfinished" in theme.features:
        return ErasureScript(**setting, customers=(_UNFINISHED,))
    return ErasureScript(**setting, customers=(customer(True), customer(False)))


class Erasures(Workload):
    name, layer, script_type, themes, cycles = "erasures", "agent", ErasureScript, _THEMES, 1
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, ErasureScript)
        self._scripts: dict[Customer, CustomerScript] = {}
        self._matters: dict[Customer, Matter] = {}
        for number, it in enumerate(customers := world.episode.customers, 1):
            is_alone = not any(it.is_guarded for it in self._matters.values())
            is_guarded = it.is_guarded and (is_alone or not any(it.is_pruned for it in customers))
            run, name = Run(f"customer{number}@example.com"), f"customer {number}"
            run.calls.append(Call(f"the payment to {name}", run, 0, "pay", it.effect_class, None, None))
            self.ledger.customers.append(customer := Customer(name, run, it.has_a_note, it.is_pruned))
            self._scripts[customer] = it
            is_keyed = it.is_keyed and not (it.is_pruned or any(it.is_guarded for it in customers))
            self._matters[customer] = Matter(
                run.id, is_guarded, it.is_gated, it.has_a_note, it.is_delegated, is_keyed, it.effect_class
            )

    def actors(self) -> Sequence[Actor]:
        return [actor(it) for it in self._matters for actor in (self._worker, self._operator)]

    def progress(self) -> int:
        verdicts = sum(len(it.answers) + len(it.rulings) for who in self._matters for it in who.run.calls)
        return super().progress() + verdicts

    def _worker(self, customer: Customer) -> Actor:
        """It goes on after the work is done, as a queue does that delivers a message again."""
        who = self.random.choice(("worker 1", "worker 2"))
        for pause in self.persisting(who):
            yield pause
            if (told := (yield from self._serve(who, customer))) == "erased":
                return
            yield 2.0 * (told == "refused" or self._scripts[customer].effect_class != "irreversible")

    def _serve(self, who: str, customer: Customer) -> Actor:
        job = yield Do(
            who, f"serve {customer.name}", customer.run, erasures.serve, (self._matters[customer],)
        )
        if not has_raised(job):
            self.confirm(job)
            customer.told.append((job, job.result))
            if job.result == "erased":
                customer.gone = min(customer.gone, job.ended)
        return job.result

    def _operator(self, customer: Customer) -> Actor:
        """They try to erase it in each state that they find it in, and only then attend to it."""
        matter, call = self._matters[customer], customer.run.calls[0]
        for pause in self.persisting("operator"):
            yield pause
            yield from self._search("operator", [customer])
            seen = (yield Do("operator", "status", customer.run, erasures.look, (matter,))).result
            if not isinstance(seen, Seen):
                continue
            if seen.state == "erased":
                customer.gone = min(customer.gone, len(self.world.story))
            if call.attempts or customer.is_pruned or self._scripts[customer].is_hurried:
                yield from self._erase(customer, seen.state == "completed")
            if customer.erased < NEVER:
                return
            happened = None if seen.state == "waiting" else self.truth_about(call)
            if seen.call and (
                seen.state == "waiting" or (seen.state in ("blocked", "unknown") and happened is not None)
            ):
                verdicts = call.answers if happened is None else call.rulings
                verdicts.append(Verdict(len(self.world.story), happened is not False))
                yield Do("operator", "answer", customer.run, erasures.answer, (matter, seen.call, happened))

    def _search(self, who: str, customers: Sequence[Customer]) -> Actor:
        job = yield Do(who, "search", None, erasures.search, ([self._matters[it] for it in customers],))
        for customer, found in () if has_raised(job) else zip(customers, job.result, strict=True):
            if found:
                self.ledger.searches.append(Search(job, customer.name, *found))

    def _erase(self, customer: Customer, is_finished: bool) -> Actor:
        matter, run = self._matters[customer], customer.run
        if customer.ordered == NEVER:
            if customer.is_pruned and not is_finished and self._scripts[customer].is_awaited:
                return
            if customer.is_pruned:
                is_timely = run.attempts and not self.world.episode.faults  # A stall would age it meanwhile.
                words = matter, run.attempts[-1].clock if is_timely else None
                yield Do("operator", "prunes that leave it out", run, erasures.prune_nothing, words)
            else:
                nobody = matter._replace(address="nobody")
                yield Do("operator", "delete, with a mistyped id", run, erasures.delete, (matter, nobody))
            if (yield Do("operator", "status", run, erasures.look, (matter,))).result == Seen("erased"):
                customer.gone = min(customer.gone, len(self.world.story))
        customer.ordered = min(customer.ordered, len(self.world.story) + 1)
        if customer.is_pruned:
            was_gone = customer.gone < NEVER  # Then this only finishes a scrub.
            job = yield Do("operator", f"prune {customer.name}", run, erasures.prune, (matter,))
            is_done = job.result is True or (was_gone and not has_raised(job))
        else:
            gone = [it for who, it in self._matters.items() if who.erased < NEVER]
            meant = *(it for it in gone if it.is_guarded == matter.is_guarded), matter
            job = yield Do("operator", f"delete {customer.name}", run, erasures.delete, meant)
            is_done = not has_raised(job)
            customer.refusals += [job.result.code] if is_refused(job) else []
        if is_done:
            customer.erased, customer.gone = job.ended, min(customer.gone, job.ended)
            self._look_at_the_files(customer)

    def _look_at_the_files(self, customer: Customer) -> None:
        folder, address = self.world.place.folder, customer.run.id.partition("@")[0]
        for path in sorted(folder.rglob("*")):
            if address in path.name or (path.is_file() and address.encode() in path.read_bytes()):
                customer.traces.append((len(self.world.story), str(path.relative_to(folder))))

    def tidy_up(self) -> Actor:
        """A last run stays, and waits, so that the index has one to keep through the last power cut."""
        run = Run("last@example.com")
        self._matters[last := Customer("the last customer", run, False, False)] = Matter(
            run.id, False, True, False
        )
        yield from self._serve("worker 1", last)

    def look_back(self) -> Actor:
        yield from self._search(AUDITOR, list(self._matters))
        for customer in self.ledger.customers:
            yield from self._serve(AUDITOR, customer)
            self._look_at_the_files(customer)
            if self._matters[customer].is_keyed and customer.run.attempts:
                words = self._matters[customer]._replace(is_gated=False), f"after {customer.name}"
                yield Do(AUDITOR, "another run, with its key", customer.run, erasures.serve, words)

    def read_everything(self) -> Actor:
        looks = [Do(AUDITOR, "status", None, erasures.look, (it,)) for it in self._matters.values()]
        return (yield from self.unless_refused(looks))

    def describe(self, result: Any) -> str:
        return result.state if isinstance(result, Seen) else str(result or "")

    def disturb(self, kind: str, process: Process, thread: int) -> None:
        if kind == "peer" and (run := self.world.run_in(process)):
            self.world.start(self._serve("worker 2", next(it for it in self._matters if it.run is run)))

    def _customer(self, caller: Caller) -> Customer:
        return next(it for it in self._matters if it.run is caller.run)

    def on_entered(self, caller: Caller, key: str) -> Part:
        customer = self._customer(caller)
        (call,) = customer.run.calls
        conduct = [*self._scripts[customer].attempts[len(call.attempts) :], "succeed"][0]
        call.attempts.append(attempt := self.attempt(caller, f"enters {call.name}", key, None, {}))
        if self._matters[customer].is_guarded and conduct in ("succeed", "act-and-raise"):
            customer.finished = min(customer.finished, attempt.entered)
        number = self.follow(caller, call.name, "pay", attempt, is_async=False)
        return Part(number, conduct, None, {}, _SLOW * self._scripts[customer].is_slow)

    def on_answered(self, caller: Caller) -> None:
        customer = self._customer(caller)
        customer.finished = min(customer.finished, len(self.world.story))
