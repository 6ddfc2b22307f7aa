"""Runs on one thread see its history, and take turns."""

import asyncio
import re
from contextlib import closing

import pytest

from agent.support import call, die, finish, was_killed
from onceward import (
    Agent,
    ContextOverflow,
    Image,
    InvalidInput,
    ModelError,
    Node,
    Refused,
    Reply,
    Workflow,
    tool,
)
from onceward.agent.log import turns
from onceward.agent.log.thread import Thread, thread_named
from onceward.stores.urls import open_backend
from stores.legible import records_of
from stores.support import wait_until


class Clerk:
    """To "refund 7" it calls that tool, and then answers with the result. It keeps what it is sent."""

    def __init__(self, before=lambda request: None):
        self.requests, self._before = [], before

    def __call__(self, request):
        self.requests.append(request)
        self._before(request)
        last = request.messages[-1]
        verb, _, rest = last.content.partition(" ")
        if last.role == "user" and verb in ("refund", "fetch"):
            return Reply(tool_calls=[call(verb, "c1", order=rest)], tokens=1, reasoning=f"why {verb}")
        if last.role == "user" and verb == "read":
            name, _, offset = rest.partition(" ")
            return Reply(tool_calls=[call("read_result", call_id=name, offset=int(offset or 0))], tokens=1)
        return Reply("seen" if last.role == "tool" else f"re {last.content[:20]}", tokens=1)

    @property
    def shown(self):
        return [(it.role, it.content) for it in self.requests[-1].messages]

    @property
    def text(self):
        return "\n".join(content for _, content in self.shown)


def say(agent, *prompts, thread="alice"):
    """Each run's id is its prompt, as far as that goes."""
    return [agent.run(it, run_id=it[:12].strip(), thread=thread) for it in prompts][-1]


def fetcher(size):
    @tool(effect_class="pure")
    def fetch(order: str) -> str:
        return f"<{order}" + "." * size + f"{order}>"

    return fetch


def stored(world):
    with closing(open_backend(world.url)) as backend:
        return {log: records_of(backend, log) for log in backend.logs()}


def test_a_run_sees_its_threads_history_and_no_other(each_world):
    agent = each_world.agent(clerk := Clerk(), each_world.refund(), instructions="Be kind.")
    picture = Image(b"\x89PNG\r\n\x1a\n", "image/png")
    agent.run("hello", run_id="hello", thread="alice", images=[picture])
    say(agent, "other", thread="bob")
    outcome = say(agent, "refund 7", "thanks")
    assert clerk.shown == [
        ("system", "Be kind."),
        *[("user", "hello"), ("assistant", "re hello")],
        *[("user", "refund 7"), ("assistant", ""), ("tool", "refunded 7"), ("assistant", "seen")],
        ("user", "thanks"),
    ]
    sent = clerk.requests[-1].messages
    assert (sent[1].images, sent[4].reasoning, sent[5].tool_call_id) == ((picture,), "why refund", "c1")
    assert sent[4].tool_calls == (call("refund", "c1", order="7"),)
    assert [it.name for it in clerk.requests[-1].tools] == ["refund"]
    assert ([it.content for it in outcome.messages], outcome.thread) == (["thanks", "re thanks"], "alice")
    assert [log for log, data in stored(each_world).items() if b"refunded 7" in data] == ["run/refund 7"]


def test_a_page_reads_the_thread_back(world):
    agent = world.agent(Clerk(), world.refund(approval=True))
    say(agent, "one", "two", "refund 7", "four")
    page = [(it.prompt, it.turn, it.outcome.state, it.outcome.text) for it in agent.runs.thread("alice")]
    assert page == [
        ("one", 1, "completed", "re one"),
        ("two", 2, "completed", "re two"),
        ("refund 7", 3, "waiting", None),
        ("four", None, "queued", None),
    ]
    assert [it.prompt for it in agent.runs.thread("alice", last=2, before="four")] == ["two", "refund 7"]
    assert agent.runs.thread("nobody") == []
    with pytest.raises(Refused, match="no run 'five'"):
        agent.runs.thread("alice", before="five")


