"""`--writers` and `--no-symmetry`, on faults that are planted in a copy."""

import pytest


@pytest.mark.parametrize(("fault", "scope"), [(1, "racers"), (13, "takeovers")])
def test_a_fault_gets_the_same_verdict_with_symmetry_on_and_off(onceward, fault, scope):
    faulty = onceward.with_fault(fault)
    on, off = (
        faulty("explore", f"--scope={scope}", "--writers=3", "--jobs=1", "--json", it).json
        for it in ("--symmetry", "--no-symmetry")
    )
    assert on["violation"]["rules"] == off["violation"]["rules"] != []
    assert len(on["violation"]["rows"]) == len(off["violation"]["rows"])
    assert on["explore"]["states"] * 2 < off["explore"]["states"]


def test_a_fault_that_takes_five_writers_is_found_with_five_and_its_trace_replays(onceward):
    faulty = onceward.edited(("model/authority/transitions/permits.py", "range(len(writers))", "range(4)"))
    four, five = (
        faulty("explore", f"--writers={it}", "--scope=claims", "--model-only", "--jobs=1", "--json")
        for it in (4, 5)
    )
    assert ("violation" in four.json, five.status) == (False, 1)
    assert [it["who"] for it in five.json["violation"]["rows"]][:4] == list("ABCD")
    assert (faulty("replay", five.json["trace"]).status, onceward("replay", five.json["trace"]).status) == (
        1,
        0,
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--writers=27"], "at most 26 writers"),
        (["--writers=3", "--layer=agent"], "no layer with writers 'agent'"),
    ],
)
def test_a_number_of_writers_that_cannot_be_had_is_refused(onceward, arguments, said):
    ran = onceward("check", *arguments)
    assert (ran.status, said in ran.errors) == (2, True)
