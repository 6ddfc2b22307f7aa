"""The small worlds in which the authority runtime is explored. Each is narrow, so that it can be deep."""

from typing import Any

from attrs import evolve

from onceward.adapters.authority.translation import BAD_USAGES, UNSTORABLE
from onceward.model.authority.actions import (
    Crash,
    Disconnect,
    Mistake,
    Misuse,
    Restart,
    Scope,
    Share,
    Tamper,
    Wait,
)
from onceward.model.authority.state import (
    Canon,
    Effect,
    Graph,
    Limits,
    NewNode,
    Operation,
    RepairScope,
    Report,
)
from onceward.model.authority.transitions.budgets import DIMENSIONS
from onceward.model.authority.transitions.canon import FIELDS
from onceward.model.authority.transitions.lifecycle import MOVES, OPERATIONS, plainest
from onceward.model.authority.values import EMPTY, Amounts, Table

STOP, ESCALATE = Operation("stop"), Operation("escalate")
DONE = Report("done", Amounts(commands=1), "ok")
FAILED = Report("failed", Amounts(commands=1))
RAISED = Report("raised")


def on(node: str, name: str, *effects: Effect, **arguments: Any) -> Operation:
    return Operation(name, node, effects, **arguments)


def each(node: str, *names: str) -> tuple[Operation, ...]:
    return tuple(on(node, name) for name in names)


def rulings(node: str, effect: Effect) -> tuple[Operation, ...]:
    return tuple(
        on(node, "decide", effect_id=effect.id, happened=it, value="ruled" if it else None)
        for it in (True, False)
    )


def two_nodes(**limits: int | None) -> Table[Limits]:
    return Table(a=Table(limits), b=Table(limits))


x, y = Effect("x"), Effect("y")
keyed, pure = Effect("k", "idempotent-keyed"), Effect("p", "pure")

# The least that a new implementation needs: docs/other-languages.md.
STARTER = Scope(
    "starter",
    two_nodes(),
    Table(A=(on("a", "start", x),), B=(on("b", "start"), on("a", "start", x))),
    fault_actions=(Crash,),
    keeps_permits=True,
    asks_status=False,
)

# C asks for nothing, and only takes copies.
PERMITS = Scope(
    "permits",
    two_nodes(),
    Table(A=(on("a", "start", x), on("a", "perform", x)), B=(on("b", "start"), STOP), C=()),
    (DONE,),
    (Share, Tamper, Crash, Restart, Wait),
    keeps_permits=True,
)

RESTARTS = Scope(
    "restarts",
    two_nodes(),
    Table(A=(on("a", "start", x, keyed), *rulings("a", x)), B=(on("b", "start"), STOP)),
    (DONE, Report("failed", cause="code_defect")),
    (Crash, Restart),
    limits=Table(effect_attempts=1),
)

MIDWAY = Scope(
    "midway",
    two_nodes(),
    Table(A=(on("a", "start", x, y),), B=(STOP, on("a", "invalidate-node"))),
    (DONE,),
)

MISUSE = Scope(
    "misuse", two_nodes(), Table(A=(on("a", "start"),), B=(STOP,)), fault_actions=(Misuse, Mistake)
)

IDS = Scope(
    "ids",
    two_nodes(),
    Table(
        A=(on("a", "start", x), on("a", "perform", Effect("x", payload="other")), on("c", "start")),
        B=(
            on("b", "start", x),
            on("a", "perform", Effect("x", "pure")),
            on("a", "perform", Effect("x", kind="other")),
            Operation("add-nodes", nodes=(NewNode("c", Table(turns=0), ()), NewNode("d"))),
        ),
    ),
    (DONE, Report("no-usage")),
)

_openspec = Table(status="open", change="c1", candidate_id="7", notes="approval: granted")
_fields = Table(status="open", change="c1", candidate_id="7")
_graphs = (
    *(Graph(_fields, source, "7") for source in ("openspec", "git", "openspec/git")),
    Graph(_fields, "git", "8"),
    Graph(_fields, "adapter", "7"),
    Graph(_fields, None, None),
    *(Graph(_fields.put(field, "other"), "openspec", "7") for field in FIELDS),
    Graph(Table(status="open", candidate_id="7"), "openspec", "7"),
    Graph(Table(status="open"), "openspec", None),
)
_claims = (
    Table(status="open", speed="fast"),
    *(Table({field: "other"}) for field in FIELDS),
    Table(approval="granted"),
)
_canon_menus = Table(
    A=tuple(on("a", "start", graph=graph) for graph in _graphs),
    B=(
        *(on("b", "start", claims=(Table(change="c1"), claim)) for claim in _claims),
        *(on("b", "start", requires=(field,)) for field in ("change", "approval")),
    ),
)
CANONS = tuple(
    Scope(name, two_nodes(), _canon_menus, canon=canon)
    for name, canon in {
        "canon": Canon(_openspec),
        "canon-git": Canon(_openspec.put("approval", "granted"), "8"),
        "canon-thin": Canon(Table(status="open"), "7"),
        "canon-absent": Canon(EMPTY),
    }.items()
)

