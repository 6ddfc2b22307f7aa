"""What the walks of a round have met, how often, and the shortest route to each.

This is the method of ModelFuzz (arxiv.org/abs/2410.02307): the model says what is new, and not the code.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from random import Random
from typing import Any, NamedTuple

from onceward.spec.declarations import Spec
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.moves import Route
from onceward.spec.rules import Rule
from onceward.spec.scenario import headline
from onceward.spec.values import kind_of

LONGEST_ROUTE = 200  # Moves.
HARD_CASE_WEIGHT = 30  # One is worth this many situations that are as rare.


class HardCase(NamedTuple):
    kind: str  # "rule", or "coverage".
    name: str


class Novelty:
    def __init__(self, spec: Spec[Any]):
        self._spec = spec
        self._times: Counter[Hashable] = Counter()
        self._routes: dict[Hashable, Route] = {}

    def has_met(self, rule: Rule[Any]) -> bool:
        return HardCase("rule", rule.id) in self._routes

    def rarity(self, *steps: Any) -> float:
        """One thing that is new outweighs many that have been met a few times."""
        features = dict.fromkeys(it for step in steps for it in self._features(step))
        return sum(self._worth(it) for it in features)

    def is_new(self, step: Any) -> bool:
        try:
            return any(it not in self._times for it in self._features(step))
        except Mismatch:
            return True  # A walk will meet the same exception, and report it.

    def note(self, step: Any, route: Route) -> None:
        """`route` ends with this step."""
        for feature in self._features(step):
            self._times[feature] += 1
            known = self._routes.get(feature)
            if len(route.moves) < (len(known.moves) if known else LONGEST_ROUTE + 1):
                self._routes[feature] = route

    def route_to_something_rare(self, random: Random) -> Route | None:
        """Following one makes all that is on it less rare, so no route is picked for long."""
        weights = [self._worth(it) / (len(route.moves) + 8) for it, route in self._routes.items()]
        return random.choices(list(self._routes.values()), weights)[0] if weights else None

    def routes(self) -> list[Route]:
        """Those to hard cases, and then the rest, the rarest first."""

        def rank(feature: Hashable) -> tuple[bool, int, int]:
            return type(feature) is not HardCase, self._times[feature], len(self._routes[feature].moves)

        return list(dict.fromkeys(self._routes[it] for it in sorted(self._routes, key=rank)))

    def routes_to_hard_cases(self) -> list[Route]:
        """The rarest first."""
        cases = sorted((it for it in self._routes if type(it) is HardCase), key=self._times.__getitem__)
        return list(dict.fromkeys(self._routes[it] for it in cases))

    def _worth(self, feature: Hashable) -> float:
        return (HARD_CASE_WEIGHT if type(feature) is HardCase else 1) / (1 + self._times[feature]) ** 2

    def _features(self, step: Any) -> list[Hashable]:
        spec, rules = self._spec, hard_cases(self._spec.book.rules.values(), step)
        try:
            features: list[Hashable] = [
                *(HardCase("rule", it.id) for it in rules),
                *(HardCase("coverage", name) for name, reached in spec.coverage.items() if reached(step)),
                (None, kind_of(step.action), repr(headline(step.answer))),
                *((it,) for it in (spec.situations(step) if spec.situations else [step.after])),
            ]
            hash(tuple(features))
        except Exception as error:
            raise Mismatch("model", [], step, error=explain(error)) from None
        return features


def hard_cases(rules: Iterable[Rule[Any]], step: Any) -> list[Rule[Any]]:
    """A witness that raises is left to the oracle, which reports it if its rule is being checked."""
    met, kind = [], type(step.action)
    for rule in rules:
        try:
            if rule.speaks_of(kind) and rule.witness(step):
                met.append(rule)
        except Exception:
            continue
    return met
