"""`status`, `log`, `approve`, `deny`, `resolve` and `cancel`. None of them calls a model or a tool."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from onceward.cli.operating import formatting
from onceward.cli.operating.status import STORE_VARIABLE, open_operator, show
from onceward.cli.terminal import AsJson, fail, print_json

if TYPE_CHECKING:
    from onceward.cli.operating.operator import Report

EPILOG = "Exit status: 0 done, 2 refused or bad input."

Store = Annotated[
    str | None,
    Option(
        metavar="URL", help=f"It must exist. By default ${STORE_VARIABLE}, or else sqlite:///onceward.db."
    ),
]
Run = Annotated[str, Argument(metavar="RUN", help="A run's id.")]
RunOrSubject = Annotated[str, Argument(metavar="RUN", help="A run's id, or a Kernel subject's.")]
Call = Annotated[
    str | None,
    Argument(
        metavar="CALL", help="The id that `status` shows. Not needed if the run has asked about no other."
    ),
]
Reason = Annotated[str, Option(metavar="TEXT", help="Kept in the log. The model is told why it was denied.")]


def status(
    run: Annotated[str | None, Argument(metavar="RUN", help="Without it, the whole store.")] = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Show what waits, what was spent, and the next command to type."""
    show(run, store, as_json)


def log(run: RunOrSubject, store: Store = None, as_json: AsJson = False) -> None:
    """Tell a run's story, from its first record. Long texts are whole only with --json."""
    with open_operator(store) as operator:
        if as_json:
            print_json({"run_id": run, "events": [event._asdict() for event in operator.events(run)]})
        else:
            formatting.show(map(formatting.event, operator.events(run)))


def approve(
    run: Run, call: Call = None, reason: Reason = "", store: Store = None, as_json: AsJson = False
) -> None:
    """Allow a call that waits. It runs when the run is resumed."""
    with open_operator(store) as operator:
        report = operator.answer(run, call, approved=True, reason=reason)
    _acknowledge(report, formatting.answer(report["answer"]), as_json)


def deny(
    run: Run, call: Call = None, reason: Reason = "", store: Store = None, as_json: AsJson = False
) -> None:
    """Refuse a call that waits. The model gets an error result, and the run goes on."""
    with open_operator(store) as operator:
        report = operator.answer(run, call, approved=False, reason=reason)
    _acknowledge(report, formatting.answer(report["answer"]), as_json)


def resolve(
    run: RunOrSubject,
    effect: Annotated[
        str | None, Argument(metavar="EFFECT", help="Not needed if no other has ever been unknown.")
    ] = None,
    happened: Annotated[bool, Option("--happened", help="It did, and will never be run again.")] = False,
    not_happened: Annotated[
        bool, Option("--not-happened", help="It did not, and its worker has stopped. It will be run again.")
    ] = False,
    result: Annotated[str | None, Option(metavar="TEXT", help="What it returned, if it happened.")] = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Say whether an effect whose outcome is unknown happened."""
    if happened == not_happened:
        fail("say either --happened or --not-happened")
    with open_operator(store) as operator:
        report = operator.resolve(run, effect, happened=happened, value=result)
    _acknowledge(report, formatting.ruling(report), as_json)


def cancel(run: RunOrSubject, store: Store = None, as_json: AsJson = False) -> None:
    """End a run and all its sub-agents, and report what is still in flight."""
    with open_operator(store) as operator:
        report = operator.cancel(run)
    _acknowledge(report, formatting.cancellation(report), as_json)


def _acknowledge(report: "Report", sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        formatting.show([sentence, "", *formatting.standing(report)])
