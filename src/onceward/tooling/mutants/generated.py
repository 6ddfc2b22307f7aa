"""Mechanical mutants, made with mutmut's operators."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from random import Random

import libcst as cst
from mutmut.mutation.mutators import mutation_operators

from onceward.tooling.mutants.catalogue import Edit, Mutant
from onceward.tooling.traceability import PACKAGE

# Changing a string's case adds nothing to changing its text.
OPERATORS = [
    (kind, mutate)
    for kind, name, mutate in mutation_operators
    if name not in ("string.lower", "string.upper")
]


class _Sites(cst.CSTVisitor):
    """Every mutation of what a module does. Types, wording and the model's invariants are not that."""

    def __init__(self) -> None:
        self.found: list[tuple[cst.CSTNode, cst.CSTNode]] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if (
            isinstance(node, cst.Annotation | cst.Decorator | cst.Assert)
            or _is_wording(node)
            or _is_rule(node)
        ):
            return False
        for kind, mutate in OPERATORS:
            if isinstance(node, kind):
                self.found += [(node, changed) for changed in mutate(node)]
        return True


def _is_wording(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.FormattedString):
        return any(isinstance(part, cst.FormattedStringText) and " " in part.value for part in node.parts)
    return isinstance(node, cst.SimpleString) and " " in node.value


def _is_rule(node: cst.CSTNode) -> bool:
    decorators = node.decorators if isinstance(node, cst.FunctionDef) else ()
    return any("rule(" in cst.Module([]).code_for_node(it.decorator) for it in decorators)


def generate(folder: str, seed: int) -> Iterator[Mutant]:
    """Every mutant of the files in this part of the package, in an order drawn from the seed."""
    root, sites = PACKAGE / folder, []
    for path in sorted(root.rglob("*.py")) if root.is_dir() else [root]:
        module = cst.parse_module(path.read_text(encoding="utf-8"))
        module.visit(visitor := _Sites())
        sites += [(path, module, *site) for site in visitor.found]
    Random(seed).shuffle(sites)
    for path, module, node, changed in sites:
        mutated = module.deep_replace(node, changed)
        assert isinstance(mutated, cst.Module)
        if mutated.code != module.code:
            yield _mutant(path, module.code, mutated.code)


def _mutant(path: Path, old: str, new: str) -> Mutant:
    file = str(path.relative_to(PACKAGE))
    hunk, *lines = list(unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm=""))[2:]
    was, now = (" ".join(line[1:].strip() for line in lines if line[0] == sign) for sign in "-+")
    line = hunk.split()[1].lstrip("-").partition(",")[0]
    return Mutant(f"{file}:{line}: {was}  =>  {now}", (Edit(file, old, new),))
