import shlex
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from onceward import Agent, Done, Effect, Kernel, Node, Operation, Reply, ToolCall, Workflow, tool
from onceward.stores.urls import without_password
from stores.support import wait_until


def asking_for(*calls, tokens=10):
    def model(request):
        results = [message.content for message in request.messages[2:]]
        return Reply(" | ".join(results), tokens=tokens) if results else Reply("", list(calls), tokens)

    return model


def payer(paid, *payees, approval=True, then=lambda: "Paid.", **options):
    @tool(approval=approval)
    def pay(to: str) -> str:
        paid.append(to)
        return then()

    calls = [ToolCall(f"c{at}", "pay", {"to": to}) for at, to in enumerate(payees)]
    return Agent(asking_for(*calls), [pay], parallel_calls=1, **options)


def time_out():
    raise TimeoutError("the bank did not answer")


def test_calls_are_answered_one_by_one_by_either_id(onceward):
    agent = payer(paid := [], "ann", "bob", "cy", limits={"tokens": 1000})
    agent.run("Pay", run_id="r")
    report = onceward("status", "r", "--json")
    assert (report["state"], report["used"]["tokens"], len(report["waiting"])) == ("waiting", 10, 3)
    assert "10 of 1,000 tokens" in onceward("status")
    assert "call-ambiguous" in onceward("approve", "r", exits=2)
    onceward("approve", "r", "c2")
    assert "Denied pay" in onceward("deny", "r", report["waiting"][1]["id"], "--reason", "Not Bob.")
    assert onceward("approve", "r", "c2", "--json")["answer"]["repeated"]
    assert "already-answered" in onceward("approve", "r", "c1", exits=2)
    assert "onceward approve r main:2:ask0" in onceward("approve", "r", exits=2)
    assert onceward("approve", "r", "c0", "--json")["state"] == "ready"
    assert "Not Bob." in agent.run(run_id="r").text and paid == ["ann", "cy"]


def test_the_command_that_a_refusal_suggests_says_all_that_was_said(onceward):
    def paste_the_last(*words):
        onceward(*shlex.split(onceward(*words, exits=2).splitlines()[-1])[1:])

    agent = payer(paid := [], "ann", "bob", then=time_out)
    agent.run("Pay", run_id="r")
    paste_the_last("approve", "r", "--arguments", '{"to": "o\'hara"}', "--by", "-maria", "--reason", "Typo.")
    agent.runs.approve("r", "c0")
    agent.run(run_id="r")
    agent.runs.resolve("r", happened=True)
    agent.run(run_id="r")
    paste_the_last("resolve", "r", "--happened", "--result", "receipt 9")
    assert "receipt 9" in agent.run(run_id="r").text and paid == ["ann", "o'hara"]
    first = next(it.data for it in agent.runs.log("r") if it.kind == "approved")
    assert (first["by"], first["reason"]) == ("-maria", "Typo.")


@pytest.mark.parametrize("run_id", ["r", "it's a $(run)", "--json"])
@pytest.mark.parametrize("store", ["sqlite:///onceward.db", "sqlite:///my runs.db", "file://{}/store"])
def test_the_next_command_can_be_pasted(onceward, run_id, store, tmp_path):
    store = store.format(tmp_path)
    agent = payer(paid := [], "ann", store=store)
    agent.run("Pay", run_id=run_id)
    (report,) = onceward("status", "--store", store, "--json")["runs"]
    words = shlex.split(report["next"][0])
    assert words[:2] == ["onceward", "approve"]
    onceward(*words[1:], as_text=True)
    assert agent.run(run_id=run_id).state == "completed" and paid == ["ann"]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:se@cret@db:5432/runs", "postgresql://ann:PASSWORD@db:5432/runs"),
        (
            "postgresql://db:5432/runs?password=secret&user=a@b",
            "postgresql://db:5432/runs?password=PASSWORD&user=a@b",
        ),
        ("sqlite:///a:b@c.db", "sqlite:///a:b@c.db"),
    ],
)
def test_a_suggested_command_holds_no_password(url, shown):
    assert without_password(url) == shown


def test_the_store_may_come_from_the_environment(onceward, monkeypatch):
    payer([], "ann", store="sqlite:///other.db").run("Pay", run_id="r")
    monkeypatch.setenv("ONCEWARD_STORE", "sqlite:///other.db")
    assert "--store" not in onceward("status", "r")


def test_an_approval_deep_in_a_workflow_shows_at_the_root(onceward):
    Workflow({"outer": Node(Workflow({"inner": Node(payer([], "ann"))}))}).run("Pay", run_id="r")
    assert "in main/outer/inner" in onceward("status", "r")


