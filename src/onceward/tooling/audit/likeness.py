"""Tells when two records put the same question to the model, so that it is asked once.

The model only compares effect ids, payloads, results and tickets, and never looks into them. So each is
replaced by a number, in the order of its first coming. All else is kept as it is, and every amount with it.
"""

from collections import defaultdict
from collections.abc import Mapping
from hashlib import sha256
from itertools import count

from msgspec.json import encode
from msgspec.structs import replace

from onceward.kernel.authority.state import NULL, Entry, Subject
from onceward.tooling.audit.cases import Case


def likeness(case: Case) -> bytes | None:
    """None for the few that involve another run."""
    run, before, change, after, entries = case
    request, nodes = run.request, case.nodes
    if change.abandoned or request.effect_id:
        return None
    alias = defaultdict[object, int](count(2).__next__, {None: 0, run.fence: 1})

    def journal(entries: Mapping[str, Entry]) -> dict[int, Entry]:
        return {
            alias[effect_id]: replace(
                it,
                fingerprint=alias["payload", it.fingerprint],
                payload=NULL,
                fence=alias[it.fence],
                value=NULL if it.value == NULL else alias[bytes(it.value)],
            )
            for effect_id, it in entries.items()
        }

    def part_of(subject: Subject) -> object:
        return (
            subject.charter.limits,
            subject.charter.canon,
            [(it, subject.plans.get(it), subject.nodes.get(it), subject.ledgers.get(it)) for it in nodes],
            [(node, alias[it.fence]) for node, it in subject.tickets.items()],
            (subject.used, subject.held, subject.unfinished, subject.ended),
        )

    effects = [
        replace(it, id=alias[it.id], fingerprint=alias["payload", it.fingerprint]) for it in request.effects
    ]
    commit = change.commit
    decision = replace(
        change,
        previous=b"",
        head=None,
        fence=None,
        request=change.request is not None,
        reports=[replace(it, effect_id=alias[it.effect_id]) for it in change.reports],
        entries=journal(change.entries),
        commit=commit and replace(commit, permit_id="", completed=[alias[it] for it in commit.completed]),
    )
    asked = replace(request, effects=effects), run.awaited, case.is_fresh, case.is_overtaken
    return sha256(encode((asked, decision, journal(entries), part_of(before), part_of(after)))).digest()
