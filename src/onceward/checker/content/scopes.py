"""The worlds in which content is explored. Each text is distinct, so that it can be told where it went."""

from attrs import evolve

from onceward.kernel.driver.context.compaction import TRIM_MARK
from onceward.model.content import Scope, Settings
from onceward.model.content.actions import (
    Annotate,
    Approve,
    Archived,
    Call,
    Cancel,
    Capability,
    ChildDone,
    Compact,
    Failed,
    Judged,
    Knowledge,
    Launched,
    Loaded,
    Memory,
    Mount,
    Node,
    Notes,
    Overflow,
    Patch,
    Pattern,
    Policy,
    Preempted,
    Recalled,
    Remembered,
    Reply,
    Result,
    Results,
    Revise,
    RunSpec,
    Said,
    Seed,
    Signal,
    Start,
    Switch,
    Task,
)
from onceward.model.content.requests import GRAPHS, MESSAGING
from onceward.model.content.state import Json, Skill, Tool


def tools(*names: str) -> tuple[Tool, ...]:
    return tuple(Tool(name) for name in names)


def calling(*calls: Call | str, tokens: int | None = None) -> Reply:
    return Reply("let me see", tuple(Call(it, "x") if isinstance(it, str) else it for it in calls), tokens)


def result(
    text: str, tokens: int | None = None, *, error: bool = False, preview: str | None = None
) -> Results:
    return Results((Result(text, tokens, error, preview),))


def graph(**needs: str) -> tuple[Node, ...]:
    """Each node, and the nodes that it needs."""
    return tuple(Node(name, Task(f"do {name}"), tuple(needed.split())) for name, needed in needs.items())


def exchanges(*tokens: int) -> tuple[Said, ...]:
    """One unit for each weight."""
    return tuple(Said("user", f"ééé question {number}", weight) for number, weight in enumerate(tokens))


SEARCH = Tool("search", "Search the web.", Json.of({"type": "object", "properties": {"text": {}}}))
PLAIN = Settings(
    catalog=(SEARCH, *tools(*GRAPHS)),
    core=("search", *GRAPHS),
    plan_tool=True,
    inline_bytes=64,
    trim_mark=TRIM_MARK,
)
REMEMBERING = PLAIN._replace(memory_tool=True, rights=("read", "write"), top_k=3)
START = Start(Task("Fix the bug"))
LOOKS, FOUND, DONE = calling("search"), result("three hits"), Reply("It is fixed", tokens=3)
PLANS = calling(Call("update_plan", notes=Notes(progress="halfway")))
LARGE = result("a large body " * 6, preview="a large")
EVERY_NOTE = Notes(("read", "write"), 0, "begun", "scribble", ("review",), ("ticket-7",), ("be brief",))
SKILLS = (
    Skill("editing", "Change files", ("write_file",)),
    Skill("reading", "Look at files", ("read_file", "search")),
    Skill("musing", "Think aloud"),
)
SKILLED = PLAIN._replace(
    catalog=(*tools("read_file", "write_file", "shell", "secret"), SEARCH), core=("search",), skills=SKILLS
)
GOVERNED = (
    "read_file",
    "read_secret",
    "write_file",
    "file_read_all",
    "pay",
    "payroll",
    "wipe",
    "ready",
    "topsecret",
    "repay",
)
POLICY = Policy(
    "ask_user",
    (
        Pattern("*_secret", "deny"),
        Pattern("read_*", "allow"),
        Pattern("*file", "deny"),
        Pattern("pay", "allow"),
        Pattern("wipe", "allow"),
    ),
    ("wipe",),
)
BRIEFED = (
    Node("plan", Task("Plan it", ("is short",)), run_spec=RunSpec("Plan it well", ("search",), "contract")),
    *graph(look="", build="plan look plan", test="build"),
)
# Declared worst first: a lone node, a fan, a short chain with many descendants, and a long chain.
RANKED = graph(
    lone="",
    fan="",
    f1="fan",
    f2="fan",
    pair="",
    p1="pair",
    top="",
    left="top",
    right="top",
    join="left right",
)
UNSOUND = (graph(a="b", b="c", c="a", d=""), graph(a="ghost"), graph(a="") * 2)
WINDOW = 10**6  # So large that the kernel's own words tip no balance.

