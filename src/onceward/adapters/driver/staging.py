"""How a scenario sets the driver up, and which steps it may take."""

from typing import Any, cast, get_args

from attrs import asdict, field, make_class

from onceward.adapters.driver.live import SCOPE_ON, store_of
from onceward.adapters.driver.scopes import scope
from onceward.adapters.driver.variations import vary
from onceward.adapters.scratch import Store
from onceward.model.driver import ACTIONS, Config, Scope, actions
from onceward.model.driver.scope import is_possible
from onceward.model.driver.state import NO_LIMIT, Code, Outcome, State
from onceward.spec.declarations import Staging

# Each field of the configuration, `bare` for a driver with no transaction above it, and where it is played.
Setup = make_class(
    "Setup",
    {
        **{
            name: field(default=default, type=Config.__annotations__[name])
            for name, default in Config._field_defaults.items()
        },
        "bare": field(default=False, type=bool),
        "store": field(default="sqlite", type=cast(type, Store)),
    },
    frozen=True,
)
BARE_ONLY = (actions.NoteCommitted, actions.Discard)
NEEDS: dict[type, str] = {
    actions.Append: "a prepared record that has not been appended",
    actions.Commit: "its record to have been appended",
    actions.Abort: "its record not to have been appended",
}


def setup_of(of: Scope) -> Any:
    return Setup(*of.config, of.is_bare, store_of(of))


def scope_of(setup: Any) -> Scope:
    fields = asdict(setup, recurse=False)
    name = SCOPE_ON.get(fields.pop("store"), "scenario")
    if bare := fields.pop("bare"):
        del fields["max_tail"]  # The tail is the transaction's.
    start = actions.Start(via="plan" if bare else "submit")
    return scope(name, Config(**fields), NO_LIMIT, start, remembers=NO_LIMIT, follows_restarts=True)


def objection(of: Scope, state: State, action: Any) -> str | None:
    planned = isinstance(action, BARE_ONLY) or (isinstance(action, actions.Input) and action.via == "plan")
    if of.is_bare:
        return None if planned else "a bare driver takes only `via: plan` inputs, NoteCommitted and Discard"
    if isinstance(action, BARE_ONLY) or (planned and not is_possible(state, action)):
        return "it would bypass the journal; set `bare: true` to use the driver by itself"
    if isinstance(action, actions.Input) and (action.id or 0) > state.live.operation.steps:
        return "an `id` is the number of a step that has been committed"
    if isinstance(action, actions.Reply) and (problem := _ill_formed(action)):
        return problem
    if isinstance(action, actions.ToolResults) and action.external and action.tokens:
        return "a result that stays with the host has no tokens"
    if is_possible(state, action):
        return None
    return f"it needs {NEEDS.get(type(action), 'the operation to have been configured')}"


def _ill_formed(reply: actions.Reply) -> str | None:
    if len(set(reply.calls)) < len(reply.calls):
        return "a reply calls each tool at most once"
    if "twin" in reply.calls and reply.calls[0] not in set(actions.HOST_TOOLS) - {"twin"}:
        return "`twin` needs a first call, of a host tool, whose id it can reuse"
    if reply.tokens < 1 or not reply.echoes:
        return "a reply costs at least one token, and has nothing to echo"
    return None


STAGING = Staging(Setup, setup_of, scope_of, ACTIONS, objection, (*get_args(Outcome), *get_args(Code)), vary)
