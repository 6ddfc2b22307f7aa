"""The report of a check, for a person."""

import shlex
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp

from onceward.checker.counterparts import in_model, in_product
from onceward.checker.differences import ABSENT
from onceward.checker.layers import LAYERS
from onceward.checker.outcomes import Row, Violation
from onceward.checker.summary import Summary, proof_verdict
from onceward.cli.terminal import say, show_table

TRACES = Path(".onceward/traces")
MOST_CHANGES = 6


def save_trace(violation: Violation) -> Path | None:
    if violation.trace is None:
        return None
    name = (
        "-".join([*violation.rules[:1], sha256(violation.trace.encode()).hexdigest()[:8]]).lower() + ".yaml"
    )
    try:
        TRACES.mkdir(parents=True, exist_ok=True)
        path = TRACES / name
        path.write_text(violation.trace, encoding="utf-8")
    except OSError:  # The working directory is not ours to write in.
        path = Path(mkdtemp(prefix="onceward-")) / name
        path.write_text(violation.trace, encoding="utf-8")
    return path


def show_summary(summary: Summary, tree: Path, saved: Path | None) -> None:
    say()
    if summary.violation:
        found = summary.outcomes[summary.violation[0]]
        place = f"contract {found.name}" if found.stage == "prove" else f"scope {found.name}"
        seed = f", seed {summary.plan.seed}" * (found.stage == "fuzz")
        say(f"Found by {found.stage} in the {found.layer} {place}{seed}. {found.bounds}\n")
        show_violation(summary.violation[1])
        if saved:
            say(f"Replay it with: onceward replay {shlex.quote(str(saved))}\n")
    else:
        _show_stages(summary)
        _show_rules(summary)
    _show_verdict(summary, tree)


def show_steps(rows: list[Row], rules: list[list[str]] | None = None) -> None:
    lines: list[list[object]] = []
    for number, row in enumerate(rows, 1):
        changes = [f"{it.path}: {it.left} -> {it.right}".replace(f"{ABSENT} -> ", "") for it in row.changed]
        if len(changes) > MOST_CHANGES:
            changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES} more"]
        lines.append(
            [
                number,
                row.who,
                row.did,
                row.answer,
                " ".join(rules[number - 1]) if rules else "",
                "\n".join(changes),
            ]
        )
    show_table(["#", "who", "does", "the model answers", "rule", "and changes"], lines)


def show_violation(violation: Violation) -> None:
    if violation.rows:
        show_steps(violation.rows)
    at = f"At step {len(violation.rows)}" if violation.rows else "Here"
    if violation.error:
        who = "the check failed" if violation.culprit == "either" else f"the {violation.culprit} failed"
        say(f"{at} {who}: {violation.error}", "bold red")
    elif violation.culprit == "either":
        say(f"{at} the model and the kernel disagree. Decide from the rule which is wrong.", "bold red")
    else:
        say(f"{at} the {violation.culprit} breaks {', '.join(violation.rules)}.", "bold red")
    if violation.kernel_answer and violation.kernel_answer != violation.rows[-1].answer:
        say(f"The kernel answers: {violation.kernel_answer}")
    say()
    for rule in (
        layer.book.rules[it] for it in violation.rules for layer in LAYERS.values() if it in layer.book.rules
    ):
        say(f"{rule.id}: {rule.text}", "bold")
        say(f"  {rule.reason}")
        say(f"  model:  {in_model(rule)}")
        for place in in_product(rule.id) if violation.culprit != "model" else ():
            say(f"  kernel: {place}")
        say()
    if violation.differences:
        show_table(
            ["what differs", "model", "kernel"],
            [[it.path, it.left, it.right] for it in violation.differences],
        )


def _show_stages(summary: Summary) -> None:
    stages = summary.plan.stages
    if "explore" in stages:
        scopes = summary.stage("explore")
        rows: list[list[object]] = [
            [it.layer, it.name, it.bounds, it.states, it.steps, it.depth, it.note] for it in scopes
        ]
        show_table(["layer", "scope", "bounds", "states", "steps", "depth", ""], rows)
    if stages == ("fuzz",):
        show_table(["situation", "times reached"], [list(it) for it in summary.coverage.items()])
    if stages == ("prove",):
        rows = [
            [it.layer, it.name, " ".join(it.rules), proof_verdict(it), it.note]
            for it in summary.stage("prove")
        ]
        show_table(["layer", "contract", "rules", "verdict", ""], rows)


def _show_rules(summary: Summary) -> None:
    stages = summary.plan.stages
    if stages != ("prove",):
        counts = [summary.counts(stage) if stage in stages else None for stage in ("explore", "fuzz")]
        rows: list[list[object]] = [
            [
                rule.id,
                rule.hard_case,
                *("" if it is None else it[rule.id] for it in counts),
                len(summary.proofs(rule.id)) or "",
            ]
            for rule in summary.rules
        ]
        show_table(["rule", "its hard case", "explored", "fuzzed", "contracts"], rows)


def _show_verdict(summary: Summary, tree: Path) -> None:
    report, plan = summary.as_json(), summary.plan
    lines = {
        "explore": "{states:,} states and {steps:,} steps, exhaustive within the bounds",
        "fuzz": "{steps:,} steps sampled, up to {depth:,} deep, seed {seed}",
        "prove": "{confirmed} contracts confirmed for all inputs, {unconfirmed} unconfirmed",
    }
    if summary.verdict != "pass":
        lines["explore"] = "{states:,} states and {steps:,} steps so far"
    for stage in plan.stages:
        if summary.stage(stage):
            say(f"{stage:8} {lines[stage].format(**report[stage])} ({report[stage]['seconds']:.1f} s)")
    say(
        f"tree     {tree}"
        + "; the model alone" * plan.model_only
        + f"; shard {plan.shard[0]}/{plan.shard[1]}" * (plan.shard[1] > 1)
    )
    if summary.violation:
        say(f"VIOLATION {', '.join(summary.violation[1].rules)} ({summary.seconds:.1f} s)", "bold red")
        return
    for gap in summary.gaps[:12]:
        say(f"  {gap}")
    if len(summary.gaps) > 12:
        say(f"  and {len(summary.gaps) - 12} more")
    say(
        f"{summary.verdict.upper()} ({summary.seconds:.1f} s)",
        "bold yellow" if summary.gaps else "bold green",
    )