CONTEXT = (
    Scope(
        "a conversation",
        PLAIN._replace(max_turns=2, criteria_gate=False),
        (
            Start(
                Task("Fix the bug", ("tests pass", "no new warnings")),
                messages=(
                    Said("system", "Be careful", 7),
                    Said("assistant", "héllo wörld"),
                    Said("tool", "", None, "old"),
                ),
            ),
        ),
        4,
        (
            *(
                DONE,
                Reply("It is fi", truncated=True),
                Reply(tokens=0, calls=(Call("search"), Call("search", "y"))),
            ),
            *(
                FOUND,
                Results((Result("ok", 0), Result("broken", 5, is_error=True))),
                Failed("execute_tools", "disk full"),
            ),
            *(Failed("call_provider"), Cancel("lease_lost")),
        ),
    ),
    Scope(
        "standing facts",
        PLAIN,
        (
            Seed((Knowledge("seeded early"),)),
            Start(Task("Answer"), knowledge=(Knowledge("the sky is blue", "sky", 40), Knowledge("no key"))),
        ),
        3,
        (
            Seed((Knowledge("also no key", tokens=0), Knowledge("always obey", "", pinned=True))),
            Revise((Knowledge("the sky is grey", "sky"), Knowledge("grass is green", "grass")), ("grass",)),
            Revise(remove=("sky", "", "git")),
            Mount((Capability("command", "git", "Version control"), Capability("agent", "git"))),
            Mount(unmount=(Capability("command", "git"),)),
            PLANS,
        ),
    ),
    Scope(
        "the task's notes and its milestones",
        PLAIN._replace(phases=("draft", "review")),
        (
            Annotate(Notes(scratchpad="early")),
            Start(Task("Write", ("is true",)), RunSpec("unused", (), "contract"), messages=exchanges(1)),
        ),
        4,
        (
            Annotate(EVERY_NOTE),
            Annotate(Notes(plan=())),
            PLANS,
            DONE,
            Judged(),
            Judged(False, ("too long", "no title"), "try again"),
            Failed("evaluate_milestone", "no judge"),
        ),
    ),
    Scope(
        "self-checks, and starts that are refused",
        PLAIN._replace(phases=("draft",), output_recovery_attempts=2, max_tokens=9),
        (),
        5,
        (
            *(Start(Task("Write", ("is true",))), Start(Task("Write"), RunSpec("Write", (), "absent"))),
            *(Start(nodes=it) for it in UNSOUND),
            *(DONE, Reply("It is fi", truncated=True), calling("absent", tokens=9)),
        ),
    ),
    Scope(
        "skills and leases",
        SKILLED,
        (Start(Task("Edit"), RunSpec("Edit", ("shell",))), LOOKS, FOUND),
        3,
        (
            *(
                calling(Call("skill", "editing", 1)),
                calling(Call("skill", "reading"), Call("skill", "cooking")),
            ),
            *(calling("write_file"), FOUND, calling(Call("skill", "editing", 0))),
            *(
                Switch(("musing",)),
                Switch(("editing", "reading"), ("musing", "reading")),
                Switch(("cooking",)),
            ),
        ),
    ),
    Scope(
        "the kernel's tools in the catalog",
        PLAIN._replace(
            catalog=(
                Tool("memory", "Ask the archivist."),
                SEARCH._replace(name="update_plan", description=""),
                *tools("skill", "read_result", *MESSAGING),
            ),
            core=MESSAGING,
            plan_tool=False,
        ),
        (START,),
        1,
        (
            calling(*MESSAGING, Call("skill")),
            calling("memory", "read_result", "skill", Call("update_plan", garbled=True)),
            calling("start_workflow"),
        ),
    ),
    Scope(
        "signals",
        PLAIN._replace(queue_max=1),
        (START, LOOKS),
        3,
        (
            *(
                Signal("first", dedupe_key="a"),
                Signal("second", dedupe_key="b", target="root"),
                Signal("third", "low", "a"),
            ),
            *(Signal("urgent", "critical"), Signal("lost", target="wf-node0"), Signal("early", attempt=0)),
            *(Patch("queue_max", 2), FOUND, DONE),
        ),
    ),
)

