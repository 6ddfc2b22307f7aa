"""A thread goes on truthfully without an erased run, and an erased thread leaves nothing behind."""

from pathlib import Path

import pytest

from agent.support import die, was_killed
from agent.test_conversations import Clerk, die_after_joining, die_in_a_refund, say, stored
from onceward import Refused
from onceward.agent.conversations import transcripts
from onceward.agent.log.thread import Thread
from onceward.cli.operating import commands
from stores.legible import legible

ADDRESS = "alice@example.com"


def kept(world):
    """What the store's files hold, or for a server what its logs do."""
    files = [it for it in Path(world._folder).rglob("*") if it.is_file() and it.name != "effects"]
    in_files = [bytes(it) + legible(it.read_bytes()) for it in files if not world.url.startswith("postgres")]
    return b"".join([*in_files, *(log.encode() + data for log, data in stored(world).items())])


def test_a_thread_goes_on_without_a_run_that_another_process_erased(each_world):
    agent = each_world.agent(clerk := Clerk(), each_world.refund())
    agent.run("refund 7", run_id="bobs-secret", thread="alice")
    say(agent, "read earlier-1", "refund 7")
    assert clerk.text.count("refunded 7") == 2
    with each_world.agent(Clerk()).runs as runs:
        runs.delete("bobs-secret")
    agent.close()
    assert b"refunded 7" not in kept(each_world) and b"bobs-secret" not in kept(each_world)
    for prompt in ("read earlier-1", "refund 7"):
        agent.run(prompt, thread="alice")
        assert "erased" in clerk.shown[0][1] and "erased" in clerk.shown[-1][1]
        assert "refunded 7" not in clerk.text
    assert each_world.effects == ["7"]
    assert [it.turn for it in agent.runs.thread("alice")] == [2, 3, 4, 5]


def test_erasing_the_run_that_has_the_turn_lets_the_next_go_and_its_call_stays_made(world):
    agent = world.agent(clerk := Clerk(), world.refund())
    say(agent, "refund 7")
    agent.runs.delete("refund 7")
    assert agent.run("refund 7", thread="alice").state == "completed" and world.effects == ["7"]
    agent = world.agent(clerk, world.refund(approval=True))
    say(agent, "refund 8", "queued", "last")
    agent.runs.delete("queued", "refund 8")
    assert agent.runs.ids(state="ready") == ["last"]
    assert agent.run(run_id="last").state == "completed" and "queued" not in clerk.text


def test_a_run_that_is_erased_while_it_is_being_read_is_left_out(world, monkeypatch):
    agent, read = world.agent(clerk := Clerk()), transcripts.transcript_of
    say(agent, "first")

    def erase_and_read(run, turn):
        agent.runs.delete(run.run_id)
        return read(run, turn)

    monkeypatch.setattr(transcripts, "transcript_of", erase_and_read)
    assert say(agent, "second").state == "completed" and "first" not in clerk.text


def test_an_erased_thread_leaves_no_trace_and_takes_no_message(each_world, capsys):
    agent = each_world.agent(Clerk(), each_world.refund(approval=True))
    say(agent, "my street", "refund 7", "queued", thread=ADDRESS)
    say(agent, "bob here", thread="bob")
    assert ADDRESS.encode() in kept(each_world)
    command = commands.COMMANDS["delete"]
    command.run(**command.parse(["--thread", ADDRESS, "--store", each_world.url]))
    assert "Erased my street." in capsys.readouterr().out
    agent.close()
    assert not [it for it in (ADDRESS, "my street", "refund 7") if it.encode() in kept(each_world)]
    for use in (lambda: say(agent, "again", thread=ADDRESS), lambda: say(agent, "queued", thread="bob")):
        with pytest.raises(Refused, match="erased"):
            use()
    assert (agent.runs.ids(), agent.runs.delete_thread(ADDRESS)) == (["bob here"], [])
    with pytest.raises(Refused, match="no thread"):
        agent.runs.delete_thread("alcie")


def test_an_unknown_call_keeps_the_whole_thread(world, spawn):
    say(agent := world.agent(Clerk(), world.refund()), "hello")
    assert was_killed(spawn(die_in_a_refund, world))
    before = stored(world)
    with pytest.raises(Refused, match="nobody knows"):
        agent.runs.delete_thread("alice")
    assert stored(world) == before


def die_in_an_erasure(world):
    forget = Thread.forget
    Thread.forget = lambda *arguments: (forget(*arguments), die())
    world.agent(Clerk()).runs.delete("hello")


def test_a_thread_s_erasure_finds_runs_that_a_kill_left_half_made_or_half_erased(each_world, spawn):
    say(agent := each_world.agent(Clerk()), "hello")
    assert was_killed(spawn(die_in_an_erasure, each_world))
    assert was_killed(spawn(die_after_joining, each_world))
    assert (agent.runs.delete_thread("alice"), stored(each_world)) == (["hello"], {})
    with pytest.raises(Refused, match="erased"):
        agent.run("lost", run_id="lost")
