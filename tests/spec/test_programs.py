"""An implementation behind `--impl-cmd`."""

import shlex
import sys
from typing import NamedTuple

import pytest

from onceward.spec import Program, Spec, check

STARTER = ("--layer=authority", "--scope=starter", "--rule=CAS-1", "--impl-cmd=node kernel.js")
COUNTER = """
import json, sys, time
for line in sys.stdin:
    request = json.loads(line)
    if request["call"] == "reset":
        count, reply = 0, {}
    elif request["call"] == "observe":
        reply = {"state": {"count": count, "is_full": count == 2}}
    elif count == 2:
        reply = {"answer": {"type": "Full"}}
    else:
        count += request["action"]["by"]
        reply = {"answer": {"type": "Added"}}
    print(json.dumps(reply), flush=True)
"""
AT_THE_LIMIT = 'reply = {"answer": {"type": "Full"}}'


class Counter(NamedTuple):
    count: int = 0
    is_full: bool = False


class Add(NamedTuple):
    by: int = 1


class Added(NamedTuple):
    pass


class Full(NamedTuple):
    pass


def step(counter, add):
    return (counter, Full()) if counter.is_full else (Counter(counter.count + 1, counter.count == 1), Added())


SPEC = Spec("counter", Counter(), lambda counter: [Add()], step)


def checked(old="", new="", timeout=60):
    assert old in COUNTER
    return check(SPEC, Program(SPEC, [sys.executable, "-c", COUNTER.replace(old, new)], timeout=timeout))


@pytest.mark.parametrize(
    "change", [("", ""), ('{"state": {', '{} and {"state": {')], ids=["observed", "answers alone"]
)
def test_a_program_that_keeps_to_the_model_passes(change):
    assert checked(*change).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "new", "steps"),
    [
        ('"Full"', '"Added"', 3),
        ("count == 2}", "False}", 2),
        (AT_THE_LIMIT, 'reply = {"error": "overflow"}', 3),
    ],
    ids=["an answer", "a state", "a failure"],
)
def test_a_program_that_does_not_is_a_violation(old, new, steps):
    assert len(checked(old, new).violation.actions) == steps


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (AT_THE_LIMIT, "raise KeyError('boom')", "program-died: the program ended in apply, with status 1"),
        (AT_THE_LIMIT, "raise KeyError('boom')", "KeyError: 'boom'"),
        (AT_THE_LIMIT, "print('debug: full')", "program-reply"),
        (AT_THE_LIMIT, "reply = [1]", "program-reply: the program answered apply with no JSON object"),
        (AT_THE_LIMIT, "sys.stdout.buffer.write(b'\\xff\\n')", "program-reply"),
        (AT_THE_LIMIT, "print('x' * 2**25, end='')", "a line of over"),
        (AT_THE_LIMIT, "reply = {}", 'has no "answer"'),
        ('{"type": "Full"}', '{"type": "Full", "why": 1}', "has a field 'why'"),
        ('{"type": "Full"}', "{}", "must say which of Added, Full"),
        (', "is_full": count == 2', "", "leaves out `is_full`, which is compared"),
    ],
)
def test_a_program_that_breaks_the_protocol_gets_a_named_error(old, new, said):
    report = checked(old, new)
    assert (report.verdict, report.violation, said in report.adapter_error) == ("incomplete", None, True)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sleep 600", "program-hung"),
        ("true", "program-died"),
        ("no-such-program", "program-not-started"),
        ("'", "cannot run"),
    ],
)
def test_the_command_exits_with_2_if_its_program_cannot_be_examined(onceward, example, command, said):
    timeout = 0.2 if command.startswith("sleep") else 60
    ran = onceward(
        "check", f"--spec={example('lease.py')}", f"--impl-cmd={command}", f"--impl-timeout={timeout}"
    )
    assert (ran.status, said in ran.errors, "PASS" in ran.out) == (2, True, False)


def test_the_node_kernel_keeps_to_the_authoritys_model(onceward, example, node):
    example("node/kernel.js")
    report = onceward("check", *STARTER, "--json").json
    assert (report["verdict"], report["explore"]["states"] > 50) == ("pass", True)


@pytest.mark.parametrize("code", ["cas-conflict", "stale-revision"])
def test_breaking_its_compare_and_swap_names_the_rule(onceward, example, node, code):
    example("node/kernel.js", f'if (permit.revision !== this.revision) return blocked("{code}");', "")
    ran = onceward("check", *STARTER)
    assert (ran.status, "VIOLATION CAS-1" in ran.out) == (1, True)
    replay = shlex.split(ran.out.partition("Replay it with: onceward ")[2].partition("\n")[0])
    assert onceward(*replay).status == 1
    example("node/kernel.js")
    assert onceward(*replay).status == 0