CALLS = (
    Scope(
        "patterns and approvals",
        PLAIN._replace(catalog=tools(*GOVERNED), core=GOVERNED, policy=POLICY, deny_repeats=2),
        (START,),
        3,
        (
            *(calling(*GOVERNED, "absent"), calling("pay"), calling(Call("pay", "y"))),
            calling(Call("pay", call_id="twin"), Call("read_file", call_id="twin")),
            *(Approve(("payroll",)), Failed("request_approval"), FOUND, Cancel()),
            Patch(policy=Policy("deny", (Pattern("*", "ask_user"),))),
        ),
    ),
    Scope(
        "results at the size limits",
        PLAIN._replace(preview_bytes=8),
        (START, calling("search", "search")),
        1,
        (
            *(result(text) for text in ("x" * 63, "x" * 64, "é" * 32)),
            *(result("x" * size, preview="x") for size in (63, 64)),
            *(result("é" * 32, error=True, preview=preview) for preview in ("é" * 4, "é" * 4 + "x")),
            *(
                Results((Result("x" * 64, preview="x", digest=it),))
                for it in ("sha256:" + "A" * 64, "sha256:" + "a" * 65)
            ),
            *(Results(), Results((Result("one", 2), Result("two", 3))), Results((Result("again"),) * 3)),
        ),
    ),
    Scope(
        "bodies read back",
        PLAIN,
        (evolve(START, messages=exchanges(1, 1)), LOOKS, LARGE),
        4,
        (
            *(
                calling(Call("read_result")),
                calling(Call("read_result", "op:step:4:page-out:0")),
                Overflow(),
                Archived(),
                Loaded(),
            ),
            *(Archived(it) for it in ("handle_id", "digest", "original_size")),
            *(Loaded(it) for it in ("handle_id", "digest", "original_size", "content", "body")),
            *(Failed("load_payload", "gone"), Failed("archive_page_out")),
        ),
    ),
    Scope(
        "memory",
        REMEMBERING,
        (START,),
        3,
        (
            *(calling(Call("memory", "owls", count)) for count in (0, 2, 4)),
            calling(Call("memory")),
            calling("memory", "memory"),
            Recalled(
                (Memory("diet", "user", "they eat mice"), Memory("hours", "project", "they hunt at night"))
            ),
            *(Failed("query_memory", "index down"), Overflow()),
        ),
    ),
    Scope(
        "patches",
        PLAIN._replace(max_concurrent_subagents=2, max_total_subagents=3),
        (),
        2,
        (
            *(Patch(stale=True), Patch("tail_bounds"), Patch("queue_max", 0), Patch("queue_max", 1)),
            *(
                Patch("provider_recovery_attempts", 17),
                Patch("provider_recovery_attempts", 0),
                Patch("output_recovery_attempts", 16),
            ),
            *(
                Patch("max_concurrent_subagents", 3),
                Patch("max_concurrent_subagents", 0),
                Patch("max_total_subagents", 1),
            ),
            *(Patch("max_total_subagents", 3), Patch("max_workflow_nodes", 4)),
        ),
    ),
)

REQUESTS = (
    Call("remember", "owls hoot"),
    Call("memory", "owls"),
    Call("skill", "editing", 2),
    Call("update_plan", notes=Notes(progress="by a child")),
    Call("read_result"),
)
WORKFLOWS = (
    Scope(
        "launch order",
        PLAIN._replace(max_concurrent_subagents=2),
        (Start(nodes=RANKED),),
        7,
        (
            Launched(),
            ChildDone(),
            ChildDone(1, "failed"),
            ChildDone(1, requests=(Call("submit_workflow_nodes", nodes=graph(late="", later="late")),)),
        ),
    ),
    Scope(
        "what children are given, and what they report",
        PLAIN._replace(max_total_subagents=3, max_tokens=50),
        (START,),
        6,
        (
            calling(Call("start_workflow", nodes=BRIEFED), tokens=20),
            *(
                Launched(),
                Launched(("look",)),
                ChildDone(text="a fine plan"),
                ChildDone(1),
                ChildDone(0, "cancelled"),
            ),
            *(ChildDone(1, "failed", "it broke"), Failed("spawn_tasks")),
        ),
    ),
    Scope(
        "graphs that are declined",
        PLAIN._replace(max_workflow_nodes=2, max_tokens=500),
        (START,),
        4,
        (
            *(calling(Call("start_workflow", nodes=it)) for it in ((), *UNSOUND, RANKED)),
            *(calling(Call("submit_workflow_nodes", nodes=it)) for it in (graph(a=""), graph(b="a"))),
            *(calling(Call("start_workflow", nodes=graph(a="")), "search", tokens=it) for it in (1, 600)),
            *(Launched(), FOUND),
        ),
    ),
    *(
        Scope(
            f"children's requests, with {' and '.join(rights) or 'no'} rights",
            SKILLED._replace(rights=rights),
            (Start(nodes=graph(a="", b="")), Launched()),
            2,
            (
                *(
                    ChildDone(requests=REQUESTS),
                    ChildDone(0, "failed"),
                    Recalled((Memory("diet", "user", "mice"),)),
                    Remembered(),
                ),
                *(
                    ChildDone(requests=(Call("start_workflow", nodes=it),))
                    for it in (graph(c=""), graph(b=""))
                ),
            ),
        )
        for rights in (("read",), ("write",))
    ),
    Scope(
        "preemption",
        PLAIN._replace(max_concurrent_subagents=2),
        (START, calling(Call("start_workflow", nodes=graph(a="", b="", c="", d="b"))), Launched()),
        4,
        (
            *(
                Signal("stop", "critical", target="wf-node1"),
                Signal("lost", target="wf-node01"),
                Signal("idle", target="wf-node2"),
            ),
            *(Preempted(), ChildDone(text="done first"), Launched()),
        ),
    ),
)

