"""What a spec's author writes. Only a name, `initial`, `enabled` and `step` have no default."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from attrs import Factory, field, frozen

from onceward.spec.rules import Fair, Rule, RuleBook

State = TypeVar("State", bound=Hashable)


class Step(NamedTuple):
    """What a rule is true of."""

    before: Any
    action: Any
    answer: Any
    after: Any
    scope: Any = None


class Adapter(Protocol):
    """The real system. A new one is in the initial state, and it never sees what the model expects.

    It may also have `observe()`, which gives its state in the model's terms, and `close()`. If it has
    `__copy__`, the search branches by copying it. Otherwise it makes a new one, and applies the steps so far.
    """

    def apply(self, action: Any, /) -> Any:
        """Do it, and give the answer in the model's terms."""


@frozen
class Staging:
    """What lets a scenario stand alone, with a set-up and actions that are in no scope."""

    setup_type: type  # A frozen attrs class: the starting point, as a scenario writes it.
    setup_of: Callable[[Any], Any]  # scope -> setup
    scope_of: Callable[[Any], Any]  # setup -> a scope with no bounds. Raises ValueError for a bad one.
    action_types: tuple[type, ...]  # Frozen attrs classes.
    objection: Callable[[Any, Any, Any], str | None]  # scope, state, action -> why that cannot be done now.
    headlines: Collection[str] = ()  # Every outcome and code, so that a misspelt `expect` is named as such.
    # scope, state, an enabled action, a `Random` -> a possible action like it, with values from anywhere in
    # their domains. A run that includes one of the `fuzz_scopes` takes these as well.
    vary: Callable[[Any, Any, Any, Any], Any] | None = None


@frozen
class Progress:
    """What it means to get somewhere. These are judged on the whole explored graph, not on one step."""

    is_quiescent: Callable[..., object]  # state -> nothing more is owed
    stuck_rule: str  # Broken by a state from which no quiescent one can be reached.
    is_progress: Callable[[Any], object] = lambda step: True  # step -> not a crash or the like
    is_work: Callable[[Any], object] = lambda step: False  # step -> it must not be repeatable for free
    loop_rule: str = ""  # Broken by a cycle that holds work.


@frozen
class Writers:
    """For a model whose writers, clients or parties come in any number, which `--writers N` then sets."""

    resize: Callable[[Any, int], Any]  # scope, N -> the scope with N. Raises ValueError if there is none.
    scopes: tuple[str, ...] = ()  # What `--writers` alone explores, if not every scope would finish.
    rules: tuple[str, ...] = ()  # Those whose hard cases these scopes must reach, if not all.
    # scope -> what `Spec.symmetry` would be, for a model in which the scope says which writers are alike.
    symmetry: Callable[[Any], Callable[[Any], Hashable]] | None = None
    # The names and texts by which an expression could tell one writer from another, if they are known.
    told_apart_by: Collection[str] | None = None
    count: int | None = None  # Set once the spec's scopes have been resized.


@frozen
class Lifecycle:
    """Things whose states the rule book follows through the explored graph, to draw a diagram."""

    title: str
    about: str
    states: Callable[[Any], Mapping[str, str]]  # state -> each thing that exists, and the state it is in
    cause: Callable[[Any, str], str]  # step, thing -> what moved it


@frozen(eq=False)
class Spec(Generic[State]):
    """A model and its rules. States, actions and answers are hashable values, such as named tuples.

    With `scopes`, each of `initial`, `enabled`, `step`, `is_quiescent` and the adapter's class takes a scope
    first.
    """

    name: str
    initial: State | Callable[[Any], State]
    enabled: Callable[..., Iterable[Any]]  # state -> the actions, in an order that does not vary
    step: Callable[..., tuple[State, Any]]  # state, action -> the next state, and the answer
    symmetry: Callable[[State], Hashable] | None = field(default=None, kw_only=True)  # -> its representative
    writers: Writers | None = field(default=None, kw_only=True)
    book: RuleBook[Any] = field(default=Factory(RuleBook), kw_only=True)
    progress: Progress | None = field(default=None, kw_only=True)

    # Small worlds. Each is any hashable value, and may have a `name` and its `bounds` in words.
    scopes: Sequence[Any] = field(default=(), kw_only=True)  # Explored in full by `check`, smallest first.
    deep_scopes: Sequence[Any] = field(default=(), kw_only=True)  # Explored as well by `onceward explore`.
    fuzz_scopes: Sequence[Any] = field(default=(), kw_only=True)  # Too wide to explore. Else `scopes`.

    # The part of a state that `observe` gives, if not all of it. Each of its fields is compared.
    observable: Callable[[State], Any] | None = field(default=None, kw_only=True)
    # state, observed -> the state with that in its place. By default, fields of the same name are replaced.
    with_observed: Callable[[State, Any], State] | None = field(default=None, kw_only=True)

    # A promise that makes the search quicker: no place in a state or an answer holds now one class of named
    # tuple and now another, which `==` would take for the same.
    trusts_equality: bool = field(default=False, kw_only=True)
    # before, action, answer, after, scope -> a step with more to say, for the rules to read.
    step_type: Callable[[Any, Any, Any, Any, Any], Any] = field(default=Step, kw_only=True)
    # step -> the part of it that recurs in many interleavings. Reading the rest raises.
    projection: Callable[[Any], Hashable] | None = field(default=None, kw_only=True)

    # `step` without its caches, if it has any. It is traced to find the guard behind a refusal.
    uncached_step: Callable[..., tuple[State, Any]] | None = field(default=None, kw_only=True)

    # For reports: step -> who, did what, with which answer; and the part of a state whose changes show.
    describe: Callable[[Any], tuple[str, str, str]] | None = field(default=None, kw_only=True)
    shown: Callable[[State], Any] | None = field(default=None, kw_only=True)
    lifecycles: Sequence[Lifecycle] = field(default=(), kw_only=True)
    staging: Staging | None = field(default=None, kw_only=True)

    # For fuzzing: situations to count; kinds of action to pick less often, and to leave out of some walks.
    coverage: Mapping[str, Callable[[Any], object]] = field(factory=dict, kw_only=True)
    # step -> coarse descriptions of it. Walks seek those that are rare. By default, the state after it.
    situations: Callable[[Any], Iterable[Hashable]] | None = field(default=None, kw_only=True)
    fault_actions: tuple[object, ...] = field(default=(), kw_only=True)
    step_cost: int = field(
        default=1, kw_only=True
    )  # Steps that cost this much more get that many fewer walks.

    @property
    def rule(self) -> "_Declare":
        """`@spec.rule(hard_case, witness)` above an invariant. See `RuleBook.rule`."""
        return self.book.rule

    def leads_to(
        self, case: str, trigger: Callable[[Any], object], *, fair: Iterable[Fair] = ()
    ) -> Callable[[Callable[[Any], object]], Rule[Any]]:
        """`@spec.leads_to(case, trigger, fair=[...])` above a goal. See `RuleBook.leads_to`."""
        return self.book.leads_to(case, trigger, fair=fair)


class _Declare(Protocol):
    def __call__(
        self,
        hard_case: str = ...,
        witness: Callable[[Any], object] = ...,
        *,
        on: tuple[type, ...] = ...,
        answers_for: tuple[str, ...] = ...,
    ) -> Callable[[Callable[[Any], object]], Rule[Any]]: ...