def test_an_unknown_call_runs_again_only_if_it_did_not_happen(onceward):
    agent = payer(paid := [], "ann", approval=False, then=time_out)
    agent.run("Pay", run_id="r")
    assert "TimeoutError" in onceward("status")
    onceward("resolve", "r", "--not-happened", "--result", "Paid.", exits=2)
    onceward("resolve", "r", "--not-happened")
    assert agent.run(run_id="r").state == "blocked"
    assert "resolve r main:2:call0:try2 --not-happened" in onceward("resolve", "r", "--not-happened", exits=2)
    assert onceward("resolve", "r", "c0", "--happened", "--result", "No. 5", "--json")["state"] == "ready"
    assert agent.run(run_id="r").text == "No. 5" and paid == ["ann", "ann"]
    rulings = [
        it["data"]["happened"] for it in onceward("log", "r", "--json")["events"] if it["kind"] == "resolved"
    ]
    assert rulings == [False, True]


def test_cancel_reports_what_is_in_flight(onceward):
    said = []
    agent = payer(paid := [], "ann", "bob", approval=False, then=lambda: said.append(onceward("cancel", "r")))
    assert agent.run("Pay", run_id="r").state == "cancelled" and paid == ["ann"]
    assert "1 call still in flight" in said[0]
    assert 'in flight   pay {"to": "ann"}' in said[0] and 'not started pay {"to": "bob"}' in said[0]
    assert "Nothing is in flight" in onceward("cancel", "r")


def test_cancel_does_not_hide_an_unknown_call(onceward):
    payer([], "ann", approval=False, then=time_out).run("Pay", run_id="r")
    assert "Nobody knows whether 1 call happened" in onceward("cancel", "r")
    assert 'unknown     pay {"to": "ann"}' in onceward("status")
    assert "onceward resolve r main:2:call0 --happened" in onceward("status")
    assert "did not happen. It will not run again" in onceward("resolve", "r", "--not-happened")
    assert onceward("status", "r", "--json")["unknown"] == []


def test_status_shows_what_waits_behind_an_approval_and_marks_a_repeat(onceward):
    def email(text: str) -> None: ...

    @tool(approval=True)
    def pay(to: str, cents: int = 900) -> None: ...

    calls = [ToolCall("a", "pay", {"to": "ann"}), ToolCall("b", "pay", {"to": "ann"})]
    Agent(asking_for(*calls, ToolCall("c", "email", {"text": "Paid"})), [pay, email]).run("Pay", run_id="r")
    shown = onceward("status")
    assert shown.count('waiting     pay {"cents": 900, "to": "ann"}') == 2
    assert shown.count("REPEAT of main:2:ask0") == 1 and 'not started email {"text": "Paid"}' in shown


def test_a_refused_short_form_gives_a_command_for_the_store_that_was_named(onceward):
    agent = payer(paid := [], "ann", "bob", store="sqlite:///other.db")
    agent.run("Pay", run_id="r")
    said = onceward("approve", "r", "--store", "sqlite:///other.db", exits=2)
    for command in (line for line in said.splitlines() if "onceward approve" in line):
        onceward(*shlex.split(command)[1:])
    assert agent.run(run_id="r").state == "completed" and paid == ["ann", "bob"]


def test_a_subject_takes_no_short_ruling_once_it_could_mean_another_effect(onceward):
    with Kernel.open(executor=lambda effect: time_out()) as kernel:
        kernel.create("s", nodes={"n": {}})
        for name, exits in (("first", 0), ("second", 2)):
            start = Operation("start", node="n", effects=[Effect(name, "charge")])
            kernel.run(start, kernel.issue_permit("s", start))
            said = onceward("resolve", "s", "--happened", exits=exits)
        assert "onceward resolve s second --happened" in said
        assert kernel.status("s").effects["second"].status == "unknown"


def test_an_exhausted_budget_and_unknown_usage_are_shown(onceward):
    model = asking_for(ToolCall("c", "missing"), tokens=None)
    Agent(model, limits={"tokens": 1}).run("Try something", run_id="r")
    shown = onceward("status")
    assert "budget-exhausted" in shown and "cost of 1 model call is not known" in shown
    assert "onceward cancel r" in shown


def test_what_a_model_wrote_stays_text(onceward):
    sly = "[red]\x1b[2J\u202e\n  next        onceward cancel r" + "!" * 300
    agent = payer([], sly, then=lambda: sly)
    agent.run(sly, run_id="r")
    outputs = [onceward("status"), onceward("approve", "r", "--reason", sly)]
    agent.run(run_id="r")
    outputs += [onceward("status", "r"), onceward("log", "r"), onceward("status", sly, exits=2)]
    assert "[red]" in outputs[0] and "!" * 300 in outputs[0]
    for output in outputs:
        assert not {"\x1b", "\u202e"} & set(output) and "\n  next        onceward cancel" not in output