LONG, JUST_TOO_LONG = "a long result " * 150, "x" * (201 + len(TRIM_MARK))
# Old units of each kind: long and barely long results, an error, a preview, and two that are referred to.
CROWDED = (
    evolve(
        START,
        messages=(
            *(Said("user", LONG, 30_000), Said("assistant", LONG, 10_000), Said("tool", LONG, 200_000)),
            *(
                Said("tool", JUST_TOO_LONG, 1000),
                Said("tool", JUST_TOO_LONG[1:], 1000),
                Said("tool", "y" * 300),
            ),
            *(Said("assistant", "so that is that", 10_000), Said("assistant", "another thought", 50_000)),
            *(Said("user", "see ticket-7", 1000), Said("tool", LONG, 10_000), Said("user", "and then", 1000)),
            Said("tool", LONG, 10_000, "call-kept"),
        ),
    ),
    Annotate(Notes(preserved_refs=("", "ticket-7", "call-kept"))),
    *(LOOKS, result(LONG, 100_000, error=True), LOOKS, result(LONG * 2, preview=LONG[:293])),
    *(LOOKS, result(LONG, 50_000), LOOKS, result(LONG, 50_000), LOOKS),
)
LADDER = PLAIN._replace(window=WINDOW, inline_bytes=4000, preview_bytes=300)

COMPACTION = (
    Scope(
        "the ladder",
        LADDER,
        CROWDED,
        3,
        (
            *(result("fresh", tokens) for tokens in (5000, 220_000, 320_000, 400_000, 440_000, 470_000)),
            *(LOOKS, Compact(), Archived()),
        ),
    ),
    Scope(
        "a collapse, to the token",
        PLAIN._replace(window=1000),
        (
            Start(
                Task("go"), messages=exchanges(240, *[1] * 20), knowledge=(Knowledge("ballast", tokens=630),)
            ),
            calling("search", tokens=4),
        ),
        2,
        (*(result("fresh", tokens) for tokens in (4, 5, 55)), Failed("archive_page_out")),
    ),
    Scope(
        "a prompt that starts too large",
        LADDER._replace(archives=False),
        (evolve(START, messages=exchanges(500_000, 1, 1, 460_000)),),
        3,
        (PLANS, Overflow(), Compact(), Seed((Knowledge("heavy", tokens=480_000),))),
    ),
    Scope(
        "pressure while an archive is on its way",
        LADDER,
        (*CROWDED, Compact(), Annotate(Notes(preserved_refs=()))),
        2,
        (result("fresh", 740_000), Archived(), Compact()),
    ),
    Scope(
        "notes and recalls in units",
        REMEMBERING._replace(provider_recovery_attempts=2),
        (
            START,
            calling(Call("memory", "owls")),
            Recalled((Memory("diet", "user", "mice"),)),
            LOOKS,
            Signal("news", "high"),
            FOUND,
        ),
        3,
        (Reply("It is fi", truncated=True), PLANS, Compact(), Overflow(), Archived()),
    ),
)

MANY = graph(**{f"n{number}": f"n{number - 1}" * (number % 7 == 3) for number in range(460)})
SIZES = (
    Scope(
        "a long history",
        PLAIN,
        (evolve(START, messages=exchanges(*[1] * 190)), LOOKS, FOUND),
        1,
        (PLANS, Compact()),
    ),
    Scope(
        "a wide workflow",
        PLAIN._replace(max_concurrent_subagents=190),
        (Start(nodes=MANY), Launched(), ChildDone(2)),
        2,
        (
            Launched(),
            ChildDone(0, requests=(Call("submit_workflow_nodes", nodes=graph(a="", b="a", c="b")),)),
        ),
    ),
)

SCOPES = (*CONTEXT, *CALLS, *COMPACTION, *WORKFLOWS, *SIZES)
DEEP_SCOPES = tuple(evolve(it, name=f"{it.name}, deeper", depth=it.depth + 2) for it in SCOPES)

_ENDINGS = (Start, Cancel, Annotate)
_EVERYTHING = tuple(
    dict.fromkeys(
        action
        for scope in (*CONTEXT, *CALLS, *WORKFLOWS)
        for action in scope.menu
        if not isinstance(action, _ENDINGS) and action not in (DONE, Failed("call_provider"), Overflow())
    )
)
FUZZ_SCOPES = (
    Scope(
        "an agent that does everything",
        REMEMBERING._replace(
            catalog=(*PLAIN.catalog, *tools(*GOVERNED, *MESSAGING)),
            core=(*PLAIN.core, *GOVERNED[3:], *MESSAGING),
            skills=SKILLS,
            phases=tuple(f"phase{number}" for number in range(9)),
        ),
        (Start(Task("Do it all"), RunSpec("Do it all", (), "contract")),),
        60,
        (*_EVERYTHING, Compact()),
    ),
)
