"""Storage."""

import cProfile
import pstats
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from agent.support import World, call, results, scripted
from onceward import Agent, Guard, Reply, Runs, StoreError, ToolError, tool
from onceward.kernel.sizes import SIZES
from onceward.stores.memory import MemoryBackend
from onceward.stores.packing import pack, unpack
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.support import wait_until


class Counting(MemoryBackend):
    def __init__(self):
        super().__init__()
        self.sizes, self.records_read = [], 0

    def append(self, log, position, record, keys, *entry):
        self.sizes.append(len(record))
        return super().append(log, position, record, keys, *entry)

    def read(self, log, position, limit):
        page = super().read(log, position, limit)
        self.records_read += len(page or ())
        return page


def step(number: int) -> str:
    return f"result {number}"


def stepping(turns, on_turn=lambda turn: None):
    numbers = count()

    def model(request):
        on_turn(turn := next(numbers))
        return Reply(
            request.messages[-1].content[:20], [call("step", number=turn)] * (turn < turns), tokens=1
        )

    return model


def test_thousands_of_turns_each_cost_the_same():
    """Counted in writes, bytes and function calls, which a busy machine does not change."""
    backend, profiles = Counting(), {100: cProfile.Profile(), 1900: cProfile.Profile()}

    def sample(turn):
        if turn in profiles:
            profiles[turn].enable()
        elif turn - 20 in profiles:
            profiles[turn - 20].disable()

    agent = Agent(stepping(2000, sample), [step], store=backend, max_turns=2001)
    assert agent.run("go", run_id="r").text == "result 1999"
    assert len(backend.sizes) == 1 + 2001 + 2000  # The start, and then one write for each effect.
    assert sum(backend.sizes[-1000:]) < 1.05 * sum(backend.sizes[1:1001])
    early, late = (pstats.Stats(it).total_calls for it in profiles.values())
    assert late < 1.05 * early

    backend.records_read = 0
    assert agent.runs.status("r").used["tokens"] == 2001
    assert backend.records_read < len(backend.sizes) / 2


def test_a_full_context_does_not_make_turns_dearer_to_store():
    def fetch(number: int) -> str:
        return "x" * 3000

    backend = Counting()
    agent = Agent(
        stepping(200), [tool(fetch, name="step")], store=backend, max_turns=201, max_context_tokens=60_000
    )
    assert agent.run("go", run_id="r").state == "completed"
    assert sum(it.kind == "compacted" for it in agent.runs.log("r")) > 10
    assert sum(backend.sizes[300:400]) < 1.5 * sum(backend.sizes[:100])


def test_a_run_that_is_resumed_at_every_turn_is_opened_from_a_recent_checkpoint(monkeypatch):
    for name, size in {"span": 8, "stride": 2, "spans_per_checkpoint": 100}.items():
        monkeypatch.setattr(SIZES, name, size)
    backend, reads = Counting(), []
    agent = Agent(stepping(40), [tool(step, approval=True)], store=backend, max_turns=41)
    while (outcome := agent.run("go", run_id="r")).waiting:
        before = backend.records_read
        agent.runs.approve("r", outcome.waiting[0].id)
        reads.append(backend.records_read - before)
    assert (outcome.state, outcome.used["tokens"], len(backend.sizes) > 120) == ("completed", 41, True)
    assert max(reads) < 30
    assert audit(backend).disagreement is None


def test_a_guarded_key_that_fails_again_and_again_is_opened_from_a_recent_checkpoint(monkeypatch):
    for name, size in {"span": 8, "stride": 2, "page": 4}.items():
        monkeypatch.setattr(SIZES, name, size)

    @Guard(backend := Counting()).once
    def charge() -> None:
        raise ToolError("Declined.")

    for _ in range(60):
        backend.records_read = 0
        with pytest.raises(ToolError):
            charge()
        assert backend.records_read < 30


