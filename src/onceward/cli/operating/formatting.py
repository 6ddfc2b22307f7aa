"""Reports as lines of text. Whatever a model or a tool wrote stays within its line, and stays text."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from onceward.cli.plain import printable

if TYPE_CHECKING:
    from onceward.agent.operating.history import Event

Report = dict[str, Any]
CLIP_AT = 160
NODES_SHOWN = 20
_ENDED = ("completed", "failed", "cancelled", "escalated", "denied")
_BY_URGENCY = ("blocked", "waiting", "ready", "queued", "running")
_CALL_LABELS = {"running": "in flight", "not-started": "not started"}


def show(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding
    for line in lines:
        print(printable(line).replace("\n", "\\n").encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def is_done_with(report: Report) -> bool:
    return report["state"] in _ENDED and not (report["unknown"] or report["in_flight"])


def overview(report: Report, *, is_filtered: bool) -> Iterator[str]:
    """First what needs attention, the oldest first. Then a line for each that has ended, the latest first."""
    everything = sorted(report["runs"] + report["guarded"] + report["subjects"], key=itemgetter("since_ms"))
    unreadable = [f"{it['run_id']}: unreadable; {it['error']}" for it in report["unreadable"]]
    sections = [[*status(it)] for it in sorted(everything, key=_urgency) if not is_done_with(it)]
    ended = [
        f"{_title(it)}; spent {_spending(it)}; age {_age(it)}" for it in everything[::-1] if is_done_with(it)
    ]
    notes = ["Those that ended earlier are left out. --all lists them."] * report["more"]
    if not (everything or unreadable):
        notes.append("Nothing matches." if is_filtered else "This store has no runs.")
    if report["unindexed"]:
        runs = _amounts({"runs": report["unindexed"]})
        notes.append(f"This read {runs} of an earlier release in full. `onceward migrate` indexes them.")
    for at, section in enumerate(filter(None, [unreadable, *sections, ended, notes])):
        yield from ["", *section] if at else section


def _urgency(report: Report) -> int:
    if any(call["needs_ruling"] for call in report["unknown"]):
        return -1
    return _BY_URGENCY.index(report["state"]) if report["state"] in _BY_URGENCY else len(_BY_URGENCY)


def _age(report: Report) -> str:
    seconds = int(time.time() - report["since_ms"] / 1000)
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= size:
            return _amounts({unit: seconds // size})
    return "under a minute"


def status(report: Report) -> Iterator[str]:
    yield _title(report)
    for label, lines in _rows(report):
        for at, line in enumerate(lines):
            yield f"  {'' if at else label:11} {line}"


def _title(report: Report) -> str:
    return f"{report['run_id']}: {report['state']}"


def _rows(report: Report) -> Iterator[tuple[str, Iterable[str]]]:
    if report["code"] not in (None, "approval-required", "reconciliation-required", "cancelled"):
        yield "because", [f"{report['code']}: {report['detail']}"]
    if report.get("text"):
        yield "answer", [f"| {line}" for line in report["text"].split("\n")]
    if report["state"] != "completed":
        yield "finished", [f"{node}: {_clipped(text)}" for node, text in report.get("outputs", {}).items()]
    yield "nodes", _nodes(report.get("nodes", {}))
    for call in report["calls"]:
        yield _CALL_LABELS.get(call["state"], call["state"]), _call(call, report["state"])
    if "guarded" not in report or report["used"]:
        yield "spent", [_spending(report)]
    yield "age", [_age(report)]
    if report.get("worker") and report["state"] != "waiting" and not is_done_with(report):
        yield (
            "worker" if report["in_flight"] or report["state"] == "running" else "last worker",
            [report["worker"]],
        )
    yield "thread", filter(None, [report.get("thread")])
    yield "metadata", [f"{name}={value}" for name, value in report.get("metadata", {}).items()]
    yield "next", report["next"]
    if report["state"] == "ready" and "guarded" in report:
        yield "next", ["make the call again"]
    elif report["state"] == "ready" or report["code"] in ("model-error", "effect-in-doubt"):
        yield "next", [f"run your program again: agent.run(run_id={report['run_id']!r}) resumes"]


def _call(call: Report, run_state: str) -> Iterator[str]:
    """Arguments are never clipped: a person approves what they have read."""
    where = call.get("node") or (call["agent"] if "/" in call.get("agent", "") else None)
    yield f"{call['tool']} {_json(call['arguments'])}"
    names = [
        f"id {call['id']}",
        call.get("call_id") and f"the model's {call['call_id']}",
        where and f"in {where}",
    ]
    yield ", ".join(filter(None, names))
    if call.get("repeats"):
        yield f"A REPEAT of {call['repeats']}, which has the same arguments"
    if said := call["error"] or call.get("result"):
        yield f"{'error' if call['error'] else 'result'} {_clipped(said)}"
    if call.get("flagged"):
        yield "a late result contradicted what `resolve` was told"
    if call["state"] == "unknown" and not call["needs_ruling"] and run_state not in _ENDED:
        yield "it will be repeated or probed when the work resumes"


def _nodes(nodes: Mapping[str, Report]) -> Iterator[str]:
    by_urgency = sorted(
        nodes.items(), key=lambda it: it[1]["phase"] not in ("interrupted", "failed", "started")
    )
    for name, node in by_urgency[:NODES_SHOWN]:
        notes = [node["phase"], *node["causes"], node["exhausted"] and f"out of {node['exhausted']}"]
        yield f"{name}: {', '.join(filter(None, notes))}"
    if len(nodes) > NODES_SHOWN:
        yield f"and {len(nodes) - NODES_SHOWN:,} more, which --json lists"


def _spending(report: Report) -> str:
    is_run, limits = "turns" in report, report["limits"]
    # A run's `turns` are its model's. Those in `used` are the authority's own.
    used = report["used"] | ({"turns": report["turns"]} if is_run else {})
    parts = [
        f"{_number(amount)} of {_number(limits[name])} {name}" if name in limits else _amounts({name: amount})
        for name, amount in sorted(used.items(), key=lambda it: it[0] != "tokens")
        if amount or (is_run and name in limits)
    ]
    if unmetered := report.get("unmetered"):
        parts.append(f"and the true cost of {_amounts({'model calls': unmetered})} is not known")
    return ", ".join(parts) or "nothing"


def _amounts(amounts: Mapping[str, float]) -> str:
    return ", ".join(
        f"{_number(it)} {name.removesuffix('s') if it == 1 else name}" for name, it in amounts.items()
    )


def _number(amount: float) -> str:
    return f"{amount:,}" if isinstance(amount, int | float) else f"{amount:,f}"  # A Decimal, in full.


def answer(given: Report) -> str:
    verb = "approved" if given["approved"] else "denied"
    call = f"{given['tool']} ({given['id']})"
    if given.get("arguments") is not None:
        call += ", with your arguments, which are checked before it runs" * (not given["repeated"])
    return f"{call} was already {verb}." if given["repeated"] else f"{verb.capitalize()} {call}."


def ruling(report: Report) -> str:
    given = report["resolved"]
    said = "happened" if given["happened"] else "did not happen"
    then = "It will not run again" if given["happened"] or report["state"] in _ENDED else "It may run again"
    return f"Recorded that {given['tool']} ({given['id']}) {said}. {then}."


def cancellation(report: Report) -> str:
    said = "Cancelled. Nothing is in flight."
    if running := len(report["in_flight"]):
        said = f"Cancelled, with {_amounts({'calls': running})} still in flight. Late results are recorded."
    if unknown := len(report["unknown"]):
        said += f" Nobody knows whether {_amounts({'calls': unknown})} happened."
    return said


def pruning(report: Report) -> Iterator[str]:
    yield from (f"{name}: passed over; {why}" for name, why in report["passed_over"].items())
    verb = "would be erased" if report["dry_run"] else "erased"
    yield from (f"{name}: {verb}" for name in report["runs"] + report["guarded"])
    amounts = _amounts({"runs": len(report["runs"]), "guarded calls": len(report["guarded"])})
    yield f"With --yes, this would erase {amounts}." if report["dry_run"] else f"Erased {amounts}."


def migration(report: Report) -> str:
    return f"The store is at format {report['format']}. This indexed {_amounts({'runs': report['indexed']})}."


def event(it: "Event") -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(it.at_ms / 1000))
    return f"{it.record:>4}  {when}  {it.kind:9}  {it.id:16}  {' '.join(_particulars(it.data))}".rstrip()


def _particulars(data: Mapping[str, Any]) -> Iterator[str]:
    for key, value in data.items():
        if value in (None, "", {}):
            continue
        if key == "name":
            yield value
        elif key == "happened":
            yield "happened" if value else "did not happen"
        elif key == "limits":
            yield ", ".join(
                f"{name} to {'no limit' if it is None else _number(it)}" for name, it in value.items()
            )
        elif key == "by":
            yield f"by {value}"
        elif key == "repeats":
            yield f"(a repeat of {value})"
        elif key == "flagged":
            yield "(late, and against what `resolve` was told)"
        elif key == "result" and data["name"] == "model" and isinstance(value, dict):
            yield _reply(value)
        elif key not in ("usage", "call_id"):
            yield _clipped(value)
    if data.get("usage"):
        yield f"({_amounts(data['usage'])})"


def _reply(reply: Mapping[str, Any]) -> str:
    calls = ", ".join(call["name"] for call in reply.get("calls", ()))
    parts = [
        reply.get("kind"),
        reply.get("text") and _clipped(reply["text"]),
        calls and f"calls {calls[:CLIP_AT]}",
    ]
    return " ".join(filter(None, parts))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _clipped(value: object) -> str:
    text = _json(value)
    return text if len(text) <= CLIP_AT else f"{text[:CLIP_AT]}... ({len(text):,} characters)"
