"""DeepStrike's kernel and ours, given the same generated inputs.

Each start, rejection and replay costs their kernel about 75 ms, so an ordinary run takes a sample.
`DIFFERENTIAL_SEQUENCES=2000 pytest -s -m long tests/driver/test_differential.py` takes the full set.
"""

import os
from collections import Counter
from pathlib import Path

import pytest

from driver.differences import KNOWN, Difference, explain
from driver.hosts import RandomHost
from driver.upstream import Upstream
from driver.wire_support import project, submit
from onceward.kernel.driver import KernelTransaction

SEQUENCES = int(os.environ.get("DIFFERENTIAL_SEQUENCES", "80"))
MAX_INPUTS = 40


def first_difference(seed: int, tally: Counter) -> Difference | None:
    """After a difference the two states differ, so the sequence ends there."""
    host, ours, theirs, committed = RandomHost(seed), KernelTransaction(), Upstream(), []
    for _ in range(MAX_INPUTS):
        envelope, before, had_ended = host.next_envelope(), ours.state, host.ended
        our_line, their_line = submit(ours, envelope), theirs.submit(envelope)
        if project(our_line) != project(their_line):
            return Difference(envelope["input"], our_line, their_line, before, committed)
        tally[our_line["status"]] += 1
        host.observe(envelope, our_line)
        if our_line["status"] == "committed":
            committed.append((envelope["input"], our_line))
        if had_ended:
            break
    return None


@pytest.mark.parametrize("sequences", [20, pytest.param(SEQUENCES, marks=pytest.mark.long)])
def test_every_difference_is_a_known_one(sequences):
    agreed, endings, unexplained = Counter(), Counter(), {}
    for seed in range(sequences):
        difference = first_difference(seed, agreed)
        ending = "no difference" if difference is None else explain(difference)
        endings[ending] += 1
        if ending is None:
            unexplained[seed] = (difference.input, project(difference.ours), project(difference.theirs))
    print(f"\nequal answers: {dict(agreed)}\nsequences: {dict(endings.most_common())}")
    assert not unexplained, "\n".join(f"seed {seed}: {what}" for seed, what in unexplained.items())
    assert endings["no difference"] >= 0.7 * sequences
    assert set(agreed) == {"committed", "replayed", "rejected"}


def test_every_known_difference_is_documented():
    page = (Path(__file__).resolve().parents[2] / "docs" / "deepstrike.md").read_text(encoding="utf-8")
    assert [known.__name__ for known in KNOWN if f"`{known.__name__}`" not in page] == []
