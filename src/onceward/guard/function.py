"""A guarded function with its options, and one call of it as the store knows it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from inspect import BoundArguments
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, get_type_hints

from onceward.guard import parameters
from onceward.guard.forms import Form, text_of
from onceward.guard.parameters import Hook, Parameters
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, parse_amounts
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.digests import canonical, digest
from onceward.kernel.errors import InvalidInput
from onceward.runner.coroutines import is_async
from onceward.runner.functions import ToolContext, checked_class

if TYPE_CHECKING:
    from onceward.guard.results import Results

MAX_NAME = 200
KEY_DIGITS = 24


class Options(TypedDict, total=False):
    name: str
    key: Callable[..., object]
    ignore: Sequence[str]
    approval: bool | Callable[..., object]
    effect_class: EffectClass
    probe: Callable[..., Any]
    limits: Mapping[str, Amount | None]
    reserve: Mapping[str, Amount] | Callable[..., Mapping[str, Amount]]
    budget: str | Callable[..., str]


class Intent(NamedTuple):
    """All that decides whether a call may run."""

    id: str
    name: str
    effect_class: EffectClass
    payload: Any  # Equal for the same call. It leaves out defaults, so that a deploy may add one.
    to_approve: Any  # The same with its defaults, as a person sees it.
    needs_approval: bool
    maker: str = ""  # The call of a run that this is made for.


class Cost(NamedTuple):
    budget: str
    limits: Mapping[str, Amount | None]
    reserve: Mapping[str, Amount]


def id_of(name: str, key: object) -> str:
    """A digest, since a key may be long, or be an address that has to be erased."""
    return f"{name}:{digest(name, text_of(key)).hex()[:KEY_DIGITS]}"


def as_guarded(stated: EffectClass) -> EffectClass:
    """A function that fails for certain has changed nothing, so there is nothing to compensate."""
    return "irreversible" if stated == "compensatable" else stated


class Guarded:
    """`scope` has the local names that the function's return hint may use."""

    def __init__(self, function: Callable[..., Any], options: Options, scope: Mapping[str, Any]):
        inputs.mapping("the options of `once`", options, tuple(Options.__annotations__))
        if not callable(function):
            inputs.reject("what `once` guards", "a function", function)
        self.function, self.name, self.is_async = function, _name(function, options), is_async(function)
        self.parameters = Parameters(self.name, function)
        self._refuse_what_returns_early()
        self._scope = dict(scope) if isinstance(self.parameters.whole.return_annotation, str) else {}
        self._ignored = {*self.parameters.receiver, *self._checked_names(options.get("ignore", ()))}
        self._defaults = {
            it.name: it.default
            for it in self.parameters.public.parameters.values()
            if it.default is not it.empty
        }
        probe = options.get("probe")
        self.effect_class = as_guarded(checked_class(options.get("effect_class"), probe))
        if is_async(probe) and not self.is_async:
            self.parameters.refuse("its probe is async, and it is not")
        self.probe = probe and self.parameters.hook("probe", probe, has_a_context=True)
        self._key = self._hook("key", options["key"]) if options.get("key") is not None else None
        self._approval = self._hook("approval", options.get("approval", False), inputs.flag)
        self._limits = options.get("limits")
        if self._limits is not None:
            self._check_limits(options.get("reserve", {}))
        elif "budget" in options or "reserve" in options:
            self.parameters.refuse("`budget` and `reserve` need `limits`")
        self._budget = self._hook("budget", options.get("budget", self.name), inputs.identifier)
        self._reserve = self._hook("reserve", options.get("reserve", {}), parse_amounts)

    @cached_property
    def results(self) -> "Results":
        """Made at the first call, by when a class that is declared later exists."""
        from onceward.guard.results import Results

        if (hint := self.parameters.whole.return_annotation) is inspect.Signature.empty:
            return Results()
        code = inspect.unwrap(getattr(self.function, "func", self.function))
        names = getattr(code, "__globals__", None) or vars(inspect.getmodule(type(code)))
        try:
            holder = SimpleNamespace(__annotations__={"hint": hint})
            declared = get_type_hints(holder, names, self._scope, include_extras=True)["hint"]
        except Exception as error:
            self.parameters.refuse(f"its return hint cannot be read: {error}")
        return Results(declared)

    def intent(self, bound: BoundArguments) -> Intent:
        given = {name: it for name, it in bound.arguments.items() if name not in self._ignored}
        whole = self._form(given)
        stated = {name: it for name, it in given.items() if not self._is_its_default(name, it)}
        is_all_stated = len(stated) == len(given) and not whole.has_a_default
        own = whole if is_all_stated else self._form(stated, with_defaults=False)
        return Intent(
            id_of(self.name, self._key_of(bound, own)),
            self.name,
            self.effect_class,
            storable(own),
            storable(whole),
            self._approval(bound, None) is not False,
        )

    def cost(self, bound: BoundArguments) -> Cost | None:
        if self._limits is None:
            return None
        parse_amounts("reserve", reserve := self._reserve(bound, None))
        return Cost(inputs.identifier("a budget's name", self._budget(bound, None)), self._limits, reserve)

    def call(self, bound: BoundArguments, context: ToolContext) -> Any:
        arguments = bound.arguments | dict.fromkeys(self.parameters.injected, context)
        return parameters.call(self.function, self.parameters.whole, arguments)

    def _form(self, arguments: Mapping[str, object], *, with_defaults: bool = True) -> Form:
        where = f"an argument of {self.name}, which `ignore=` could leave out,"
        return Form(where, arguments, with_defaults=with_defaults)

    def _is_its_default(self, name: str, value: object) -> bool:
        if name not in self._defaults:
            is_variadic = self.parameters.public.parameters[name].kind in parameters.VARIADIC
            return is_variadic and not value
        return is_the_default(self._form, name, value, self._defaults[name])

    def _key_of(self, bound: BoundArguments, arguments: Form) -> object:
        where = f"the key of {self.name}"
        form = Form(where, self._key(bound, None), with_defaults=False) if self._key else arguments
        return checked_key(where, form, is_stated=self._key is not None)

    def _hook(self, role: str, option: Any, check: Callable[[str, Any], object] | None = None) -> Hook:
        """An option is a function of the call's arguments, or a constant that passes `check`."""
        if callable(option) and not is_async(option):
            return self.parameters.hook(role, option)
        if callable(option) or check is None:
            inputs.reject(role, "a plain function of the call's arguments", option)
        check(role, option)
        return lambda bound, context: option

    def _check_limits(self, reserve: object) -> None:
        limits = {name: it for name, it in inputs.mapping("limits", self._limits).items() if it is not None}
        parse_amounts("limits", limits)
        if "turns" in limits:
            self.parameters.refuse(
                'it has no turns; to limit its calls, give each a reserve of {"commands": 1}'
            )
        can_report = self.parameters.injected or callable(reserve)
        if not can_report and (unused := limits.keys() - inputs.mapping("reserve", reserve).keys()):
            remedy = "name it in `reserve`, or report it through a ToolContext"
            self.parameters.refuse(f"nothing would count against its limit on {min(unused)}; {remedy}")

    def _checked_names(self, names: object) -> list[str]:
        known = self.parameters.public.parameters
        return [inputs.one_of("each of ignore", it, known) for it in inputs.items("ignore", names)]

    def _refuse_what_returns_early(self) -> None:
        if inspect.isgeneratorfunction(self.function) or inspect.isasyncgenfunction(self.function):
            self.parameters.refuse("it must return its result, not yield it")
        if not self.is_async and is_async(inspect.unwrap(self.function)):
            self.parameters.refuse("it is a plain wrapper of an async function; put `once` directly on that")


