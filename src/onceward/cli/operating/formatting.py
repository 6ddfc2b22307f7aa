"""Reports as lines of text. Whatever a model or a tool wrote stays within its line, and stays text."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from onceward.cli.plain import printable

if TYPE_CHECKING:
    from onceward.agent.operating.history import Event
    from onceward.cli.operating.operator import Report

CLIP_AT = 160
NODES_SHOWN = 20
_ENDED = ("completed", "failed", "cancelled", "escalated", "denied")
_CALL_LABELS = {"running": "in flight", "not-started": "not started"}


def show(lines: Iterable[str]) -> None:
    encoding = sys.stdout.encoding
    for line in lines:
        print(printable(line).replace("\n", "\\n").encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def overview(report: "Report") -> Iterator[str]:
    """What has ended takes a line. What has not comes last, where the eye falls."""
    everything = report["runs"] + report["guarded"] + report["subjects"]
    sections = [
        [*status(it)] for it in everything if it["state"] not in _ENDED or it["unknown"] or it["in_flight"]
    ]
    brief = [
        f"{_title(it)}; spent {_spending(it)}"
        for it in everything
        if it["state"] in _ENDED and not (it["unknown"] or it["in_flight"])
    ]
    brief += [f"{it['run_id']}: unreadable; {it['error']}" for it in report["unreadable"]]
    for at, section in enumerate(filter(None, [brief, *sections])):
        yield from ["", *section] if at else section
    if not brief and not sections:
        yield "This store has no runs."


def status(report: "Report") -> Iterator[str]:
    yield _title(report)
    for label, lines in _rows(report):
        for at, line in enumerate(lines):
            yield f"  {'' if at else label:11} {line}"


def _title(report: "Report") -> str:
    return f"{report['run_id']}: {report['state']}"


def _rows(report: "Report") -> Iterator[tuple[str, Iterable[str]]]:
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
    yield "next", report["next"]
    if report["state"] == "ready" and "guarded" in report:
        yield "next", ["make the call again"]
    elif report["state"] == "ready" or report["code"] in ("model-error", "effect-in-doubt"):
        yield "next", [f"run your program again: agent.run(run_id={report['run_id']!r}) resumes"]


def _call(call: "Report", run_state: str) -> Iterator[str]:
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


def _nodes(nodes: Mapping[str, "Report"]) -> Iterator[str]:
    by_urgency = sorted(
        nodes.items(), key=lambda it: it[1]["phase"] not in ("interrupted", "failed", "started")
    )
    for name, node in by_urgency[:NODES_SHOWN]:
        notes = [node["phase"], *node["causes"], node["exhausted"] and f"out of {node['exhausted']}"]
        yield f"{name}: {', '.join(filter(None, notes))}"
    if len(nodes) > NODES_SHOWN:
        yield f"and {len(nodes) - NODES_SHOWN:,} more, which --json lists"


def _spending(report: "Report") -> str:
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


def answer(given: "Report") -> str:
    verb = "approved" if given["approved"] else "denied"
    call = f"{given['tool']} ({given['id']})"
    if given.get("arguments") is not None:
        call += ", with your arguments, which are checked before it runs" * (not given["repeated"])
    return f"{call} was already {verb}." if given["repeated"] else f"{verb.capitalize()} {call}."


def ruling(report: "Report") -> str:
    given = report["resolved"]
    said = "happened" if given["happened"] else "did not happen"
    then = "It will not run again" if given["happened"] or report["state"] in _ENDED else "It may run again"
    return f"Recorded that {given['tool']} ({given['id']}) {said}. {then}."


def cancellation(report: "Report") -> str:
    said = "Cancelled. Nothing is in flight."
    if running := len(report["in_flight"]):
        said = f"Cancelled, with {_amounts({'calls': running})} still in flight. Late results are recorded."
    if unknown := len(report["unknown"]):
        said += f" Nobody knows whether {_amounts({'calls': unknown})} happened."
    return said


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
