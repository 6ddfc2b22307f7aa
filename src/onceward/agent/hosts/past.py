"""What a host may ask about the earlier runs of a thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from onceward.agent.log.attachments import Attached
from onceward.kernel.driver.state import Entry


class Earlier(NamedTuple):
    """What a model is shown before its own run's history."""

    parts: Sequence[tuple[Sequence[Entry], Mapping[str, Attached]]] = ()
    tokens: int = 0
    is_whole: bool = True  # Nothing is left to `read_result`.


class Twin(NamedTuple):
    """An earlier run's call of the same tool with the same arguments."""

    label: str  # For a person.
    state: Literal["completed", "unknown", "erased"]
    result: str = ""  # The name of its body.


Fit = Callable[[int, int], Earlier]  # From a window, and the size of the run's own history.


class Past(Protocol):
    def earlier(self, most_tokens: int) -> Fit:
        """Reads the store. What it returns does not, so any thread may call that."""

    def body(self, name: str) -> str | None:
        """The text that `read_result` gives for this name, if it is an earlier run's."""

    def twin(self, keys: Sequence[str]) -> Twin | None: ...
