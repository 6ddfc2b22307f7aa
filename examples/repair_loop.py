"""A repair loop on `Kernel` alone, which its budget ends even if the fixer never does.

python examples/repair_loop.py          # the third patch passes the tests
python examples/repair_loop.py 2        # two patches are all it may spend
"""

import operator
import sys
from itertools import count

from onceward import Done, Effect, Failed, Kernel, Operation, Refused, Result

PATCHES = ["sub", "mul", "add"]  # What a model might propose, in turn.
files = {"src/add.py": "pow"}  # The name of the operator that stands for the code.


def execute(effect: Effect) -> Done | Failed:
    if effect.kind == "patch":
        files["src/add.py"] = effect.payload
        return Done(usage={"patches": 1, "changed_lines": 1}, modified_paths=["src/add.py"])
    if (found := getattr(operator, files["src/add.py"])(2, 3)) != 5:
        return Failed(f"add(2, 3) is {found}", usage={"commands": 1}, cause="code_defect")
    return Done("tests pass", usage={"commands": 1})


def repair(kernel: Kernel, subject: str) -> None:
    def run(name: str, **arguments: object) -> Result:
        operation = Operation(name, node="add", **arguments)
        return kernel.run(operation, kernel.issue_permit(subject, operation))

    for attempt in count():
        tested = run("start", effects=[Effect(f"test-{attempt}", "test", effect_class="pure")])
        if tested.outcome == "advanced":
            run("complete")
            return
        print(f"{kernel.status(subject).effects[f'test-{attempt}'].error}: trying {PATCHES[attempt]}")
        patch = Effect(f"patch-{attempt}", "patch", PATCHES[attempt], paths=["src/add.py"])
        scope = {"node_ids": ["add"], "allowed_paths": ["src/**"], "finding_ids": [f"test-{attempt}"]}
        run("repair", effects=[patch], scope=scope)


def main(patches: int) -> None:
    with Kernel.open("memory://", executor=execute) as kernel:
        budget = {"patches": patches, "allowed_paths": ["src/**"]}
        kernel.create("fix-add", nodes={"add": budget}, limits={"effect_attempts": 5})
        try:
            repair(kernel, "fix-add")
        except Refused as refusal:
            print(refusal)
            escalate = Operation("escalate")
            kernel.run(escalate, kernel.issue_permit("fix-add", escalate))
        status = kernel.status("fix-add")
        print(f"{status.ending} after {status.nodes['add'].used['patches']} patches")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
