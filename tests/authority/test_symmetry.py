"""The search takes two worlds for one only if they are the same but for names and serials."""

from itertools import permutations

import attrs
import pytest

from onceward.adapters.authority import SPEC
from onceward.spec.graph import Graph
from onceward.spec.machine import by_name
from onceward.spec.sizing import adjusted


def worlds(machine):
    graph = Graph(machine)
    for at, world in enumerate(graph.states):
        for action in machine.enabled(world):
            graph.add(at, machine.step(world, action))
    return graph.states


def renamed(value, names):
    """Wherever a name stands, so that a new field that holds one is not overlooked."""
    if isinstance(value, str):
        return names.get(value, value)
    if isinstance(value, dict):
        return type(value)({renamed(key, names): renamed(it, names) for key, it in value.items()})
    if attrs.has(type(value)) or not isinstance(value, tuple | frozenset):
        return value
    items = [renamed(it, names) for it in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)


def with_serials_in_order(world):
    serials = {}
    for name, writer in sorted(world.writers.items()):
        if writer.permit:
            permit = writer.permit._replace(serial=serials.setdefault(writer.permit.serial, len(serials)))
            world = world._replace(writers=world.writers.put(name, writer._replace(permit=permit)))
    return world


@pytest.mark.parametrize(("scope", "writers"), [("takeovers", 2), ("copies", 2), ("starter", 3)])
def test_each_class_is_one_world_under_every_renaming_and_each_is_visited_once(scope, writers):
    reduced, whole = (by_name(*adjusted([SPEC], writers, it))[scope] for it in (True, False))
    menus = whole.scope.menus
    renamings = [dict(zip(menus, order, strict=True)) for order in permutations(menus)]
    renamings = [it for it in renamings if all(menus[old] == menus[new] for old, new in it.items())]
    everything = worlds(whole)
    classes = {
        (reduced.key(world), frozenset(with_serials_in_order(renamed(world, it)) for it in renamings))
        for world in everything
    }
    assert len(classes) == len(dict(classes)) == len({orbit for _, orbit in classes})
    assert len(classes) == len(worlds(reduced)) < len(everything) / 1.5
