"""Runs as a release left them, in a store of each kind, and the program that `test_released_runs` resumes.

From tests/, with a checkout of the release: PYTHONPATH=CHECKOUT/src python -m stores.released_runs COMMIT
Its archives then stay as they are: they stand for the stores that users have.
"""

import multiprocessing
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.support import World, call, die, scripted, was_killed
from onceward import Agent, Node, Runs, Workflow, tool
from stores.postgres_server import Postgres

ARCHIVES = Path(__file__).parent / "released"
DUMP = "postgresql.sql"


def program(world, run_id, crash=lambda: None):
    """The agent of one run. It calls `crash` where the release was killed."""

    @tool(approval=True)
    def refund(order: str, currency: str = "EUR") -> str:
        """Pay a customer back."""
        world.do(f"{run_id}: refund {order} {currency}")
        return "Refunded."

    @tool
    def email(to: str) -> str:
        """Tell a customer."""
        world.do(f"{run_id}: email {to}")
        if to == "crash":
            crash()
        return "Sent."

    def sender(to, crashes=False):
        script = scripted([call("email", to=to)])

        def model(request):
            if crashes and request.messages[-1].role == "tool":
                crash()
            return script(request)

        return Agent(model, [email], store=world.url)

    match run_id:
        case "waiting" | "approved":
            return world.agent(scripted([call("refund", order="7"), call("email", to="ann")]), refund, email)
        case "unknown" | "cancelled":
            return world.agent(scripted([call("email", to="crash")], [call("email", "e2", to="bob")]), email)
        case "workflow":
            nodes = {
                "first": Node(sender("ann")),
                "second": Node(sender("bob", crashes=True), after=["first"]),
                "third": Node(sender("cy"), after=["second"]),
            }
            return Workflow(nodes, store=world.url)
        case "parent":
            node = {"node_id": "tell", "agent": "sender", "task": {"goal": "Tell Ann."}}
            model = scripted(
                [call("remember", name="ann", content="Ann prefers email.")],
                [call("start_workflow", nodes=[node])],
                [call("memory", query="Ann prefers")],
            )
            return world.agent(model, agents={"sender": sender("ann", crashes=True)}, memory="customers")
    return sender("ann")


def _start(world, run_id):
    program(world, run_id, die).run("Help Ann.", run_id=run_id)


def fill(world):
    """A kill comes last, so that what it leaves behind is in the archive too."""
    for run_id in ("finished", "waiting", "approved", "cancelled", "workflow", "parent", "unknown"):
        (worker := multiprocessing.get_context("spawn").Process(target=_start, args=(world, run_id))).start()
        assert was_killed(worker) == (run_id not in ("finished", "waiting", "approved")), run_id
        if run_id in ("approved", "cancelled"):
            with Runs(world.url) as runs:
                runs.approve(run_id) if run_id == "approved" else runs.cancel(run_id)


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(release):
    (ARCHIVES / release).mkdir(parents=True)
    with Postgres() as server:
        for kind in ("sqlite", "file", "postgresql"):
            with TemporaryDirectory() as folder:
                urls = {"sqlite": f"sqlite:///{folder}/store", "file": f"file://{folder}/store"}
                fill(World(urls.get(kind) or server.empty_database(), folder))
                if kind == "postgresql":
                    Path(folder, DUMP).write_text(server.dump())
                with tarfile.open(ARCHIVES / release / f"{kind}.tar.xz", "w:xz") as archive:
                    for path in sorted(Path(folder).iterdir()):
                        archive.add(path, path.name, filter=_anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