_fix = RepairScope(("a",), ("src/*.py",))
PATHS = Scope(
    "paths",
    two_nodes(turns=2),
    Table(
        A=(
            on("a", "start", Effect("x", paths=("src/deep/a.py", "./docs/a.md"))),
            on("a", "repair", Effect("r", paths=("src/a.py",)), scope=_fix),
            on("a", "repair", Effect("s", paths=("src/deep/a.py",)), scope=_fix),
            on("a", "repair", Effect("s"), scope=RepairScope(("b",))),
            on("a", "repair", Effect("s")),
            *each("a", "fail", "complete"),
        ),
        B=(
            *(
                on("b", "start", Effect("y", paths=("src/a.py", path)))
                for path in ("src/../secrets", "/src/a.py", "docs/deep/a.md", "srcs/a.py", "src/..\\secrets")
            ),
            on("b", "start"),
        ),
    ),
    tuple(Report("done", paths=paths) for paths in ((), ("src/a.py",), ("docs/a.md",), ("src/../secrets",))),
    allowed_paths=("src/**", "docs/*.md"),
    limits=Table(effect_attempts=2),
)

RECOVERY = Scope(
    "recovery",
    two_nodes(turns=2),
    Table(
        A=(
            *each("a", "start", "recover", "replan", "complete"),
            on("a", "repair", x, scope=RepairScope(("a",))),
            *(
                on("a", "fail", causes=causes)
                for causes in (
                    (),
                    ("code_defect",),
                    ("code_defect", "validation_gap"),
                    ("cas_conflict",),
                    ("environment_tooling", "ambiguous_effect"),
                )
            ),
        ),
        B=(on("b", "invalidate-node"), on("a", "invalidate-node"), ESCALATE),
    ),
    (Report("done", Amounts(changed_lines=1)), Report("done"), Report("failed", cause="environment_tooling")),
    limits=Table(effect_attempts=2),
)

RACES = Scope(
    "races",
    two_nodes(commands=2),
    Table(
        A=(on("a", "start", x, keyed), on("a", "complete"), on("b", "start", y)),
        B=(on("b", "start", y), on("b", "complete"), on("a", "start", x, keyed), STOP),
    ),
    (DONE, Report("done", Amounts(commands=2, tokens=1), "big")),
    (Crash, Restart),
)

FAILURES = Scope(
    "failures",
    two_nodes(turns=2),
    Table(
        A=(on("a", "start", x), on("a", "perform", y), *each("a", "recover", "replan")),
        B=(on("b", "start"), *each("a", "complete", "fail", "invalidate-node"), STOP),
    ),
    (Report("done"), FAILED, Report("failed", cause="code_defect")),
    (Restart,),
    limits=Table(effect_attempts=2),
)

ZERO_DELTA = Scope(
    "zero-delta",
    two_nodes(turns=3),
    Table(
        A=(on("a", "start"), on("a", "perform", x, pure), on("a", "perform", pure), on("a", "complete")),
        B=(on("b", "start", keyed), on("b", "complete")),
    ),
    (
        Report("done", advanced=False),
        Report("done"),
        Report("done", Amounts(changed_lines=1), advanced=False),
    ),
    limits=Table(effect_attempts=1),
)

_x, _k = Effect("x", reserve=Amounts(tokens=2)), Effect("k", "idempotent-keyed", reserve=Amounts(tokens=1))
_y = Effect("y", "pure", reserve=Amounts(tokens=2, commands=1))
HOLDS = Scope(
    "holds",
    two_nodes(commands=1),
    Table(A=(on("a", "start", _k, _x), *rulings("a", _x)), B=(on("b", "start", _y), on("b", "complete"))),
    (Report("done", Amounts(tokens=1)), Report("done", Amounts(tokens=3)), Report("failed")),
    (Crash, Restart),
    limits=Table(tokens=4, effect_attempts=1),
)

# Two people raise limits, by different amounts, while a writer spends them.
RAISES = Scope(
    "raises",
    two_nodes(commands=1),
    Table(
        A=(on("a", "start", x, _y),),
        B=(Operation("raise-limit", limits=Table(tokens=3), node_limits=Table(a=Table(commands=2))),),
        C=(
            Operation("raise-limit", limits=Table(tokens=None)),
            Operation("raise-limit", limits=Table(tokens=4), node_limits=Table(c=Table(turns=11))),
            Operation("raise-limit", node_limits=Table(a=Table(commands=3))),
        ),
    ),
    (Report("done", Amounts(commands=1, tokens=1)),),
    (Restart,),
    limits=Table(tokens=2),
)

