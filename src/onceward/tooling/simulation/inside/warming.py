"""What an interpreter does before it forks simulated processes."""

from contextlib import suppress
from importlib import import_module
from itertools import product

from onceward.agent.agent import Agent
from onceward.agent.models import Reply, ToolCall
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from onceward.tooling.simulation.inside import payments, services
from onceward.tooling.simulation.inside.system import MEMORY
from onceward.tooling.simulation.inside.tools import tools

_LOADED = (
    *("concurrent.futures.thread", "onceward.stores.sqlite.backend", "onceward.stores.files.backend"),
    *("onceward.guard.results", "onceward.agent.tools.output"),
    *(
        f"{__package__}.{it}"
        for it in ("agents", "dialogues", "erasures", "feeds", "guards", "logs", "subjects", "threads")
    ),
)


def warm_up(store: str | None) -> None:
    """Loads and builds once what each process would otherwise load and build for itself."""
    for name in _LOADED:
        import_module(name)
    with suppress(Exception):  # The first episode will meet the same, and report it.
        for version in (1, 2):
            tools(version, True), tools(version, False)
        for shop in product(payments.THRESHOLDS, (False, True)):
            payments.tools(payments.Shop(*shop))
        for account, name in product(("ours", "theirs"), services.TOOLS):
            services.tool_named(account, name)
        if store:
            open_backend(store).close()
        replies = iter([Reply(tool_calls=[ToolCall("c", "f", {"x": 1})], tokens=1), Reply("Done.", tokens=1)])

        def f(x: int) -> dict[str, int]:
            return {"x": x}

        backend = open_backend(MEMORY)
        Agent(lambda _: next(replies), [f], store=backend, parallel_calls=1).run("Go.")
        audit(backend)
