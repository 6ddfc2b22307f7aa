"""Workers run an agent whose model reasons, is shown images, and bills dollars."""

import json
from collections.abc import Sequence
from decimal import Decimal
from random import Random
from typing import Any

from attrs import frozen

from onceward.agent.models import Reply, ToolCall
from onceward.model.promises.ledger import Dialogue
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import dialogues
from onceward.tooling.simulation.inside.dialogues import PROMPT
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import AUDITOR, Workload, has_raised
from onceward.tooling.simulation.world import Actor, Caller, Do, World

_THEMES = (
    Theme(faults=(("kill", "model"),), hard_case="MODEL-1"),
    Theme(features=("limit",), hard_case="MODEL-2"),
)
_WEIGHTS: dict[Kind, int] = {"kill": 4, "power-cut": 1, "write-unknown": 2, "store-busy": 1, "reopen": 1}
_PRICE = Decimal("0.010000000007")  # Of the first call. Each costs one more of these.


@frozen
class DialogueScript(Episode):
    shots: int = 0
    window: int = 128_000
    limit: int = 0  # In first calls.
    workers: int = 1
    refused: tuple[int, ...] = ()  # Which of the model's calls.
    unpriced: tuple[int, ...] = ()


def _draw_script(random: Random, values: Values, theme: Theme) -> DialogueScript:
    shots, has_a_limit = random.randint(4, 7), "limit" in theme.features or random.random() < 0.3
    reach: dict[Point, int] = {
        "model": shots,
        **dict.fromkeys(("writing", "written", "read", "disk"), 2 * shots),
    }
    refused, unpriced = random.sample(range(3), 2)
    return DialogueScript(
        **draw_setting(random, theme, Chances(_WEIGHTS, reach, (), 3)),
        shots=shots,
        window=random.choice((128_000, 9_000, 6_000)),
        limit=random.randint(9, 15) * has_a_limit,
        workers=random.choice((1, 1, 2)),
        refused=(refused,),
        unpriced=(unpriced,),
    )


class Dialogues(Workload):
    name, layer, script_type, themes, cycles = "dialogues", "agent", DialogueScript, _THEMES, 2
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, DialogueScript)
        self._script = world.episode
        self._dialogue = Dialogue(PROMPT, self._script.limit * _PRICE or None, {PROMPT: [PROMPT]})
        self._shots: dict[str, int] = {}  # By the text of each result.
        self.ledger.dialogues.append(self._dialogue)

    def actors(self) -> Sequence[Actor]:
        return [self._worker(f"worker {it + 1}") for it in range(self._script.workers)]

    def look_back(self) -> Actor:
        if seen := (yield from self._worker(AUDITOR)):
            self._dialogue.used, self._dialogue.code = seen["usd"], seen["code"]

    def read_everything(self) -> Actor:
        wish = Do(AUDITOR, "run", None, dialogues.run, (self._dialogue.limit, self._script.window))
        return (yield from self.unless_refused([wish]))

    def _worker(self, who: str) -> Actor:
        for pause in self.persisting(who):
            yield pause
            job = yield Do(who, "run", None, dialogues.run, (self._dialogue.limit, self._script.window))
            if not has_raised(job):
                self.confirm(job)
                if job.result["state"] == "completed" or job.result["code"] == "budget-exhausted":
                    return job.result
        return None

    def describe(self, result: Any) -> str:
        return str(result["code"] or result["state"]) if isinstance(result, dict) else ""

    def on_asked(self, caller: Caller, shown: list[tuple[str, list[str]]]) -> tuple[int, Reply, bool]:
        """Each reply is like no other, so that one cannot pass for an attempt that was lost."""
        self.confirm(caller.job)
        dialogue, script, number = self._dialogue, self._script, len(self._dialogue.askings)
        shot = max(self._shots.get(text.partition("\n[")[0], 0) for text, _ in shown) + 1
        text, reasoning = f"Reply {number}.", f"Thought {number}." if number % 3 != 1 else None
        usd = None if number in script.unpriced else (number + 1) * _PRICE
        dialogue.attached[text] = [reasoning] if reasoning else []
        dialogue.unpriced += [text] * (usd is None)
        cost: dict[str, Any] = {"usd": usd or 0}
        dialogue.askings.append(attempt := self.attempt(caller, f"asks for reply {number}", "", shown, cost))
        calls = [ToolCall("c", "camera", {"shot": shot})] * (shot <= script.shots)
        reply = Reply(text, calls, 10, usd=usd, reasoning=reasoning)
        return self.follow(caller, text, "model", attempt, is_async=False), reply, number in script.refused

    def on_shot(self, caller: Caller, shot: int) -> list[str]:
        images = [f"Shot {shot}"] * (shot % 4 != 3)
        text = json.dumps([shot, *("[image: image/png]" for _ in images)], separators=(",", ":"))
        self._shots[text], self._dialogue.attached[text] = shot, images
        return images