_CLAIMS = (
    Amounts(commands=1, tokens=1),
    Amounts(evidence_runs=1, tokens=2),
    Amounts(evidence_runs=1, tokens=9),
    Amounts(commands=2, evidence_runs=1),
    Amounts(review_sweeps=2),
)
# A claim that fails on several dimensions at once, for good on some and only for now on others.
MIXED_HOLDS = Scope(
    "mixed-holds",
    two_nodes(commands=1),
    Table(
        A=(on("a", "start", Effect("x", reserve=Amounts(commands=1, evidence_runs=1, tokens=2))),),
        B=tuple(on("b", "start", Effect(f"y{at}", reserve=it)) for at, it in enumerate(_CLAIMS)),
    ),
    fault_actions=(Crash,),
    limits=Table(evidence_runs=1, tokens=3),
)

_probed, _undone = (
    Effect("q", "probeable", reserve=Amounts(tokens=1)),
    Effect("c", "compensatable", reserve=Amounts(tokens=1)),
)
PROBES = Scope(
    "probes",
    two_nodes(),
    Table(
        A=(on("a", "start", _probed), *rulings("a", _probed), on("a", "complete")),
        B=(on("b", "start", pure), on("b", "start"), on("b", "complete"), on("a", "start")),
    ),
    (Report("done"), RAISED),
    (Crash,),
    limits=Table(effect_attempts=1),
)

# A person holds a permit to rule on one run, while a probe lets the next one start.
RULINGS = Scope(
    "rulings",
    two_nodes(),
    Table(A=(on("a", "start", _probed),), B=rulings("a", _probed)),
    fault_actions=(Crash,),
    asks_status=False,
    limits=Table(effect_attempts=1),
)

COMPENSATION = Scope(
    "compensation",
    two_nodes(turns=2),
    Table(
        A=(on("a", "start", _undone), *rulings("a", _undone), *each("a", "recover", "replan")),
        B=(on("b", "start"), on("a", "start"), STOP),
    ),
    (Report("done"), FAILED, RAISED),
    (Crash,),
    limits=Table(effect_attempts=2),
)

# Failures that come together, each with its own cause, and perhaps with a path that is not allowed.
CAUSES = Scope(
    "causes",
    two_nodes(),
    Table(A=(on("a", "start"), on("a", "perform", x, y, together=True))),
    (
        Report("done"),
        Report("failed", cause="code_defect"),
        Report("failed", paths=("b",), cause="cas_conflict"),
    ),
    allowed_paths=("a",),
    limits=Table(effect_attempts=1),
)

# An effect that has failed is tried again, first in its operation or behind another.
RETRIES = Scope(
    "retries",
    two_nodes(turns=2),
    Table(A=(on("a", "start", _undone), on("a", "start", x, _undone), on("a", "replan"))),
    (Report("done"), FAILED, Report("no-usage")),
    limits=Table(effect_attempts=2),
)

TOGETHER = Scope(
    "together",
    two_nodes(),
    Table(
        A=(on("a", "start"), on("a", "perform", _probed, _undone, together=True), *rulings("a", _undone)),
        B=(on("a", "invalidate-node"), on("b", "invalidate-node"), on("a", "complete")),
    ),
    (Report("done"), Report("failed"), RAISED),
    (Crash,),
    limits=Table(effect_attempts=1),
)


# These three are drawn from the model's own tables, so a new operation or dimension is explored with no edit.
_moves = tuple(plainest(name, "a") for name in MOVES)
LIFECYCLE = Scope(
    "lifecycle",
    two_nodes(turns=2),
    Table(
        A=(
            *(move for move in _moves if move.name != "invalidate-node"),
            *rulings("a", Effect("a new effect")),
            on("a", "fail", causes=("ambiguous_effect",)),
        ),
        B=(on("b", "invalidate-node"),),
    ),
    (Report("done"), Report("failed", cause="code_defect"), RAISED),
    (Crash,),
    limits=Table(effect_attempts=1),
)

# Each operation against a run that uses up its budgets. The three that are left out have their own scopes.
SAMPLED = tuple(name for name in OPERATIONS if name not in ("decide", "add-nodes", "raise-limit"))
EVERY_OPERATION = Scope(
    "operations",
    two_nodes(turns=1, commands=1),
    Table(A=(on("a", "start", x),), B=tuple(plainest(name, "a") for name in SAMPLED)),
    (Report("done", Amounts(commands=1, tokens=1)), FAILED),
    (Restart,),
    limits=Table(tokens=1, effect_attempts=1),
)