def test_messages_queue_behind_an_approval_and_keep_their_order(each_world):
    agent = each_world.agent(clerk := Clerk(), each_world.refund(approval=True))
    third = say(agent, "refund 7", "second", "dropped", "third")
    assert (third.state, third.code, third.behind) == ("queued", "behind-waiting", "refund 7")
    assert "refund (main:2:ask0)" in third.detail and len(clerk.requests) == 1
    agent.runs.cancel("dropped")
    agent.runs.approve("refund 7")
    assert agent.runs.ids(state="ready") == ["refund 7"]
    agent.run(run_id="refund 7")
    assert (agent.runs.ids(state="ready"), agent.runs.ids(state="queued")) == (["second"], ["third"])
    impatient = each_world.agent(clerk, patience=0.01)
    assert impatient.run(run_id="third").code == "behind-ready"
    assert [agent.run(run_id=it).state for it in ("second", "third")] == ["completed"] * 2
    assert [text for role, text in clerk.shown if role == "user"] == ["refund 7", "second", "third"]


def test_a_submitted_message_keeps_its_place_though_another_found_it_absent(world, monkeypatch):
    """`early` has joined when `rival` looks, and is written just before `rival` would overtake it."""
    agent, begin = world.agent(Clerk(), patience=0), Thread.begin
    turns.join(thread_named(agent.runs._backend, "alice"), "early")

    def submit_and_begin(*arguments):
        monkeypatch.setattr(Thread, "begin", begin)
        agent.submit("early", run_id="early", thread="alice")
        return begin(*arguments)

    monkeypatch.setattr(Thread, "begin", submit_and_begin)
    assert say(agent, "rival").behind == "early"


def chat(world, prompt):
    def model(request):
        world.do(f"in {len(request.messages)}")
        world.wait_at("model")
        world.do("out")
        return Reply("ok", tokens=1)

    assert say(world.agent(model, patience=60), prompt).state == "completed"


def test_messages_that_arrive_at_once_from_several_processes_take_turns(each_world, spawn):
    runs = each_world.agent(Clerk()).runs
    senders = [spawn(chat, each_world, it) for it in "abc"]
    wait_until(lambda: len(runs.ids(state="queued")) == 2 and each_world.effects, "two to queue")
    each_world.open("model")
    assert list(map(finish, senders)) == [0] * 3
    assert each_world.effects == ["in 1", "out", "in 3", "out", "in 5", "out"]


def test_coroutines_take_turns(world):
    async def all_at_once(agent):
        return await asyncio.gather(*(agent.arun(str(it), thread="alice") for it in range(5)))

    outcomes = asyncio.run(all_at_once(world.agent(clerk := Clerk(), patience=60)))
    assert {it.state for it in outcomes} == {"completed"}
    assert [len(it.messages) for it in clerk.requests] == [1, 3, 5, 7, 9]


def die_after_joining(world):
    join = turns.join
    turns.join = lambda *arguments: (join(*arguments), die())
    say(world.agent(Clerk()), "lost")


def test_a_crash_between_joining_and_starting_holds_nobody_up(world, spawn):
    assert was_killed(spawn(die_after_joining, world))
    agent = world.agent(clerk := Clerk(), patience=0)
    assert say(agent, "next", "lost").state == "completed"
    assert clerk.shown == [("user", "next"), ("assistant", "re next"), ("user", "lost")]
    assert [it.prompt for it in agent.runs.thread("alice")] == ["next", "lost"]


def die_in_a_refund(world):
    say(world.agent(Clerk(), world.refund(then=die)), "refund 7")


