"""Scenario files, as shipped and as people really write them."""

import pytest

from onceward.spec.playback import play
from onceward.spec.scenario import ScenarioError, load
from onceward.tooling.mutants.catalogue import PACKAGE, listed
from onceward.tooling.specs import PAIRS, SPECS

SHIPPED = PACKAGE / "specs/scenarios"
CLEAN = (SHIPPED / "single-winner.yaml").read_text()


def played(tmp_path, data):
    (path := tmp_path / "s.yaml").write_bytes(data.encode() if isinstance(data, str) else data)
    return play(load(path, SPECS), PAIRS["authority"])


def test_the_shipped_scenarios_hold(onceward):
    ran = onceward("scenario", "--json")
    assert ran.status == 0
    assert len(ran.json["scenarios"]) == len(list(SHIPPED.rglob("*.yaml")))


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("faults/*.yaml")), ids=lambda it: it.stem)
def test_a_faults_story_fails_when_that_fault_is_planted(onceward, path):
    assert onceward.with_fault(int(path.stem.partition("-")[0]))("scenario", path).status == 1


def test_every_listed_fault_has_a_story():
    told = {int(path.stem.partition("-")[0]) for path in SHIPPED.glob("faults/*.yaml")}
    assert told == {fault.number for fault in listed(in_model=False) if fault.number}


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.rstrip(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("do: Issue", "do: issue"),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline", "utf-16", "lower case"],
)
def test_a_file_saved_another_way_plays_the_same(tmp_path, saved):
    playback = played(tmp_path, saved)
    assert playback.holds
    assert playback.rows == played(tmp_path, CLEAN).rows


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("do: Record", "do: Recrod", "step 6: there is no action 'Recrod'"),
        ("writer: B, expect", "writter: B, expect", "step 4: .*'writter'"),
        ("Run, writer: B", "Run, writer: C", "step 4: .*no writer 'C'"),
        ("name: start, node: b", "name: strat, node: b", "step 2: .*'strat'"),
        ("kind: done", "kind: finished", r"step 5: `reports\[0\].kind` must be one of done"),
        ("value: ch_1}]", "usage: {gold: 1}}]", "step 5: .*'gold'"),
        ("value: ch_1}]", "advanced: no}]", "step 5: .*must be true or false, not 'no'"),
        ("[{kind: done, value: ch_1}]", "{kind: done}", "step 5: `reports` must be a list"),
        ("Run, writer: A, expect: calling", "Record, writer: A", "step 3: cannot Record: A needs reports"),
        ("  - {do: Record", "\t- {do: Record", "line 11, column 1: not valid YAML"),
        ("do: Record,", "do: Record, do: Run,", "line 11.*duplicate key"),
        ("expect: calling", "expect: caling", "step 3: `expect` is 'caling'"),
        ("expect: calling", "expcet: calling", "step 3: .*was `expect` meant"),
        (
            "node: b}, expect: permitted}",
            "node: c}}",
            r"step 4: cannot Run.*step 2 was refused: unknown-node",
        ),
        ("rule: CAS-1", "rules: CAS-1", "no field 'rules'"),
        ("rule: CAS-1", "setup: {limits: {gold: 1}}", "setup: .*'gold'"),
        ("rule: CAS-1", "#" * 5_000_000, "at most"),
        (CLEAN, "", "a list of `steps`"),
        (CLEAN, "[" * 5000, "nested too deeply"),
    ],
    ids=range(19),
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, message):
    assert old in CLEAN
    with pytest.raises(ScenarioError, match=message):
        played(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "surprise"),
    [
        (
            "expect: cas-conflict",
            "expect: advanced",
            "step 6: expected advanced, but the answer was cas-conflict",
        ),
        (
            "{charge: ch_1}",
            "{charge: ch_2}",
            "step 8: expected values.charge to be 'ch_2', but it was 'ch_1'",
        ),
        ("values:", "valeus:", "step 8: the answer has no `valeus`"),
        ("rule: CAS-1", "rule: CANON-1", "no step reaches the hard case of CANON-1"),
    ],
)
def test_an_expectation_that_is_not_met_fails(tmp_path, old, new, surprise):
    assert played(tmp_path, CLEAN.replace(old, new)).surprise.startswith(surprise)


def doubling(first, template, levels):
    """Each level stands for two of the one before."""
    rest = (f"&a{at + 1} " + template.replace("@", f"*a{at}") for at in range(levels))
    return f"[&a0 {first}, {', '.join(rest)}]"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (doubling("x", "[@, @]", 18), "line 10, .*at most 250,000 values"),
        (doubling("{k: v}", "{<<: [@, @]}", 18), "line 10, .*at most 250,000 values"),
        (doubling("x" * 10_000, "[@, @]", 10), "line 10, .*at most 250,000 values"),
        (doubling("x", "[@]", 60), "line 10, .*nested too deeply"),
        ("[" * 60 + "]" * 60, "line 10, .*nested too deeply"),
        ("&a [*a]", "line 10, .*inside the value that it stands for"),
        ("&a {<<: *a}", "line 10, .*inside the value that it stands for"),
        ("9" * 5000, "line 10, .*at most 100 digits"),
        ("0x" + "f" * 5000, "line 10, .*at most 100 digits"),
        ('"\\ud800"', "line 10, .*surrogate"),
        ('"\\UFFFFFFFF"', "not valid YAML"),
        ("!!bool perhaps", "not valid YAML: 'perhaps'"),
        ("{[[a]]: 1}", "not valid YAML: unhashable"),
    ],
    ids=range(13),
)
def test_a_value_that_is_out_of_bounds_is_refused_before_it_is_built(tmp_path, value, message):
    with pytest.raises(ScenarioError, match=message):
        played(tmp_path, CLEAN.replace("ch_1", value, 1))


@pytest.mark.parametrize("command", ["scenario", "replay"])
def test_nested_aliases_are_bad_input(onceward, command):
    (onceward.cwd / "s.yaml").write_text(CLEAN.replace("ch_1", doubling("x", "[@, @]", 20)))
    ran = onceward(command, "s.yaml")
    assert (ran.status, "with its aliases written out" in ran.errors) == (2, True)


def test_aliases_and_merge_keys_play_as_if_written_out(tmp_path):
    step = CLEAN.splitlines()[4].removeprefix("  - ")
    short = CLEAN.replace(step, f"&issue {step}", 1).replace(f"- {step}", "- *issue")
    short = short.replace("{do: Issue, writer: B,", "{<<: *issue, writer: B,")
    assert short.count("*issue") == 2
    assert played(tmp_path, short).rows == played(tmp_path, CLEAN).rows


def test_a_mistake_that_is_repeated_gets_a_short_message(tmp_path):
    with pytest.raises(ScenarioError, match="has no field 'di'") as refusal:
        played(tmp_path, CLEAN.replace("[{id: charge}]", "[&e {di: charge}" + ", *e" * 500 + "]", 1))
    assert len(str(refusal.value)) < 2100


def test_text_from_a_file_cannot_drive_the_terminal(onceward):
    (onceward.cwd / "s.yaml").write_text(
        CLEAN.replace("ch_1", '"[red]\\e[2J"').replace("title: Two", 'title: "\\e[2J" #')
    )
    ran = onceward("scenario", "s.yaml")
    assert (ran.status, "\x1b" in ran.out, "[red]" in ran.out) == (0, False, True)
