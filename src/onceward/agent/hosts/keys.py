"""Makes a call that has a key as `Guard` does, so that it is made once across all runs (KEY-1)."""

from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from onceward.agent.hosts import invoking
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches, keyed
from onceward.agent.log.attachments import result_value
from onceward.agent.log.claims import Job, Wait
from onceward.agent.log.notes import CallRef, Keyed
from onceward.agent.log.wrapping import in_order
from onceward.agent.spans import logger
from onceward.agent.tools.tool import Tool
from onceward.guard import claims
from onceward.guard.errors import InDoubt
from onceward.guard.function import as_guarded
from onceward.guard.key_caller import KeyCaller
from onceward.guard.ways import Outcome, Plainly
from onceward.kernel.authority.reports import Call, Done, Failed, Report, report_of, report_of_exception
from onceward.kernel.authority.requests import Effect
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.errors import InvalidInput, Refused, StoreError
from onceward.runner.functions import ToolContext, ToolError
from onceward.runner.owners import IdleOwners
from onceward.stores.errors import Erased

_REFUSALS = {
    "key-reused": "Not run: it is made only once for its key, which a call with other arguments has taken.",
    "approval-required": "Not run: the same call was made elsewhere, and waits there for approval.",
}


def under_its_key(
    pending: Pending, tool: Tool[..., Any], call: CallRef, job: Job, entry: Entry | None
) -> Job | None:
    """None if it is skipped, or waits for a ruling. Once started, a call keeps its key, or has none."""
    run, work = pending.run, job.effect
    note = keyed.noted(run, call.id)
    if entry is None and tool.key:
        try:
            if (todays := _note(pending, tool, call, in_order(work.payload))) != note:
                keyed.note(run, note := todays)
        except ToolError as error:
            batches.skip(run, call, str(error))
            return None
    if note is None:
        return job
    if entry and entry.unresolved and (it := keyed.standing(run, note)).state == "unknown":
        if it.needs_ruling:
            detail = f"nobody knew whether {call.tool} ({call.id}) happened"
            pending.claims.refusals.append(Refusal("reconciliation-required", detail))
            return None
        if not it.is_running and it.effect_class != as_guarded(tool.effect_class):
            pending.lacks(f"the {it.effect_class} tool {call.tool}, for {call.id}")
            return None
    asking = Effect(work.id, work.kind, work.payload, effect_class="idempotent-keyed", reserve=tool.reserve)
    return job._replace(effect=asking, act=partial(_act, pending, tool, call, note))


def _note(pending: Pending, tool: Tool[..., Any], call: CallRef, arguments: Any) -> Keyed:
    """Raises `ToolError`."""
    checked = tool.check(arguments, call.arguments)
    try:
        key, payload, whole = tool.under_its_key(checked, call.arguments, pending.context(call))
    except Exception as error:
        logger.warning("the key of %s raised", tool.name, exc_info=error)
        why = error.detail if isinstance(error, InvalidInput) else f"its key raised {type(error).__name__}"
        raise ToolError(f"Not run: {why}.") from None
    return Keyed(call.id, key, pending.idempotency_key(call.id), payload, None if whole == payload else whole)


async def _act(
    pending: Pending, tool: Tool[..., Any], asked: CallRef, note: Keyed, call: Call, wait: Wait
) -> Report:
    owners = IdleOwners(pending.run.backend)
    caller = _ToolCaller(pending, tool, asked, note, call, wait, owners)
    try:
        value, error = await caller.run()
    except Erased:
        return report_of(call, Failed(f"Not run. {keyed.ERASED}", {}))
    except StoreError as failure:  # A result is kept for the key's log, and the next resume finds it there.
        logger.warning("the log of %s failed", note.key, exc_info=failure)
        if caller.report and caller.report.kind != "raised":
            return caller.report
        return replace(
            report_of_exception(call, failure, StoreError), usage=caller.report.usage if caller.report else {}
        )
    finally:
        with suppress(StoreError):
            owners.release_all()
    if isinstance(error, Refused) and not isinstance(error, InDoubt):
        return report_of(call, Failed(_REFUSALS.get(error.code, f"Not run: {error.detail}."), {}))
    return caller.report or (report_of_exception(call, error) if error else report_of(call, Done(value, {})))


class _InTheWorker(Plainly):
    def __init__(self, wait: Wait):
        self._wait = wait

    async def sleep(self, seconds: float) -> None:
        await self._wait.sleep(seconds)


class _ToolCaller(KeyCaller):
    """`call` is the run's own effect. `report` is for that too, once the tool has been entered."""

    def __init__(
        self,
        pending: Pending,
        tool: Tool[..., Any],
        asked: CallRef,
        note: Keyed,
        call: Call,
        wait: Wait,
        owners: IdleOwners,
    ):
        intent = keyed.intent_of(note, as_guarded(tool.effect_class))
        super().__init__(intent, lambda: (pending.run.backend, owners), _InTheWorker(wait))
        self._invoke = partial(invoking.act, pending, tool, asked)
        self._note, self._call, self._wait = note, call, wait
        self._was_in_doubt = False
        self.report: Report | None = None

    def _decide(self) -> claims.Decision:
        """`Guard` would send a keyed effect again after it has raised. A tool has had its retries by then."""
        it = keyed.Standing("not-started") if self._log.is_new else keyed.standing_in(self._log, self._note)
        self._was_in_doubt = it.state == "unknown"
        return InDoubt(it.id) if it.needs_ruling else super()._decide()

    async def _probe(self, call: Call, context: ToolContext) -> Report:
        probe = Call("probe", self._call.effect)
        report = await self._invoke(True, probe, self._wait, key=context.idempotency_key)
        return replace(report, effect_id=call.effect.id)

    async def _execute(self, call: Call, context: ToolContext) -> tuple[Outcome, Report]:
        whole: list[Raw] = []

        def keep(result: object) -> object:
            """A guarded function of this name is given the value itself, if JSON can hold it."""
            from onceward.guard.results import Results

            with suppress(ValueError):
                whole.append(Results().encode(result))
            return result_value(result)

        self.report = report = await self._invoke(
            self._was_in_doubt, self._call, self._wait, key=context.idempotency_key, stored=keep
        )
        return Outcome(), replace(report, effect_id=call.effect.id, value=whole[0] if whole else report.value)

    def _stored(self, entry: Entry) -> Outcome:
        return Outcome(keyed.value_of(self._log, self._note, entry))