@pytest.mark.parametrize("happened", [True, False])
def test_an_unknown_call_holds_the_thread_and_after_a_cancel_is_told_as_it_is_known(world, spawn, happened):
    assert was_killed(spawn(die_in_a_refund, world))
    agent = world.agent(clerk := Clerk(), world.refund())
    assert say(agent, "well?").code == "behind-blocked"
    agent.runs.cancel("refund 7")
    agent.run(run_id="well?")
    assert "may or may not" in clerk.shown[2][1] and "unfinished (cancelled)" in clerk.shown[3][1]
    agent.run("refund 7", thread="alice")
    assert "nobody knows" in clerk.shown[-1][1] and world.effects == ["7"]
    agent.runs.resolve("refund 7", happened=happened, value="by hand" if happened else None)
    agent.run("refund 7", thread="alice")
    assert clerk.shown[2] == ("tool", "by hand" if happened else "It did not happen: the run was cancelled.")
    assert ("by hand" if happened else "refunded 7") in clerk.shown[-1][1]
    assert world.effects == ["7"] * (2 - happened)


def test_the_next_run_waits_for_a_cancelled_call_and_is_told_its_result(world):
    def meanwhile():
        agent.runs.cancel("refund 7")
        assert say(agent, "well?").code == "behind-running"

    agent = world.agent(clerk := Clerk(), world.refund(then=meanwhile), patience=0)
    assert say(agent, "refund 7").state == "cancelled"
    agent.run(run_id="well?")
    assert clerk.shown[2] == ("tool", "refunded 7")


def test_a_failed_run_and_a_call_that_was_never_approved_are_told_as_such(world):
    def refuse(request):
        if request.messages[-1].content == "bad":
            raise ModelError("no", final=True)

    agent = world.agent(clerk := Clerk(refuse), world.refund(approval=True))
    say(agent, "bad", "refund 7")
    agent.runs.cancel("refund 7")
    say(agent, "so?")
    assert [role for role, _ in clerk.shown] == ["user", "user", "user", "assistant", "tool", "user", "user"]
    assert "unfinished" in clerk.shown[1][1] and clerk.shown[4][1].startswith("Not started")


def test_what_the_sub_agents_of_a_cancelled_run_did_is_told(world):
    def boss(request):
        seen.append(request.messages)
        node = {"node_id": "n", "task": {"goal": "refund 7"}}
        is_first = len(request.messages) == 1
        return Reply("ok", [call("start_workflow", nodes=[node])] * is_first, tokens=1)

    seen, helper = [], world.agent(Clerk(), world.refund(then=lambda: agent.runs.cancel("go")))
    agent = world.agent(boss, agents={"helper": helper})
    say(agent, "go", "so?")
    assert 'refund {"order": "7"}: refunded 7' in seen[-1][-2].content


@pytest.mark.parametrize(("options", "made"), [({}, 1), ({"repeatable": True}, 2)])
def test_a_later_message_repeats_a_call_only_if_repeats_are_meant(world, options, made):
    agent = world.agent(clerk := Clerk(), world.refund(**options))
    say(agent, "refund 7", "refund 8", "thanks")
    again = agent.run("refund 7", thread="alice")
    assert world.effects.count("7") == made and "refunded 7" in clerk.shown[-1][1]
    assert (b"refunded 7" in stored(world)[f"run/{again.run_id}"]) == (made == 2)
    agent.run("refund 7", thread="bob")
    assert world.effects.count("7") == made + 1


def test_a_person_is_told_that_a_call_repeats_an_earlier_runs(world):
    agent = world.agent(Clerk(), world.refund(approval=True))
    for run_id, repeats in (("a", None), ("b", "main:3:call0 in turn 1 of this thread")):
        assert agent.run("refund 7", run_id=run_id, thread="alice").waiting[0].repeats == repeats
        agent.runs.approve(run_id)
        agent.run(run_id=run_id)
    agent.run("refund 8", run_id="c", thread="alice")
    agent.runs.approve("c", arguments={"order": "7"})  # Nobody has told them that this would be a repeat.
    agent.run(run_id="c")
    assert world.effects == ["7", "7"]


def test_a_run_stays_on_its_thread(world):
    agent = world.agent(Clerk())
    say(agent, "hello"), agent.run("alone", run_id="alone")
    for run_id, said in (("hello", "on the thread 'alice'"), ("alone", "on no thread")):
        with pytest.raises(Refused, match=said):
            agent.run(run_id=run_id, thread="bob")
    with pytest.raises(InvalidInput, match="Workflow"):
        Workflow({"a": Node(agent)}, store=world.url).run("go", thread="bob")
    assert agent.runs.thread("bob") == []


