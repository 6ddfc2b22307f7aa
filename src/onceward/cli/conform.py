"""`conform`: a store's backend, held against the backend contract and the model."""

from typing import TYPE_CHECKING, Annotated

import typer

from onceward.cli.options import Seed
from onceward.cli.sources import Source
from onceward.cli.terminal import EXIT_STATUS, AsJson, fail, print_json, say
from onceward.cli.tree import enter_tree

if TYPE_CHECKING:
    from onceward.tooling.conform.checks import Check, Finding

Url = Annotated[str, typer.Argument(metavar="URL", help="The store. It is made if it does not exist.")]


def conform(url: Url, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Hold a store's backend against the backend contract and the model, in scratch logs of its own."""
    tree = enter_tree()
    from onceward.tooling.conform.checks import CHECKS

    _try_store(url)
    findings: dict[Check, Finding] = {}
    for check in CHECKS:
        if check.name.startswith("model") and _broken(findings):
            break  # On a store that breaks the contract, walks would only say the same less clearly.
        findings[check] = check.run(url, seed or 0)
        if not as_json:
            _show(check, findings[check])
    verdict, scheme = "violation" if _broken(findings) else "pass", url.partition("://")[0]
    if as_json:
        checks = {
            it.name: {"verdict": found.verdict, "detail": found.detail} for it, found in findings.items()
        }
        steps = sum(found.steps for found in findings.values())
        print_json(
            {
                "verdict": verdict,
                "backend": scheme,
                "seed": seed,
                "steps": steps,
                "checks": checks,
                "tree": str(tree),
            }
        )
    else:
        say(f"tree     {tree}; seed {seed}")
        say(f"{verdict.upper()} ({scheme}://)", "bold green" if verdict == "pass" else "bold red")
    raise typer.Exit(EXIT_STATUS[verdict])


def _try_store(url: str) -> None:
    """A store that cannot be opened or written is bad input, and says nothing of its backend."""
    from contextlib import closing

    from onceward.kernel.errors import StoreError
    from onceward.spec.mismatch import explain
    from onceward.tooling.conform.scratch import Corner

    try:
        with closing(Corner(url)) as corner:
            corner.connect().append("reachable", 0, b"yes", [])
    except Exception as error:
        fail(error if isinstance(error, StoreError) else f"the backend cannot be used: {explain(error)}")


def _broken(findings: "dict[Check, Finding]") -> bool:
    return any(finding.verdict == "violation" for finding in findings.values())


def _show(check: "Check", finding: "Finding") -> None:
    if finding.verdict != "violation":
        say(f"{'ok' if finding.verdict == 'pass' else 'n/a':8} {check.name:22} {finding.detail}".rstrip())
        return
    say(f"{'BROKEN':8} {check.name:22} {check.says}", "bold red")
    say(f"{'':31} {finding.detail}")
    if finding.violation and finding.spec:
        from onceward.spec.target import Pair

        Source().display().violation(finding.violation, Pair(finding.spec, called="store"))