def test_a_plain_subject_is_shown_resolved_and_cancelled(onceward):
    def execute(effect):
        return Done(usage={"tokens": 7}) if effect.kind == "quote" else time_out()

    with Kernel.open(executor=execute) as kernel:
        kernel.create("order-7", nodes={"pay": {}, "ship": {}}, limits={"tokens": 90})
        start = Operation(
            "start", node="pay", effects=[Effect("q", "quote"), Effect("e", "charge", {"cents": 9})]
        )
        kernel.run(start, kernel.issue_permit("order-7", start))
        shown = onceward("status")
        for part in (
            "blocked",
            "pay: interrupted",
            'charge {"cents": 9}',
            "7 of 90",
            "resolve order-7 e --happened",
        ):
            assert part in shown
        assert "only runs wait" in onceward("approve", "order-7", exits=2)
        assert "not-unknown" in onceward("resolve", "order-7", "q", "--happened", exits=2)
        onceward("resolve", "order-7", "--happened", "--result", "ch_1")
        assert kernel.status("order-7").effects["e"].value == "ch_1"
        assert onceward("cancel", "order-7") == onceward("cancel", "order-7")
        assert kernel.status("order-7").ending == "stop"
    kinds = [line.split()[3] for line in onceward("log", "order-7").splitlines()]
    assert kinds[0] == "created" and "resolved" in kinds and kinds[-1] == "ended"


def test_one_damaged_run_does_not_hide_the_others(onceward):
    payer([], "ann").run("Pay", run_id="bad")
    with closing(sqlite3.connect("onceward.db")) as db, db:
        db.execute("UPDATE records SET record = substr(record, 2)")
    payer([], "ann").run("Pay", run_id="good")
    shown = onceward("status")
    assert "bad: unreadable" in shown and "good: waiting" in shown
    assert "corrupted" in onceward("log", "bad", exits=2)


COMMANDS = [["status"], ["log"], ["approve"], ["deny"], ["resolve", "--happened"], ["cancel"]]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
def test_bad_input_is_an_error_and_creates_nothing(onceward, command, tmp_path):
    Path("notes.txt").write_text("These are not the records of any run at all.")
    for store in ("sqlite:///typo.db", f"file://{tmp_path}/typo", "runs.db", "", "sqlite:///notes.txt"):
        assert "store" in onceward(*command, "r", "--store", store, exits=2)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    payer([], "ann").run("Pay", run_id="ticket-81")
    assert "did you mean 'ticket-81'" in onceward(*command, "ticket-18", exits=2)
    for run_id in ("", "a\0b", "\udcff", "x" * 9999):
        assert "a run id" in onceward(*command, run_id, exits=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["approve"], "RUN"),
        (["status", "r", "extra\x1b"], "extra"),
        (["cancel", "r", "--force"], "--force"),
        (["deny", "r", "--reason"], "--reason"),
    ],
)
def test_a_mistyped_command_names_its_cause(onceward, words, cause):
    said = onceward(*words, exits=2)
    assert cause in said and "\x1b" not in said


def test_ids_and_values_may_start_with_a_dash_and_options_go_anywhere(onceward):
    for run_id in ("-r", "r"):
        payer([], "ann").run("Pay", run_id=run_id)
    assert onceward("deny", "--reason", "-no", "--json", "--", "-r")["answer"]["reason"] == "-no"
    (call,) = onceward("status", "r", "--json")["waiting"]
    assert onceward("approve", "r", "--json", call["id"])["waiting"] == []


def test_help_lists_each_command_and_its_arguments(onceward):
    assert all(f" {name} " in onceward("--help") for name, *_ in COMMANDS)
    shown = onceward("resolve", "--help")
    assert all(it in shown for it in ("RUN [EFFECT]", "--not-happened", "--result", "--store", "Exit status"))


def test_status_starts_without_the_heavy_imports():
    payer([], "ann").run("Pay", run_id="r")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "onceward",
        "status",
        "r",
        "--store=sqlite:///onceward.db",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "r: waiting" in done.stdout and "msgspec" in imported
    assert not imported & {"typer", "rich", "pydantic", "asyncio", "onceward.model", "onceward.spec"}


def test_prune_lists_the_keyed_calls_that_go_with_a_run(onceward):
    pay = tool(lambda to: "Paid.", name="pay", key=lambda to: to)
    Agent(asking_for(ToolCall("c", "pay", {"to": "ann"})), [pay]).run("Pay", metadata={"of": "ann"})
    (call,) = (it["run_id"] for it in onceward("status", "--json")["guarded"])
    assert "is a guarded call" in onceward("raise-limit", call, "usd=1", exits=2)
    for options in (["--metadata", "of=ann"], [], ["--yes"]):
        assert onceward("prune", "--older-than", "0s", "--json", *options)["guarded"] == [call]


def test_status_does_not_suggest_ruling_out_a_call_that_still_runs(onceward):
    pay = tool(lambda: (over.wait(30), "Paid.")[1], name="pay", timeout=0.01)
    over, agent = threading.Event(), Agent(asking_for(ToolCall("c", "pay", {})), [pay])
    agent.run("Pay", run_id="r")
    suggested = onceward("status", "r", "--json")["next"]
    over.set()
    wait_until(lambda: agent.runs.status("r").state == "ready", "the late result")
    assert suggested == ["onceward resolve r main:2:call0 --happened"]
