"""Runs and a guarded function ask for payments under a few keys. People approve, edit, rule and cancel."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Literal

from attrs import field, frozen
from attrs.validators import in_

from onceward.agent.models import ToolCall
from onceward.agent.outcomes import CallStatus
from onceward.model.promises.endings import ENDED
from onceward.model.promises.ledger import NEVER, Call, Job, Payment, Run, Verdict
from onceward.tooling.simulation.drawing import Author, Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import payments
from onceward.tooling.simulation.inside.payments import CUT_OFF, THRESHOLDS, UNFORESEEN, Shop
from onceward.tooling.simulation.inside.work import Part
from onceward.tooling.simulation.processes import Process
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised, is_refused
from onceward.tooling.simulation.world import Actor, Caller, Do, World

Answer = Literal["approve", "deny", "edit", "mistype"]
Conduct = Literal["succeed", "refuse", "raise", "act-and-raise"]
_SMALL, _LARGE = 900, 9_000
_MISTYPED: tuple[Answer, ...] = ("mistype",) * 3
_THEMES = (
    Theme(("pay",), (("kill", "acted"),), ("alike",), "KEY-1"),
    Theme(features=("alike", "raises"), hard_case="KEY-2"),
    Theme(features=("unforeseen", "fixed"), hard_case="ASK-4"),
    Theme(features=("edited",), hard_case="ASK-5"),
    Theme(features=("edited", "signs")),
    Theme(features=("edited", "raises"), hard_case="ASK-6"),
    Theme(features=("wrong",), hard_case="SHAPE-1"),
    Theme(features=("wrong", "cut", "alike", "awaited", "calm")),
    Theme(faults=(("deploy", "asked"),), features=("large", "early")),
    Theme(features=("rival", "calm")),
    Theme(("pay",), (("kill", "acted"),), ("alike", "awaited")),
    Theme(features=("alike", "raises", "acts", "probe", "calm")),
    Theme(features=("alike", "raises", "served", "sqlite", "file")),
    Theme(features=("changed", "fixed")),
)
# The program that a payer begins under, and the one that is deployed once it first has to wait.
_CHANGES: dict[str, tuple[Shop, Shop]] = {
    "another key": (Shop(has_a_probe=True), Shop(has_a_probe=True, key="new ")),
    "no key": (Shop(has_a_probe=True), Shop(has_a_probe=True, key=None)),
    "a key": (Shop(has_a_probe=True, key=None), Shop(has_a_probe=True)),
    "another class": (Shop(has_a_probe=True, key=None), Shop(key=None, is_resent=True)),
    "another class, under a key": (Shop(has_a_probe=True), Shop(is_resent=True)),
    "no tool": (Shop(has_a_probe=True, key=None), Shop(can_pay=False)),
    "a parameter": (Shop(), Shop(has_a_memo=True)),
}
_MAY_BE_REFUSED = ("another class", "another class, under a key", "no tool")
_WEIGHTS: dict[Kind, int] = {
    "kill": 5, "power-cut": 1, "interrupt": 2, "store-busy": 2, "write-unknown": 2, "stall": 3, "cancel": 1,
    "deploy": 1,
}  # fmt: skip
_LOGGED_AS = {"approve": "approved", "deny": "denied", "resolve": "resolved", "cancel": "ended"}


@frozen
class PayerScript:
    order: str = "7"
    cents: int = _SMALL
    is_guarded: bool = False  # It calls a guarded function, and is no run.
    has_a_sibling: bool = False
    answers: tuple[Answer, ...] = ()  # After these, it is approved.
    wrong_answers: int = 0
    is_cut: bool = False  # Its first answer, if that is wrong, comes in two pieces.
    signs: tuple[int, ...] = ()  # Where its reply has other calls that need approval.
    is_late: bool = False  # It waits for the first ruling, or until another payer is done.
    change: str = field(default="", validator=in_(("", *_CHANGES)))


@frozen
class PaymentScript(Episode):
    payers: tuple[PayerScript, ...] = ()
    attempts: tuple[Conduct, ...] = ()  # Of all the payments together. After these, each succeeds.
    is_awaited: bool = False  # And streamed.
    is_served: bool = False
    has_a_probe: bool = False
    is_ruled_as_guarded: bool = False  # A run's first doubt is, and that run then lies still for a while.


def _draw_script(random: Random, values: Values, theme: Theme) -> PaymentScript:
    author = Author(random, values, theme)
    count = len(UNFORESEEN) if author.has("unforeseen") else random.choice((2, 2, 3))
    payers = [_draw_payer(author, is_first=not it) for it in range(count)]
    conducts: list[Conduct] = ["succeed", "refuse", "raise", "act-and-raise"]
    attempts = [random.choice(conducts[2 + author.has("acts") :])] * author.has("raises") + random.sample(
        conducts, random.randint(0, 2)
    )
    if author.has("rival"):
        attempts = ["raise"]
        payers = [PayerScript(), PayerScript("7", _SMALL + 1, author.chance(0.3), is_late=True)]
    if author.has("changed"):
        amounts = {it: _LARGE if it == "a parameter" else _SMALL for it in _CHANGES}
        attempts, payers = [], [PayerScript(it, cents, change=it) for it, cents in amounts.items()]
        payers += [PayerScript(""), PayerScript("edited", _LARGE, answers=("edit",), change="a parameter")]
    reach: dict[Point, int] = {"calling": 2, "acted": 2, "model": 5, "writing": 16, "written": 16, "disk": 16}
    is_awaited = author.has("awaited", 0.15)
    weights = {
        kind: it
        for kind, it in _WEIGHTS.items()
        if kind != "interrupt" or not (is_awaited or author.has("served"))
    }
    setting = draw_setting(random, theme, Chances(weights, reach | {"asked": 2}, ("pay",), 3))
    return PaymentScript(
        **setting,
        is_served=author.has("served"),
        has_a_probe=author.has("probe", 0.2 * (not theme.hard_case and not author.has("served"))),
        payers=tuple(payers),
        attempts=tuple(attempts),
        is_awaited=is_awaited,
        is_ruled_as_guarded=author.has("rival") or author.chance(0.25),
    )


def _draw_payer(author: Author, *, is_first: bool) -> PayerScript:
    random = author.random
    if author.has("large"):
        return PayerScript(
            author.deal("orders", "789"), _LARGE, answers=(random.choice(("approve", "deny")),)
        )
    if author.has("unforeseen"):
        return PayerScript(str(cents := author.deal("unforeseen", UNFORESEEN)), cents)
    if not (is_first or "alike" in author.theme.features) and author.chance(0.35):
        return PayerScript("7", random.choice((_SMALL, _SMALL, _SMALL + 1)), is_guarded=True)
    wrong = random.choice((1, 3) if is_first and author.has("wrong") else (0, 0, 0, 0, 1, 4))
    if author.has("alike", 0.2):
        return PayerScript(wrong_answers=wrong + author.has("cut"), is_cut=author.has("cut"))
    if is_first and author.has("edited"):
        edits: tuple[Answer, ...] = (*_MISTYPED[: 3 if author.has("signs") else random.randint(0, 2)], "edit")
        return PayerScript("7", _LARGE, False, True, edits, wrong, signs=(0, 3) * author.has("signs"))
    cents = random.choice((_SMALL, _SMALL + 1, _LARGE))
    answers: list[Answer] = ["approve", "deny", "edit", "mistype"]
    return PayerScript(
        random.choice("7778"), cents, False, author.chance(0.4), (*random.sample(answers, 2),), wrong
    )


class Payments(Workload):
    name, layer, script_type, themes, cycles = "payments", "agent", PaymentScript, _THEMES, 1
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, PaymentScript)
        self._conducts, self._scripts = list(world.episode.attempts), dict[Payment, PayerScript]()
        self._script, self._shop = world.episode, Shop(1, world.episode.has_a_probe)
        self.customers, self._sent_keys = len(world.episode.payers), set[str]()
        self._seen_waiting: set[Payment] = set()
        self._is_deployed: dict[Payment, bool] = {}  # Its own change. That is undone if the run is refused.
        self._was_cancelled = False  # A second cancel would change nothing, and so not be logged.
        self._keys = Run("the keys")  # A call is one call, whichever run makes it.
        self.ledger.runs.append(self._keys)
        for number, it in enumerate(world.episode.payers):
            waits = None if it.cents in UNFORESEEN else it.cents > THRESHOLDS[1]
            asked = it.order, it.cents
            payment = Payment(
                Run(f"r{number}"), asked, not it.is_guarded and waits, it.has_a_sibling, it.wrong_answers
            )
            self.ledger.payments.append(payment)
            self._scripts[payment] = it

    def actors(self) -> Sequence[Actor]:
        payers = [self._see_through(it, f"worker {1 + at % 2}") for at, it in enumerate(self.ledger.payments)]
        return (
            payers + [self.server("server", payments.serve, lambda: (self._shop,))] * self._script.is_served
        )

    def _see_through(self, payment: Payment, who: str) -> Actor:
        step = self._call_guarded if self._scripts[payment].is_guarded else self._resume
        is_late = self._scripts[payment].is_late and payment is not self.ledger.payments[0]
        while is_late and self.customers == len(self._scripts) and not self._has_a_ruling():
            yield 0.1
        for pause in self.persisting(who):
            yield pause
            if (yield from step(payment, who)):
                break
        self.customers -= 1

    def _has_a_ruling(self) -> bool:
        return any(it.accepted < NEVER for call in self._keys.calls for it in call.rulings)

    def progress(self) -> int:
        return super().progress() + sum(len(it.answers) + len(it.signed) for it in self.ledger.payments)

    def _call_guarded(self, payment: Payment, who: str) -> Actor:
        job = yield Do(
            who, f"pay{payment.asked}", payment.run, payments.call_guarded, (self._shop, *payment.asked)
        )
        how, text = ("raised", "") if has_raised(job) else job.result
        if not has_raised(job):
            self.confirm(job)
        if how == "returned":
            payment.told.append((job.ended, text, False))
        elif how == "unknown":
            payment.doubted.append((job, call := self._call(payment.asked)))
            yield from self._rule_as_guarded(who, text, call)
        return how in ("returned", "refused")

    def _rule_as_guarded(self, who: str, name: str, call: Call) -> Actor:
        verdict = self._ruling(call)
        wish = Do(
            who, f"resolve {name}", None, payments.resolve_guarded, (name, verdict.is_yes, verdict.seen)
        )
        self._enter((yield wish), call.rulings, verdict)

    def _resume(self, payment: Payment, who: str) -> Actor:
        """Says whether the run has ended."""
        verb: Callable[..., object] = payments.stream if self._script.is_awaited else payments.run
        verb = payments.submit if self._script.is_served else verb
        change = self._scripts[payment].change
        shop = _CHANGES[change][self._is_deployed.get(payment, False)] if change else self._shop
        job = yield Do(who, f"{verb.__name__} {payment.run.id}", payment.run, verb, (shop, payment.run.id))
        self._is_deployed.setdefault(payment, True)
        if is_refused(job) and job.result.code == "run-mismatch" and change in _MAY_BE_REFUSED:
            self._is_deployed[payment] = False
        if has_raised(job):
            return False
        if verb is payments.stream and job.result[0] == "completed":
            payment.streamed.append((job.ended, *job.result[3:]))
        if job.result[0] in ENDED:
            payment.endings.append((job.ended, job.result[0], job.result[2]))
            return True
        if self._doubts_in(job, payment) and self._script.is_ruled_as_guarded and not self._has_a_ruling():
            job = yield Do("operator", "status", None, payments.guarded_doubts)
            for name, arguments in () if has_raised(job) else job.result:
                yield from self._rule_as_guarded("operator", name, self._call(arguments))
            if self._has_a_ruling():
                yield 3.0
                return False
        # Meanwhile another run may meet the same doubt, or settle it.
        yield 0.2 if payment is self.ledger.payments[0] else self.random.choice((0.0, 0.2, 3.0, 3.0))
        job = yield from self._look(payment, who)
        for status, call in self._doubts_in(job, payment):
            verdict = self._ruling(call)
            options = {"happened": verdict.is_yes, "value": verdict.seen}
            self._enter(
                (yield from self._say(payment, "resolve", [status.id], options)), call.rulings, verdict
            )
            for other in [
                it for it in self.ledger.payments if it.doubted and not self._scripts[it].is_guarded
            ]:
                self._doubts_in((yield from self._look(other, "operator")), other)
                yield from self.search_for("operator", other.run)
        for status in () if has_raised(job) else [it for it in job.result[1] if it.state == "waiting"]:
            if status.tool != "pay":
                yield from self._say(payment, "approve", [status.id], {})
                continue
            self._seen_waiting.add(payment)
            payment.may_be_let_through = False
            if not self.is_put_off("operator"):
                yield from self._answer(payment, status)
        return False

    def _look(self, payment: Payment, who: str) -> Actor:
        return (yield Do(who, f"status {payment.run.id}", payment.run, payments.status, (payment.run.id,)))

    def _doubts_in(self, job: Job, payment: Payment) -> list[tuple[CallStatus, Call]]:
        unknown = [
            it for it in (() if has_raised(job) else job.result[1]) if it.needs_ruling and it.tool == "pay"
        ]
        found = [(it, self._call((it.arguments["order"], it.arguments["cents"]))) for it in unknown]
        payment.doubted += [(job, call) for _, call in found]
        return found

    def _ruling(self, call: Call) -> Verdict:
        verdict = Verdict(len(self.world.story), call.has_acted, seen=call.result if call.has_acted else None)
        call.rulings.append(verdict)
        return verdict

    def _answer(self, payment: Payment, status: CallStatus) -> Actor:
        how = [*self._scripts[payment].answers[len(payment.answers) :], "approve"][0]
        order, cents = payment.asked
        edits: dict[str, Any] = {"edit": _SMALL, "mistype": str(_SMALL)}
        options = {"arguments": {"order": order, "cents": edits[how]}} if how in edits else {}
        seen = None if how == "mistype" else (order, edits.get(how, cents))
        payment.answers.append(verdict := Verdict(len(self.world.story), how != "deny", seen=seen))
        payment.defaults_shown.append(status.arguments.get("memo", ""))
        job = yield from self._say(payment, "deny" if how == "deny" else "approve", [status.id], options)
        self._enter(job, payment.answers, verdict)
        if not has_raised(job):
            other = {"arguments": {"order": order, "cents": _SMALL - 1}}
            words = "approve", [payment.run.id, status.id], other
            yield from self.contradict(Do("operator", "an edit", payment.run, payments.answer, words))

    def _say(self, payment: Payment, method: str, names: list[str], options: dict[str, Any]) -> Actor:
        by = f"person {len(self.world.story)}"
        words = method, [payment.run.id, *names], options | {"by": by}
        says = " ".join([method, payment.run.id, *names, *map(str, options.values())])
        job = yield Do("operator", says, payment.run, payments.answer, words)
        if not is_refused(job):
            payment.signed.append((_LOGGED_AS[method], by, not has_raised(job)))
        return job

    def _enter(self, job: Job, verdicts: list[Verdict], verdict: Verdict) -> None:
        if is_refused(job):
            verdicts.remove(verdict)
        elif not has_raised(job):
            verdict.accepted = job.ended

    def look_back(self) -> Actor:
        for payment in (it for it in self.ledger.payments if it.endings):
            yield from self._resume(payment, AUDITOR)
            job = yield Do(AUDITOR, "log", payment.run, payments.signatures, (payment.run.id,))
            payment.logged = None if has_raised(job) else job.result
        is_plain = not (self.ledger.disturbances or self._shop.has_a_probe)
        for it in self.ledger.payments if is_plain else ():
            if it.endings and not (it.attempts or it.answers) and it.told and not it.told[-1][2]:
                yield from self._erase_an_onlooker(it)

    def _erase_an_onlooker(self, payment: Payment) -> Actor:
        """It was only given another's result, which has to outlive it."""
        yield Do(AUDITOR, "delete", payment.run, payments.answer, ("delete", [payment.run.id], {}))
        job = yield Do(AUDITOR, "pay", payment.run, payments.call_guarded, (self._shop, *payment.asked))
        if job.result[0] != "returned":
            self.ledger.errors.append(
                (job.ended, f"a call went with {payment.run.id}, which had not made it")
            )

    def read_everything(self) -> Actor:
        wishes = [Do(AUDITOR, "status", it.run, payments.status, (it.run.id,)) for it in self.ledger.payments]
        return (yield from self.unless_refused(wishes, "run-not-found", "store-not-found"))

    def describe(self, result: Any) -> str:
        return str(result[0]) if isinstance(result, tuple) else ""

    def disturb(self, kind: Any, process: Process, thread: int) -> None:
        if kind == "interrupt":
            self.expose(self.world.running[thread].job, thread)
        elif kind == "deploy":
            self._shop = self._shop._replace(version=2)
            for it in self.ledger.payments:
                it.may_be_let_through = bool(it.needs_approval) and it not in self._seen_waiting
        elif kind == "cancel" and not self._was_cancelled and self.ledger.payments:
            self._was_cancelled = True
            self.world.start(self._say(self.ledger.payments[0], "cancel", [], {}))

    def _call(self, arguments: tuple[str, int]) -> Call:
        if (call := next((it for it in self._keys.calls if it.arguments == arguments), None)) is None:
            effect_class, result = (
                "probeable" if self._shop.has_a_probe else "irreversible",
                f"<paid {arguments}>",
            )
            call = Call(f"pay{arguments}", self._keys, 0, "pay", effect_class, arguments, result)
            self._keys.calls.append(call)
        return call

    def _payment(self, run_id: str) -> Payment:
        return next(it for it in self.ledger.payments if it.run.id == run_id)

    def on_asked(
        self, caller: Caller, run_id: str, turn: int, told: tuple[str, bool] | None
    ) -> str | list[ToolCall]:
        payment = self._payment(run_id)
        moment = self.world.tell(
            caller.process.name, f"asks the model of {payment.run.id}", told[0] if told else ""
        )
        payment.told += [(moment, *told)] if told else []
        if turn and payment.wrong_answers and self._scripts[payment].is_cut:
            turn -= 1
            if not turn:
                return CUT_OFF
        if turn:
            return '{"paid": true}' if turn > payment.wrong_answers else ('{"paid": 1}', "Paid.")[turn % 2]
        pay = ToolCall("pay", "pay", dict(zip(("order", "cents"), payment.asked, strict=True)))
        calls = [ToolCall("mail", "mail")] * payment.has_a_sibling + [pay]
        for place in self._scripts[payment].signs:
            calls.insert(place, ToolCall(f"sign{len(calls)}", "sign"))
        return calls

    def on_mailed(self, caller: Caller, run_id: str) -> None:
        self._payment(run_id).sibling_ran.append(self.world.tell(caller.process.name, "sends the mail"))

    def on_entered(
        self, caller: Caller, run_id: str, arguments: tuple[str, int], memo: str, key: str
    ) -> Part:
        call = self._call(arguments)
        attempt = self.attempt(caller, f"enters {call.name}", call.name, (arguments,), {})
        call.attempts.append(attempt)
        self._sent_keys.add(key)
        payment, attempt.default = self._payment(caller.job.run.id if caller.job.run else run_id), memo
        payment.attempts.append(attempt)
        conduct = self._conducts.pop(0) if self._conducts else "succeed"
        if self._scripts[payment].change and not payment.needs_approval and len(call.attempts) == 1:
            conduct = "act-and-raise"
        return Part(self.follow(caller, call.name, "pay", attempt, False), conduct, call.result, {})

    def on_probed(self, caller: Caller, arguments: tuple[str, int], key: str) -> object:
        """The bank knows a payment only by the idempotency key that it came with."""
        call = self._call(arguments)
        if call.has_acted and key not in self._sent_keys:
            return False
        return self.probe(caller, call, call.name, (arguments,), call.result)
