"""Why a step got its answer: the guard in the model that decided it, and the values that it compared."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from onceward.spec.conditions import Guard, Reading
from onceward.spec.machine import Machine
from onceward.spec.recording import Call, record
from onceward.spec.values import fields_of, is_same, show_named

CODE_FIELDS = ("code", "fault")
_DEPTH = 3  # An answer lies near the top of what a function returns.


@frozen
class Reason:
    answer: str  # Its code, if it has one.
    is_refusal: bool
    about: str  # What the deciding function says of itself.
    guards: list[Guard]

    def __str__(self) -> str:
        return "\n".join(self.lines("It"))

    def lines(self, subject: str) -> list[str]:
        verb = "is refused with" if self.is_refusal else "answers"
        if not self.guards:
            return [f"{subject} {verb} {self.answer}: no condition was found that decides it."]
        about = [f"  {self.guards[-1].function}: {self.about}"] if self.about else []
        return [f"{subject} {verb} {self.answer}:", *_lines(self.guards, "  "), *about]


def _lines(guards: Sequence[Guard], indent: str) -> Iterator[str]:
    for it in guards:
        yield f"{indent}{it.file}:{it.line}  {it.condition}" + "  is false" * (not it.holds)
        if it.values:
            yield f"{indent}    " + ", ".join(f"{text} = {value}" for text, value in it.values.items())
        yield from _lines(it.within, indent + "    ")


def code_of(answer: Any) -> Any:
    return next(filter(None, (getattr(answer, it, None) for it in CODE_FIELDS)), None)


def may_be_refused(machine: Machine, step: Any) -> bool:
    """Where answers have no field for a code, a refusal is an answer that comes with no change."""
    if any(hasattr(step.answer, it) for it in CODE_FIELDS):
        return bool(code_of(step.answer))
    return step.answer is not None and machine.is_idle(step)


def reasons(machine: Machine, steps: Sequence[Any]) -> dict[int, Reason]:
    """For each step that was refused, by its number."""
    found = {at: why(machine, it) for at, it in enumerate(steps, 1) if may_be_refused(machine, it)}
    return {at: it for at, it in found.items() if it.guards or it.is_refusal}


def why(machine: Machine, step: Any) -> Reason:
    spec, code = machine.spec, code_of(step.answer)
    sought = _Sought(step.answer if code is None else code)
    take = spec.uncached_step or spec.step
    calls = record(lambda: take(*machine.arguments, step.before, step.action))
    # Where it first appears says most. Failing that, try where each function on the way hands it back.
    way = sought.origin(calls[-1])[::-1] if calls else []
    places = [(call, it) for call, at in way for it in (at, len(call.moments) - 1)]
    for call, moment in places:
        if guards := Reading(call, moment).guards(sought.is_in):
            about = ast.get_docstring(call.definition) if isinstance(call.definition, ast.FunctionDef) else ""
            summary = " ".join((about or "").partition("\n\n")[0].split())
            return Reason(show_named(sought.value), code is not None, summary, guards)
    return Reason(show_named(sought.value), code is not None, "", [])


@frozen
class _Sought:
    value: Any

    def origin(self, call: Call) -> list[tuple[Call, int]]:
        """The calls, each at a moment, down to the line at which it first appears."""
        was_given = self._was_given(call)
        for at, moment in enumerate(call.moments):
            for inner in moment.calls:
                if not self._was_given(inner) and self.is_in(inner.result):
                    return [(call, at), *self.origin(inner)]
                if self._was_given(inner) and not was_given:
                    return [(call, at)]
            later = call.moments[at + 1].variables if call.moments[at + 1 :] else {}
            if any(self._is(it) and not self._is(moment.variables.get(name)) for name, it in later.items()):
                return [(call, at)]
        return [(call, len(call.moments) - 1)]

    def is_in(self, value: Any, depth: int = _DEPTH) -> bool:
        if self._is(value):
            return True
        parts = value if isinstance(value, tuple | list) else (fields_of(value) or {}).values()
        return (
            bool(depth) and not isinstance(value, Mapping) and any(self.is_in(it, depth - 1) for it in parts)
        )

    def _is(self, value: Any) -> bool:
        return is_same(value, self.value) or (
            code_of(value) is not None and is_same(code_of(value), self.value)
        )

    def _was_given(self, call: Call) -> bool:
        """Such a function only passes it on."""
        return any(map(self._is, call.arguments.values()))
