"""What the kernel decided under each version of its rules: a tree of inputs, and the decision on each.

`make pins` records a version that has none yet, and drops those of earlier versions. It never overwrites any.
"""

import json
import lzma
from collections import deque
from copy import copy
from hashlib import sha256
from pathlib import Path

from driver.hosts import RandomHost
from driver.wire_support import submit
from onceward.adapters import authority, driver
from onceward.adapters.authority.forked import Forked
from onceward.adapters.authority.translation import SUBJECT
from onceward.adapters.driver.adapter import MemoryAdapter
from onceward.kernel.authority import records
from onceward.kernel.digests import canonical
from onceward.kernel.driver import KernelTransaction, Prepared, Rejected, planner
from onceward.model.authority import actions
from onceward.model.driver.actions import Input
from onceward.spec.machine import machines
from onceward.spec.oracle import RememberingOracle
from onceward.spec.plain import action_to_plain, from_plain, to_plain
from onceward.spec.scenario import headline
from onceward.spec.values import differences
from onceward.stores.authority import PREFIX

FOLDER = Path(__file__).parent


class Authority:
    """Its inputs are a scenario's set-up and steps. Its wording decides nothing."""

    spec, constant = authority.SPEC, "RULES in kernel/authority/records.py"
    _NO_DECISION = ("digest", "previous", "head", "permit_id", "at_ms", "owner", "rules", "detail", "error")

    def version(self):
        return records.RULES

    def takes(self, action):
        return not isinstance(action, actions.Look | actions.Wait | actions.Misuse)

    def situation(self, step):
        operation, subject = step.operation, step.old
        node = subject.nodes.get(operation.node)
        standing = node and (node.phase, node.causes, bool(node.failure), bool(node.ticket))
        effects = tuple((it.effect_class, subject.status(it.id)) for it in operation.effects)
        return operation.name, subject.ended, standing, effects

    def inputs(self):
        for machine, history in _histories(self):
            yield [to_plain(self.spec.staging.setup_of(machine.scope)), *map(action_to_plain, history)]

    def decide(self, kernel, given):
        staging = self.spec.staging
        if kernel is None:
            return Forked(staging.scope_of(from_plain(given, staging.setup_type))), "created"
        fields = {name: it for name, it in given.items() if name != "do"}
        kernel, position = copy(kernel), kernel._snapshot.held.position
        answer = kernel.apply(from_plain(fields, getattr(actions, given["do"])))
        written = kernel._snapshot.store.backend.read(PREFIX + SUBJECT, position, 9)
        decided = [json.loads(it, object_hook=self._decision_in) for it in written]
        calls = [(it.verb, it.effect.id) for it in answer.calls]
        digest = sha256(json.dumps([answer.dimension, calls, decided], sort_keys=True).encode()).hexdigest()
        return kernel, f"{headline(answer)} {digest[:6]}"

    def _decision_in(self, fields):
        return {name: it for name, it in fields.items() if name not in self._NO_DECISION}


class Driver:
    """Its inputs are envelopes. `audit` holds it to every byte of a decision, its own wording included."""

    spec, constant = driver.SPEC, "RULES_VERSION in kernel/driver/planner.py"

    def version(self):
        return planner.RULES_VERSION

    def takes(self, action):
        return isinstance(action, Input) and action.via == "submit"

    def situation(self, step):
        was = step.was
        return was.phase, was.root, was.final, was.policy, tuple(it.kind for it in was.pending)

    def inputs(self):
        for machine, history in _histories(self):
            adapter, envelopes = MemoryAdapter(machine.scope), []
            for action in history:
                envelopes.append(adapter._host.envelope(adapter._host.addressed(action)).decode())
                adapter.apply(action)
            yield envelopes
        for seed in range(200):  # For what the model leaves out, such as skills and memories.
            policy = {} if seed % 3 else {"max_context_tokens": 20 + seed}
            host, transaction, envelopes = RandomHost(seed, **policy), KernelTransaction(), []
            while len(envelopes) < 40 and not host.ended:
                envelopes.append(json.dumps(envelope := host.next_envelope()))
                host.observe(envelope, submit(transaction, envelope, []))
            yield envelopes

    def decide(self, kernel, given):
        kernel = copy(kernel or KernelTransaction())
        answer = kernel.prepare(given.encode())
        if not isinstance(answer, Prepared):
            return kernel, answer.fault.code if isinstance(answer, Rejected) else "replayed"
        kernel.commit(answer.token, answer.record.record_digest)
        decided = canonical([answer.record.step, answer.record.changes, answer.record.keys])
        return kernel, f"committed {sha256(decided).hexdigest()[:6]}"


LAYERS = {"authority": Authority(), "driver": Driver()}


def file_of(name):
    return FOLDER / f"{name}.v{LAYERS[name].version()}.json.xz"


def read(name):
    """Rows of the parent's number or None, the input, and the decision."""
    return json.loads(lzma.decompress(file_of(name).read_bytes()))


def decisions(layer, rows):
    kernels = {None: None}
    for number, (parent, given, *_) in enumerate(rows):
        kernels[number], decision = layer.decide(kernels[parent], given)
        yield decision


def first_change(name):
    """In words, or None if every decision is as it was pinned."""
    layer, rows = LAYERS[name], read(name)
    for number, decision in enumerate(decisions(layer, rows)):
        if decision != (pinned := rows[number][2]):
            history, at = [], number
            while at is not None:
                at, given, _ = rows[at]
                history.insert(0, f"  {given!s:.200}")
            return (
                f"The {name} now decides `{decision}` and not `{pinned}`, after:\n"
                + "\n".join(history)
                + "\n"
                f"If you mean that, raise {layer.constant}, and run `make pins`."
            )
    return None


def _histories(layer):
    """In the scopes of `check`, a shortest one to each kind of step, and of action in each situation."""
    kinds = set()
    for machine in machines(layer.spec, layer.spec.scopes):
        oracle, start = RememberingOracle(machine), machine.initial()
        seen, frontier = {machine.key(start)}, deque([(start, ())])
        while frontier:
            state, history = frontier.popleft()
            for action in filter(layer.takes, machine.enabled(state)):
                oracle.witnessed.clear()
                step = oracle.take(state, None, action)
                asked = type(action), layer.situation(step), headline(step.answer)
                if not kinds >= (these := {asked, _kind(machine, step, oracle.witnessed)}):
                    kinds |= these
                    yield machine, (*history, action)
                if (key := machine.key(step.after)) not in seen:
                    seen.add(key)
                    frontier.append((step.after, (*history, action)))


def _kind(machine, step, hard_cases):
    """What was done and answered, which fields it changed, and whose hard case it is."""
    changed = () if step.after == step.before else differences(*map(machine.shown, (step.before, step.after)))
    fields = frozenset(it.path.rpartition(".")[2].split()[0] for it in changed)
    return *machine.describe(step)[1:], fields, frozenset(hard_cases)


def _record(name):
    layer, numbers = LAYERS[name], {}
    for inputs in layer.inputs():
        parent = None
        for given in inputs:
            parent = numbers.setdefault((parent, json.dumps(given)), len(numbers))
    rows = [(parent, json.loads(given)) for parent, given in numbers]
    rows = [(*row, decision) for row, decision in zip(rows, decisions(layer, rows), strict=True)]
    for earlier in FOLDER.glob(f"{name}.v*"):
        earlier.unlink()
    file_of(name).write_bytes(lzma.compress(json.dumps(rows).encode()))
    print(f"{file_of(name)}: {len(rows):,} decisions")


if __name__ == "__main__":
    for name in LAYERS:
        if not file_of(name).exists():
            _record(name)
