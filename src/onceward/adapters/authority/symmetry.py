"""Which worlds differ only in what their writers are called, and in the serial numbers of their permits.

Writers with one menu are interchangeable, and a serial is only ever compared with another. The model names
a writer in four places: `World.writers`, `World.readers`, `Node.ticket` and `Entry.runner`.
"""

from collections.abc import Callable, Hashable
from functools import cache, partial

from onceward.adapters.authority.shortcuts import by_identity, one
from onceward.model.authority.actions import Scope
from onceward.model.authority.state import Subject, World, Writer
from onceward.model.authority.values import Table

Duties = Table[tuple[tuple[str, str], ...]]  # By writer: the nodes that it holds, and the effects it runs.
Numbers = dict[Hashable, int]  # They stand for values, since they can be sorted and are quick to compare.


class Symmetry:
    """Gives two worlds the same value if, and only if, one is the other with other names and serials."""

    def __init__(self, scope: Scope):
        menus = list(scope.menus.values())
        roles = {name: menus.index(menu) for name, menu in scope.menus.items()}
        # Most worlds share their subject, and their writers, with many others.
        self._of_subject = by_identity(partial(_without_names, {}))
        self._of_writers = by_identity(partial(_in_no_order, roles, cache(partial(_without_serial, {}))))

    def __call__(self, world: World) -> Hashable:
        subject, duties = self._of_subject(world.subject)
        return subject, self._of_writers(world.writers, world.readers, duties)


def _without_names(numbers: Numbers, subject: Subject) -> tuple[int, Duties]:
    duties: dict[str, tuple[tuple[str, str], ...]] = {}
    for name, node in sorted(subject.nodes.items()):
        if node.ticket:
            duties[node.ticket] = (*duties.get(node.ticket, ()), ("ticket", name))
            subject = subject.with_node(name, ticket=None)
    for effect_id, entry in sorted(subject.journal.items()):
        if entry.runner:
            duties[entry.runner] = (*duties.get(entry.runner, ()), ("runner", effect_id))
            subject = subject.with_entry(effect_id, runner=None)
    return numbers.setdefault(subject, len(numbers)), one(Table(duties))


def _in_no_order(
    roles: dict[str, int],
    number: Callable[..., int],
    writers: Table[Writer],
    readers: frozenset[str],
    duties: Duties,
) -> Hashable:
    by_permit: dict[int, list[int]] = {}
    for name, writer in writers.items():
        who = number(roles[name], writer, duties.get(name), name in readers)
        by_permit.setdefault(writer.permit.serial if writer.permit else -1, []).append(who)
    return tuple(sorted([tuple(sorted(holders)) for holders in by_permit.values()]))


def _without_serial(numbers: Numbers, role: int, writer: Writer, duties: Hashable, has_read: bool) -> int:
    permit = writer.permit and writer.permit._replace(serial=0)
    return numbers.setdefault((role, writer._replace(permit=permit), duties, has_read), len(numbers))