def _name(function: object, options: Options) -> str:
    if (name := options.get("name", getattr(function, "__name__", "<lambda>"))) == "<lambda>":
        raise InvalidInput(
            "invalid-argument", "a lambda, a partial or an object needs `name=`, which scopes its keys"
        )
    inputs.at_most("name", len(name := inputs.visible_identifier("name", name)), MAX_NAME, "characters")
    return name


def checked_key(where: str, form: Form, *, is_stated: bool) -> object:
    if form.opaque:
        remedy = "return plain values" if is_stated else "give `key=`, or name its parameter in `ignore=`"
        problem = f"{where} holds a {form.opaque.__name__}, which cannot be told from another; {remedy}"
        raise InvalidInput("invalid-argument", problem)
    if form.exact is None or form.exact == "":  # Every call that lacks an id would be the same call.
        inputs.reject(where, "a value that names the call", form.exact)
    return form.exact


def is_the_default(
    form: Callable[[Mapping[str, object]], Form], name: str, value: object, default: object
) -> bool:
    if value is default:
        return True
    given, usual = form({name: value}), form({name: default})
    return given.opaque is None and canonical(given.exact) == canonical(usual.exact)


def storable(form: Form) -> dict[str, Any]:
    """Secrets tell calls apart, and are never stored."""
    secrets = {} if form.shown is form.exact else {"secrets": digest(form.exact).hex()}
    return {"arguments": form.shown, **secrets}
