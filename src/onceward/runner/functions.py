"""What a user's function is given and may raise, whether it is an agent's tool or is guarded."""

import re
from typing import Any

from attrs import define, field

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, add, parse_amounts, shown
from onceward.kernel.authority.requests import EFFECT_CLASSES
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import InvalidInput

# Of a parameter whose value is never stored or shown.
SECRET_NAME = re.compile(
    r"(?i)(^|_)((api|access|private|secret)_?key|token|secret|passw(or)?d|passphrase|pwd|credentials?|dsn"
    r"|auth|authorization|cookies?)$"
)


class ToolError(Exception):
    """The function certainly failed and changed nothing. A model is shown the message, and its run goes on.

    Any other exception leaves an irreversible effect in doubt, until a person says what happened.
    """


@define
class ToolContext:
    """A function that has a parameter of this type is given one. No model or caller sees that parameter."""

    idempotency_key: str  # The same on every attempt at this call, and on no other call in the store.
    run_id: str = ""
    call_id: str = ""
    usage: dict[str, Amount] = field(factory=dict)
    deps: Any = field(default=None, repr=False, kw_only=True)  # What the run was given as `deps=`.

    def report_usage(self, **amounts: Amount) -> None:
        """Add to what this call is charged, whether it then returns or raises."""
        total = add(parse_amounts("usage", self.usage), parse_amounts("usage", amounts))
        self.usage.update({name: shown(name, amount) for name, amount in total.items()})


def checked_class(stated: object, probe: object) -> EffectClass:
    if probe is not None and not callable(probe):
        inputs.reject("probe", "a function", probe)
    default = "irreversible" if probe is None else "probeable"
    chosen: EffectClass = inputs.one_of("effect_class", default if stated is None else stated, EFFECT_CLASSES)
    if (chosen == "probeable") != (probe is not None):
        raise InvalidInput("invalid-argument", 'effect_class="probeable" and probe= need each other')
    return chosen