def test_large_results_of_earlier_runs_are_read_under_names_of_their_own(world):
    agent = world.agent(clerk := Clerk(), fetcher(60_000))
    say(agent, "fetch a", "fetch b", "now")
    names = re.findall(r'call_id "(.+?)"', clerk.text)
    assert len(set(names)) == 2 and "read_result" in [it.name for it in clerk.requests[-1].tools]
    for name, order in zip(names, "ab", strict=True):
        agent.run(f"read {name}", thread="alice")
        offset = re.search(r"offset (\d+)", clerk.shown[-1][1])[1]
        assert f"<{order}..." in clerk.shown[-1][1]
        reader = agent.run(f"read {name} {offset}", thread="alice")
        assert f"...{order}>" in clerk.shown[-1][1]
        assert b"....." not in stored(world)[f"run/{reader.run_id}"]
    agent.run("read earlier-99", thread="alice")
    assert "There is no result" in clerk.shown[-1][1]


def test_a_long_signal_to_an_earlier_run_is_trimmed_as_the_notice_that_it_was(world):
    agent = world.agent(clerk := Clerk(), world.refund(approval=True), max_context_tokens=3_000)
    say(agent, "refund 7")
    agent.runs.signal("refund 7", "Be brief. " * 800)
    agent.runs.approve("refund 7")
    say(agent, "refund 7", "hello", "again")
    assert "[Notice] Be brief. Be brief." in clerk.text and "The rest was trimmed" in clerk.text


def test_a_long_thread_is_trimmed_and_then_archived_and_stays_readable(world):
    agent, starts = world.agent(clerk := Clerk(), fetcher(3000), max_context_tokens=4000), []
    for order in range(60):
        say(agent, f"fetch {order}")
        sent = clerk.requests[-1].messages
        assert len(clerk.text) // 4 < 4000
        asked = [it.id for message in sent for it in message.tool_calls]
        assert asked == [it.tool_call_id for it in sent if it.role == "tool"]
        starts.append(sent[0].content)
    assert ".58>" in clerk.text and ".57>" not in clerk.text and "<57." in clerk.text
    assert "archived" in starts[-1] and len(set(starts)) < 12  # A cached prefix lasts for several turns.
    agent.run("read earlier-1", thread="alice")
    assert 'calls fetch {"order": "0"}' in clerk.shown[-1][1] and ".0>" in clerk.shown[-1][1]
    agent.run("read earlier-58/2", thread="alice")
    assert ".57>" in clerk.shown[-1][1]


def test_a_message_that_fills_the_window_leaves_its_beginning(world):
    say(world.agent(clerk := Clerk(), max_context_tokens=1000), "long " + "x" * 9000, "next")
    assert [role for role, _ in clerk.shown] == ["user", "assistant", "user"] and len(clerk.text) < 4000


def test_a_provider_whose_window_is_smaller_is_sent_less_of_the_past(world):
    def small(request):
        if sum(len(it.content) for it in request.messages) > 3000:
            raise ContextOverflow

    agent = world.agent(clerk := Clerk(small))
    assert say(agent, *(f"{it} " + "x" * 500 for it in range(12))).state == "completed"
    assert "archived" in clerk.shown[0][1] and clerk.shown[-3][1].startswith("10 ")


def test_a_turn_reads_and_stores_no_more_as_the_thread_grows(world):
    class Counting:
        def __getattr__(self, name):
            calls.append(name)
            return getattr(backend, name)

    with closing(open_backend(world.url)) as backend:
        agent, calls, costs = Agent(Clerk(), store=world.url), [], []
        agent._backend = Counting()
        for number in range(100, 140):
            calls.clear()
            say(agent, f"message {number}")
            costs.append(len(calls))
    sizes = [len(data) for log, data in stored(world).items() if log.startswith("run/")]
    assert costs[-1] == costs[3] and max(sizes) - min(sizes) < 100
