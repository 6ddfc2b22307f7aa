"""What a host remembers in order to send its next envelope. It learns all of it from the driver's answers."""

from functools import lru_cache
from typing import Any, NamedTuple

from attrs import evolve
from immutables import Map

from onceward.adapters.driver import answers, envelopes
from onceward.model.driver import Config
from onceward.model.driver import actions as a


class Host(NamedTuple):
    config: Config
    steps: int = 0
    clock: int = 0
    pending: tuple[a.EffectId, ...] = ()
    asked: Map[a.EffectId | None, envelopes.Asked] = Map()  # Of every effect so far.
    unread: tuple[str, ...] = ()  # The calls whose results stayed with the host. They are read in order.
    reads: Map[a.EffectId | None, str] = Map()  # The one that each reply named, so that a resend is the same.

    def addressed(self, action: a.Input) -> a.Input:
        """With the id, the time and the effect that the action leaves to the host."""
        effect = None
        if isinstance(action, a.Resolution):
            kind = a.kind_answered(action)
            effect = next((it for it in self.pending if self.asked[it].kind == kind), a.NO_EFFECT)
        return _filled_in(action, self.steps, self.clock, effect)

    def envelope(self, sent: a.Input) -> bytes:
        effect = sent.effect if isinstance(sent, a.Resolution) else None
        asked = self.asked.get(effect, envelopes.Asked())
        return envelopes.envelope(self.config, sent, asked, self._to_read(effect))

    def after(self, sent: a.Input, step: Any) -> "Host":
        """Once the planned step for this input is durable."""
        effect, unread, reads = (
            sent.effect if isinstance(sent, a.Resolution) else None,
            self.unread,
            self.reads,
        )
        match sent:
            case a.Reply():
                reads = reads.set(effect, self._to_read(effect))
            case a.ToolResults(external=True):
                unread += self.asked[effect].calls[:1]
            case a.Succeeded(kind="load_payload"):
                unread = unread[1:]
        new = {
            answers.effect_id(it.effect_id): envelopes.asked_by(it.effect) for it in answers.effects_of(step)
        }
        pending = (*(it for it in self.pending if it != effect), *new)
        if hasattr(step.disposition, "terminal"):
            pending = ()
        asked = self.asked.update(new.items())
        return Host(self.config, self.steps + 1, sent.at or 0, pending, asked, unread, reads)

    def _to_read(self, reply: a.EffectId | None) -> str:
        return self.reads.get(reply, self.unread[0] if self.unread else envelopes.STRANGER)


@lru_cache(4096)
def _filled_in(action: a.Input, number: int, at: int, effect: a.EffectId | None) -> a.Input:
    blanks: dict[str, Any] = {"id": number, "at": at} | ({"effect": effect} if effect else {})
    return evolve(action, **{name: it for name, it in blanks.items() if getattr(action, name) is None})
