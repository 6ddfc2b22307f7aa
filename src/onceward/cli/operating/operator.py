"""One store's runs, guarded calls and plain `Kernel` subjects, as the reports that the commands print."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from attrs import asdict
from attrs.filters import exclude

from onceward.agent.log.overdue import STILL_RUNNING
from onceward.agent.operating import erasing as run_erasing
from onceward.agent.operating import status
from onceward.agent.operating.finding import RUNS, open_run
from onceward.agent.operating.history import Event
from onceward.agent.runs import Runs
from onceward.cli.operating import filters, guarded, limits, subjects
from onceward.cli.operating.formatting import Report
from onceward.cli.operating.overview import Overview
from onceward.guard import erasing as call_erasing
from onceward.guard import operating as guard
from onceward.guard.log import CallLog
from onceward.kernel.authority.inputs import identifier
from onceward.kernel.errors import InvalidInput, Refused
from onceward.runner import erasing, listing
from onceward.runner.commands import command
from onceward.runner.erasing import Erasure
from onceward.runner.kernel import Kernel
from onceward.runner.listing import Selection
from onceward.runner.transaction import Transaction
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.backend import FORMAT, Migrating
from onceward.stores.bundles import RUN_PREFIX
from onceward.stores.urls import open_backend, open_for_reading, without_password


def _whereabouts(log: Transaction) -> Report:
    return {"since_ms": log.since_ms, "worker": log.logs.worker or None}


class Operator:
    """A name means a guarded call or a run if there is one, and otherwise a subject."""

    def __init__(self, named_url: str | None, usual_url: str, *, only_reads: bool):
        url = usual_url if named_url is None else named_url
        self._store_option = () if url == usual_url else ("--store", without_password(url))
        self._backend = open_for_reading(url) if only_reads else open_backend(url, create=False)
        self._runs = Runs(self._backend)
        self._runs.command_options = self._store_option
        self._store = AuthorityStore(self._backend)
        self._kernel = Kernel(self._store)

    def overview(self, wanted: Selection, *, shows_all: bool) -> Report:
        overview = Overview(self._backend, wanted, shows_all=shows_all)
        return overview.report(
            self._of_run, lambda id: self._of_call(CallLog(self._backend, id)), self._of_subject
        )

    def status(self, name: str) -> Report:
        if log := guard.find(self._backend, name):
            return self._of_call(log)
        return self._of_run(name) if self._is_run(name) else self._of_subject(name)

    def events(self, name: str) -> Iterator[Event]:
        if log := guard.find(self._backend, name):
            return guarded.events(log)
        return self._runs.log(name) if self._is_run(name) else subjects.events(self._store, name)

    def answer(
        self,
        name: str,
        call: str | None,
        *,
        approved: bool,
        reason: str,
        by: str,
        arguments: Report | None = None,
    ) -> Report:
        if log := guard.find(self._backend, name):
            if arguments is not None:
                raise InvalidInput(
                    "invalid-argument", "a guarded call runs with its caller's arguments, or not at all"
                )
            repeated = guard.answer(log, name := call or name, approved=approved, by=by, reason=reason)
            given = {"id": name, "tool": log.name, "approved": approved, "by": by, "repeated": repeated}
            return self._of_call(log) | {"answer": given}
        if not self._is_run(name):
            raise Refused("not-waiting", f"{name!r} is a Kernel subject, and only runs wait for approval")
        give = partial(self._runs.approve, arguments=arguments) if approved else self._runs.deny
        answer = give(name, call, reason=reason, by=by)
        fields = {key: getattr(answer, key) for key in answer.__struct_fields__}
        return self._of_run(name) | {"answer": fields}

    def resolve(self, name: str, effect: str | None, *, happened: bool, value: str | None, by: str) -> Report:
        if log := guard.find(self._backend, name):
            guard.resolve(log, effect or name, happened=happened, result=value, by=by)
            resolved = {"id": effect or name, "tool": log.name}
        elif self._is_run(name):
            call = self._runs.resolve(name, effect, happened=happened, value=value, by=by)
            resolved = {"id": call.id, "tool": call.tool}
        else:
            resolved = subjects.resolve(
                self._kernel, self._store, name, effect, happened, value, self._store_option
            )
        return self.status(name) | {"resolved": resolved | {"happened": happened}}

    def raise_limit(self, name: str, limit: str, by: str | None) -> Report:
        if guard.find(self._backend, name):
            raise Refused("not-a-run", f"{name} is a guarded call; raise its `limits` in the program")
        if not self._is_run(name):
            raise Refused("run-not-found", f"{name!r} is a Kernel subject: run its `raise-limit` operation")
        self._runs.raise_limit(name, by=by, **limits.parse(limit))
        return self._of_run(name)

    def cancel(self, name: str, by: str) -> Report:
        if guard.find(self._backend, name):
            raise Refused("not-a-run", f"{name} is a guarded call; `deny` or `resolve` answers it")
        if self._is_run(name):
            self._runs.cancel(name, by=by)
        elif self._kernel.status(name).ending != "stop":
            self._kernel.cancel(name)
        return self.status(name)

    def delete(self, names: Sequence[str], *, scrub: bool) -> Report:
        erasing.delete(self._backend, names, self._erasure, scrub=scrub)
        return {"erased": list(names)}

    def delete_threads(self, names: Sequence[str], *, scrub: bool) -> Report:
        with erasing.scrubbing(self._backend, scrub=scrub):
            erased = [it for name in names for it in (*self._runs.delete_thread(name, scrub=False), name)]
        return {"erased": erased}

    def prune(self, wanted: Selection, *, dry_run: bool, with_memory: bool) -> Report:
        with erasing.scrubbing(self._backend, scrub=not dry_run):
            runs = run_erasing.prune(self._backend, wanted, dry_run=dry_run, with_memory=with_memory)
            calls = call_erasing.prune(self._backend, filters.for_guarded_calls(wanted), dry_run=dry_run)
        passed_over, call_ids = runs.passed_over | calls.passed_over, sorted({*runs.guarded, *calls.ids})
        return {"dry_run": dry_run, "runs": runs.ids, "guarded": call_ids, "passed_over": passed_over}

    def migrate(self) -> Report:
        if (migrate := getattr(self._backend, Migrating.migrate.__name__, None)) is None:
            raise Refused("cannot-migrate", f"the backend {type(self._backend).__name__} has only one format")
        migrate()
        return {"format": FORMAT, "indexed": listing.index_the_rest(self._backend, RUNS)}

    def close(self) -> None:
        self._backend.close()

    def _erasure(self, name: str) -> Erasure:
        if log := guard.find(self._backend, name):
            return call_erasing.erasure(log)
        if not self._is_run(name):
            raise Refused("cannot-erase", f"{name!r} is a Kernel subject, and those are never erased")
        return run_erasing.erasure(open_run(self._backend, name))

    def _is_run(self, name: str) -> bool:
        """Raises `Refused` if it is not a subject either."""
        for prefix in (RUN_PREFIX, PREFIX):
            if self._backend.read(prefix + identifier("a run id", name), 0, 0) is not None:
                return prefix == RUN_PREFIX
        close = get_close_matches(name, self._runs.ids() + self._kernel.subjects(), n=1)
        hint = f"did you mean {close[0]!r}?" if close else "`onceward status` lists them"
        raise Refused(
            "run-not-found", f"there is no run, guarded call or subject {name!r} in this store; {hint}"
        )

    def _of_run(self, run_id: str) -> Report:
        run = open_run(self._backend, run_id)
        return self._completed(
            asdict(status.as_it_stands(run), filter=exclude("messages")) | _whereabouts(run)
        )

    def _of_call(self, log: CallLog) -> Report:
        return self._completed(guarded.report(log) | _whereabouts(log))

    def _of_subject(self, name: str) -> Report:
        return self._completed(subjects.report(self._store, name))

    def _completed(self, report: Report) -> Report:
        for key, state in (("waiting", "waiting"), ("unknown", "unknown"), ("in_flight", "running")):
            report[key] = [call for call in report["calls"] if call["state"] == state]
        return report | {"next": list(self._next_commands(report))}

    def _next_commands(self, report: Report) -> Iterator[str]:
        if report["state"] in ("completed", "failed", "cancelled", "escalated") and "nodes" in report:
            return  # A subject that has ended takes no operation.
        for call in report["calls"]:
            names = (call["id"], None) if "guarded" in report else (report["run_id"], call["id"])
            if call["state"] == "unknown" and call["needs_ruling"]:
                yield self._command("resolve", *names, "--happened")
                if call["error"] != STILL_RUNNING:  # It would be refused.
                    yield self._command("resolve", *names, "--not-happened")
            elif call["state"] == "waiting":
                yield self._command("approve", *names)
                yield self._command("deny", *names)
        if report["code"] == "budget-exhausted":
            for limit in limits.suggestions(report["used"], report["limits"], report["detail"]):
                yield self._command("raise-limit", report["run_id"], limit)
        if report["code"] in ("budget-exhausted", "run-mismatch"):
            yield self._command("cancel", report["run_id"])

    def _command(self, verb: str, run_id: str, call: str | None = None, *options: str) -> str:
        return command(verb, run_id, call, *options, *self._store_option)
