"""A playback, arranged for a sequence diagram and for stepping through."""

from typing import Any

from attrs import evolve, frozen

from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine
from onceward.spec.outcomes import Row
from onceward.spec.playback import Playback
from onceward.spec.target import Pair
from onceward.spec.values import ABSENT, fields_of, show


@frozen
class Line:
    row: Row
    lane: int | None  # None if nobody in particular acts.
    rules: list[str]  # Those behind a refusal, or those broken.


@frozen
class Trace:
    playback: Playback
    pair: Pair | None  # None for the model alone.

    @property
    def spec(self) -> Spec[Any]:
        return self.playback.scenario.machine.spec

    @property
    def called(self) -> str | None:
        """What it was played on, beside the model."""
        return self.pair.called if self.pair and self.pair.adapter else None

    @property
    def title(self) -> str:
        return self.playback.scenario.title

    @property
    def rows(self) -> list[Row]:
        violation = self.playback.violation
        rows = violation.rows if violation else self.playback.rows
        # A spec need not say who acts, and a diagram needs someone to draw the arrows from.
        return rows if any(it.who for it in rows) else [evolve(it, who="environment") for it in rows]

    @property
    def actors(self) -> list[str]:
        return list(dict.fromkeys(row.who for row in self.rows if row.who))

    @property
    def runtime_lane(self) -> int:
        """Between the first two actors, so that a race is seen from both sides."""
        return min(len(self.actors), 1)

    @property
    def lanes(self) -> list[str]:
        return [*self.actors[:1], self.spec.name, *self.actors[1:]]

    @property
    def lines(self) -> list[Line]:
        lanes = {who: number + bool(number) for number, who in enumerate(self.actors)}
        playback = self.playback
        refused = (getattr(step.answer, "code", None) for step in playback.steps)
        rules = [behind if code else [] for behind, code in zip(playback.rules, refused, strict=True)]
        rules.append(playback.violation.rules if playback.violation else [])
        return [Line(row, lanes.get(row.who), behind) for row, behind in zip(self.rows, rules, strict=False)]

    @property
    def differences(self) -> list[list[list[str | None]]]:
        """For each step, down to the smallest part that it changes: the path, what it was and what it is."""
        return [
            [
                [it.path or "state", *(None if side == ABSENT else side for side in (it.left, it.right))]
                for it in row.changed
            ]
            for row in self.rows
        ]

    @property
    def changes(self) -> list[dict[str, str | None]]:
        """The whole first state, then what each step changes. None is a field that has gone."""
        machine = self.playback.scenario.machine
        states = [machine.initial(), *(step.after for step in self.playback.all_steps)]
        changes, before = [], dict[str, str]()
        for after in (_fields(machine, state) for state in states):
            changes.append(
                {it: after.get(it) for it in {**before, **after} if after.get(it) != before.get(it)}
            )
            before = after
        return changes


def _fields(machine: Machine, state: Any) -> dict[str, str]:
    stored = machine.shown(state)
    fields = fields_of(stored)
    return {"state": show(stored)} if fields is None else {str(name): show(it) for name, it in fields.items()}