DEFAULTS = Scope(
    "defaults",
    two_nodes(),
    Table(A=(on("a", "start", x), on("a", "complete")), B=(on("b", "start"),)),
    (
        *(Report("done", Amounts({name: usual or 1})) for name, (_, usual) in DIMENSIONS.items()),
        *(Report("no-usage", value=way) for way in BAD_USAGES),
        Report("done", value=UNSTORABLE),
    ),
)


def _late(name: str, effect: Effect, *reports: Report) -> Scope:
    """A writer that has lost its lock reports after others have moved on."""
    return Scope(
        name,
        two_nodes(commands=2),
        Table(
            A=(on("a", "start", effect),),
            B=(on("a", "start", effect), *rulings("a", effect), on("b", "start"), on("a", "complete")),
        ),
        (DONE, FAILED, *reports),
        (Disconnect, Crash),
        limits=Table(effect_attempts=1),
    )


LATE = _late("late", _x, RAISED)

_three_nodes = Table(a=EMPTY, b=EMPTY, c=EMPTY)
THREE_RACERS = Scope(
    "three-racers",
    _three_nodes,
    Table(
        A=(on("a", "start", x),),
        B=(on("b", "start", y), on("a", "start", x)),
        C=(on("c", "start", keyed),),
    ),
    (DONE,),
    (Crash,),
    limits=Table(effect_attempts=1),
)

THREE_CLAIMS = Scope(
    "three-claims",
    _three_nodes,
    Table(A=(on("a", "start", _x),), B=(on("b", "start", _y),), C=(on("c", "start", _k),)),
    (Report("done", Amounts(tokens=1)),),
    (Crash,),
    limits=Table(tokens=4, effect_attempts=1),
)


def _four_alike(*menu: Operation) -> Table[tuple[Operation, ...]]:
    """Writers with one menu are interchangeable, so each one more costs the search little."""
    return Table(dict.fromkeys("ABCD", menu))


# The headline races: for one revision, with one permit, for one effect, against a ruling, and for one budget.
RACERS = Scope(
    "racers",
    two_nodes(),
    _four_alike(on("a", "start", x), on("b", "start", keyed)),
    (DONE,),
    (Crash,),
    limits=Table(effect_attempts=1),
)

COPIES = Scope(
    "copies",
    two_nodes(),
    _four_alike(on("a", "start", x), on("b", "start")),
    (DONE,),
    (Share, Crash),
    keeps_permits=True,
    asks_status=False,
)

TAKEOVERS = Scope(
    "takeovers",
    two_nodes(commands=2),
    _four_alike(on("a", "start", _k)),
    (DONE, FAILED, RAISED),
    (Disconnect, Crash),
    limits=Table(effect_attempts=1),
)

OVERRULED = Scope(
    "overruled",
    two_nodes(),
    _four_alike(on("a", "start", x), on("a", "decide", effect_id=x.id, happened=False)),
    (DONE,),
    (Disconnect, Crash),
    asks_status=False,
    limits=Table(effect_attempts=1),
)

CLAIMS = Scope(
    "claims",
    two_nodes(),
    _four_alike(on("a", "start", _x), on("b", "start", _y)),
    (Report("done", Amounts(tokens=1)),),
    (Crash,),
    asks_status=False,
    limits=Table(tokens=3, effect_attempts=1),
)
HEADLINE_RACES = (RACERS, COPIES, TAKEOVERS, OVERRULED, CLAIMS)

_LATE_AND_REPEATED = (_late("late-keyed", _k, Report("done", value="other")), _late("late-probed", _probed))

# Mostly small before large. RESTARTS and MISUSE come after the scopes that name a broken rule more exactly.
SCOPES = (
    *(PERMITS, LATE, MIDWAY, RULINGS, RETRIES, CAUSES, *CANONS, IDS, DEFAULTS, MIXED_HOLDS, PATHS, HOLDS),
    *(RAISES, LIFECYCLE, EVERY_OPERATION, FAILURES, RECOVERY, RESTARTS, MISUSE),
    _late("late-undone", _undone),
    *(COMPENSATION, ZERO_DELTA, RACES, THREE_CLAIMS, *HEADLINE_RACES),
    # A late report where its writer has not crashed as well. `explore` goes on to that.
    *(evolve(it, name=f"{it.name}-alive", fault_actions=(Disconnect,)) for it in _LATE_AND_REPEATED),
    *(TOGETHER, PROBES, STARTER),
)


def _wider(scope: Scope) -> Scope:
    """A third writer, who may do all that the first does."""
    return evolve(scope, name=f"{scope.name}-3", menus=scope.menus.put("C", scope.menus["A"]))


DEEP_SCOPES = (
    THREE_RACERS,
    *_LATE_AND_REPEATED,
    *map(_wider, (PERMITS, HOLDS, FAILURES, LATE, RACES, TOGETHER)),
)