def test_saving_a_note_does_not_read_the_others():
    backend = Counting()
    for number in range(70):
        model = scripted([call("remember", name=str(number), content="Ann likes red.")])
        backend.records_read = 0
        assert Agent(model, memory="m", store=backend).run("go").text == "Saved."
        assert backend.records_read < 25
    assert len(backend.read("memory/m", 0, 100)) == 70


def test_a_run_resumes_from_its_checkpoint(each_world, monkeypatch):
    monkeypatch.setattr(SIZES, "span", 2)
    turns = [[call("refund", order=str(turn))] for turn in range(6)]
    with each_world.agent(scripted(*turns), each_world.refund(approval=True)) as agent:
        while (outcome := agent.run("go", run_id="r")).waiting:
            agent.runs.approve("r", outcome.waiting[0].id)
        assert agent.runs.approve("r", "main:2:ask0").repeated
    assert (outcome.state, outcome.used["tokens"], each_world.effects) == ("completed", 70, list("012345"))


def test_a_result_that_meets_a_locked_store_is_kept_until_it_is_stored(world, tmp_path):
    with closing(
        sqlite3.connect(tmp_path / "runs.db", isolation_level=None, check_same_thread=False)
    ) as other:
        agent = world.refunder("7", then=lambda: other.execute("BEGIN IMMEDIATE"), lock_timeout=0.05)
        with pytest.raises(StoreError, match="store-busy"):
            agent.run("go", run_id="r")
        assert Runs(world.url).status("r").state == "running"
    wait_until(lambda: Runs(world.url).status("r").state == "ready", "the result to be stored")
    assert (agent.run("go", run_id="r").text, world.effects) == ("refunded 7", ["7"])


AWKWARD = {
    "NUL": ("a\0b", "a\0b"),
    "an escape": (r"\u0000 \n \ud800 \\", r"\u0000 \n \ud800 \\"),
    "astral": ("\U0001f600\uffff", "\U0001f600\uffff"),
    "empty": ("", ""),
    "None": (None, "null"),
    "NaN": ({"x": float("nan")}, '{"x":NaN}'),
    "a large integer": (2**200, str(2**200)),
    "a lone surrogate": ("\ud800", r"\ud800"),
    "a nested lone surrogate": (["\ud800"], r'["\\ud800"]'),
    "an enormous integer": (10**5000, "1" + "0" * 5000),
}


@pytest.mark.parametrize(("value", "text"), AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_result_comes_back_exactly_or_escaped(world, value, text):
    @tool
    def fetch() -> object:
        world.do("fetched")
        return value

    world.agent(scripted([call("fetch")]), fetch).run("go", run_id="r")
    outcome = world.agent(scripted([call("fetch")]), fetch).run("go", run_id="r")
    ((_, stored, _),) = results(outcome)
    assert (outcome.state, world.effects) == ("completed", ["fetched"])
    assert stored == text


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE records SET record = edited(record) WHERE id & 255 = 2",
        "UPDATE records SET record = substr(record, 1, length(record) - 1) WHERE id & 255 = 2",
        "DELETE FROM records WHERE id & 255 = 2",
        "DELETE FROM records WHERE id & 255 >= 2",
    ],
)
def test_a_damaged_or_missing_record_stops_a_resume_and_is_named_by_the_audit(tmp_path, damage):
    world = World(f"sqlite:///{tmp_path}/runs.db", tmp_path)
    world.refunder("7").run("go", run_id="r")
    with closing(sqlite3.connect(tmp_path / "runs.db")) as db, db:
        db.create_function("edited", 1, lambda it: pack(unpack(it, "").replace(b"refunded", b"refundeD")))
        assert db.execute(damage).rowcount
    for attempt in (lambda: world.refunder("7").run("go", run_id="r"), lambda: Runs(world.url).status("r")):
        with pytest.raises(StoreError, match=r"record-corrupted|authority-head-not-found"):
            attempt()
    found = audit(open_backend(world.url)).disagreement
    assert (found.log, found.record, world.effects) == ("run/r", 2, ["7"])
