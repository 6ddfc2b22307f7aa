"""Which worlds differ only in what their writers are called, and in the serial numbers of their permits.

Writers with one menu are interchangeable, and a serial is only ever compared with another. The model names
a writer in four places: `World.writers`, `World.readers`, `Node.ticket` and `Entry.runner`.
"""

from collections.abc import Hashable
from functools import cache, partial

from onceward.model.authority.actions import Scope
from onceward.model.authority.state import Subject, World, Writer

Duties = dict[
    str, tuple[tuple[str, str], ...]
]  # By writer: the nodes that it holds, and the effects it runs.


class Symmetry:
    """Gives two worlds the same value if, and only if, one is the other with other names and serials."""

    def __init__(self, scope: Scope):
        menus = list(scope.menus.values())
        self._roles = {name: menus.index(menu) for name, menu in scope.menus.items()}
        numbers: dict[Hashable, int] = {}  # They can be sorted, and are quick to compare.
        # Most worlds share their subject, and each of their writers, with many others.
        self._of_subject = cache(partial(_without_names, numbers))
        self._of_writer = cache(partial(_without_serial, numbers))

    def __call__(self, world: World) -> Hashable:
        subject, duties = self._of_subject(world.subject)
        by_permit: dict[int, list[int]] = {}
        for name, writer in world.writers.items():
            who = self._of_writer(self._roles[name], writer, duties.get(name), name in world.readers)
            by_permit.setdefault(writer.permit.serial if writer.permit else -1, []).append(who)
        return subject, *sorted([tuple(sorted(holders)) for holders in by_permit.values()])


def _without_names(numbers: dict[Hashable, int], subject: Subject) -> tuple[int, Duties]:
    duties: Duties = {}
    for name, node in sorted(subject.nodes.items()):
        if node.ticket:
            duties[node.ticket] = (*duties.get(node.ticket, ()), ("ticket", name))
            subject = subject.with_node(name, ticket=None)
    for effect_id, entry in sorted(subject.journal.items()):
        if entry.runner:
            duties[entry.runner] = (*duties.get(entry.runner, ()), ("runner", effect_id))
            subject = subject.with_entry(effect_id, runner=None)
    return numbers.setdefault(subject, len(numbers)), duties


def _without_serial(
    numbers: dict[Hashable, int], role: int, writer: Writer, duties: Hashable, has_read: bool
) -> int:
    permit = writer.permit and writer.permit._replace(serial=0)
    return numbers.setdefault((role, writer._replace(permit=permit), duties, has_read), len(numbers))
