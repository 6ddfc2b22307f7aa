"""Source in a form that reformatting does not change, and whose shape renaming does not change either."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from keyword import iskeyword
from pathlib import Path
from typing import NamedTuple

INDENT = "    "
# `records$digest` stands for `records.digest`, where `records` is a module: one name, wherever it lives.
_TOKEN = re.compile(r"""b?'(?:\\.|[^'\\])*'|b?"(?:\\.|[^"\\])*"|\d[\w.]*|[\w$]+|[=!<>]=|\S""")


class Word(NamedTuple):
    """What may be spelt otherwise tomorrow: a name, or the wording of a message."""

    text: str
    mark: str = ""  # "." for an attribute, "=" for a keyword argument, '"' for wording.
    owner: str = ""  # What stands before an attribute's dot.

    def __str__(self) -> str:
        return self.mark + self.text


class Line(NamedTuple):
    """One statement, or the head of a compound one."""

    depth: int
    text: str

    @classmethod
    def read(cls, row: str) -> "Line":
        return cls((len(row) - len(row.lstrip())) // len(INDENT), row.strip())

    def __str__(self) -> str:
        return INDENT * self.depth + self.text

    @property
    def words(self) -> list[Word]:
        return [it for _, it in _tokens(self.text) if it]

    @property
    def shape(self) -> tuple[str, ...]:
        return _shape(self.text)

    def respelt(self, spell: Callable[[Word], str]) -> "Line":
        spellings = (spell(word) if word else token for token, word in _tokens(self.text))
        return Line(self.depth, _TOKEN.sub(lambda _: next(spellings), self.text))


@cache
def _tokens(text: str) -> list[tuple[str, Word | None]]:
    found, tokens = list(_TOKEN.finditer(text)), list[tuple[str, Word | None]]()
    for at, match in enumerate(found):
        token, word = match[0], None
        if token[-1] in "'\"":
            word = Word(token, '"') if " " in token else None
        elif token.replace("$", "_").isidentifier() and not iskeyword(token):
            if at > 1 and found[at - 1][0] == ".":
                word = Word(token, ".", found[at - 2][0])
            else:
                word = Word(token, "=" if text.startswith("=", match.end()) else "")
        tokens.append((token, word))
    return tokens


@cache
def _shape(text: str) -> tuple[str, ...]:
    return tuple("?" + word.mark if word else token for token, word in _tokens(text))


class _Normaliser(ast.NodeTransformer):
    def __init__(self, modules: set[str]):
        self._modules = modules

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._modules:
            return ast.Name(f"{node.value.id}${node.attr}", node.ctx)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        """A docstring goes on one line."""
        if isinstance(node.value, ast.Constant):
            return ast.Expr(ast.Name(repr(node.value.value), ast.Load()))
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """As `str.format`, which shows the names in it, and is written alike by every version of Python."""
        values: list[ast.expr] = []

        def template(part: ast.expr) -> str:
            if isinstance(part, ast.JoinedStr):
                return "".join(map(template, part.values))
            if isinstance(part, ast.FormattedValue):
                values.append(self.visit(part.value))
                conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
                return "{" + conversion + (f":{template(part.format_spec)}" if part.format_spec else "") + "}"
            return str(ast.literal_eval(part)).replace("{", "{{").replace("}", "}}")

        return ast.Call(ast.Attribute(ast.Constant(template(node)), "format", ast.Load()), values, [])


class Source:
    """One file. Raises SyntaxError."""

    def __init__(self, root: Path, text: str):
        tree = ast.parse(text)
        imported = {
            name.asname or name.name: "/".join([*(node.module or "").split(".")[1:], name.name])
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "onceward"
            for name in node.names
        }
        # Each by what this file calls it, with its path less the suffix.
        self.modules = {name: path for name, path in imported.items() if _is_a_module(root / path)}
        rows = ast.unparse(_Normaliser(set(self.modules)).visit(tree)).split("\n")
        self._rows = [Line.read(row) for row in rows if row]
        # Docstrings are kept, since a rule is written in one, but nothing is anchored to them.
        self._code = [at for at, it in enumerate(self._rows) if len(it.shape) > 1 or it.text[-1] not in "'\""]
        self.lines = [self._rows[at] for at in self._code]

    @cached_property
    def units(self) -> list[range]:
        """For each line, those that would move with it: its function, or a run of a class's fields."""
        starts, inside = [], None
        for at, line in enumerate(self.lines):
            if inside is None or line.depth <= inside:
                is_a_def = line.text.startswith(("def ", "async def "))
                if is_a_def or inside is not None or not line.depth or line.text.startswith("@"):
                    starts.append(at)
                inside = line.depth if is_a_def else None
        spans = map(range, starts, [*starts[1:], len(self.lines)])
        return [span for span in spans for _ in span]

    def find(self, lines: Sequence[Line]) -> Iterator[int]:
        """Wherever lines of that shape begin."""
        for at in self._by_shape.get(lines[0].shape, ()):
            here, shift = self.lines[at : at + len(lines)], self.lines[at].depth - lines[0].depth
            if [(it.depth - shift, it.shape) for it in here] == [(it.depth, it.shape) for it in lines]:
                yield at

    @cached_property
    def _by_shape(self) -> dict[tuple[str, ...], list[int]]:
        starts = defaultdict(list)
        for at, line in enumerate(self.lines):
            starts[line.shape].append(at)
        return starts

    def edited(self, edits: Sequence[tuple[range, Sequence[Line]]]) -> str:
        """As Python again, with these lines in the place of those."""
        rows, starts = list(self._rows), [*self._code, len(self._rows)]
        for span, lines in sorted(edits, key=lambda it: (-it[0].start, -it[0].stop)):
            rows[starts[span.start] : starts[span.stop - 1] + 1 if span else starts[span.start]] = lines
        return "".join(f"{row.respelt(_as_python)}\n" for row in rows)


def _as_python(word: Word) -> str:
    return word.text if word.mark == '"' else word.text.replace("$", ".")


def _is_a_module(path: Path) -> bool:
    return path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()


class Tree:
    """The package's files, each read when it is first wanted."""

    def __init__(self, root: Path):
        self.root = root
        self._sources: dict[str, Source] = {}

    @cached_property
    def files(self) -> list[str]:
        # From each folder by itself, since `rglob` does not follow the links to model/ and kernel/.
        nested = (path for it in self.root.iterdir() if it.is_dir() for path in it.rglob("*.py"))
        return sorted(it.relative_to(self.root).as_posix() for it in (*self.root.glob("*.py"), *nested))

    def __getitem__(self, file: str) -> Source:
        if file not in self._sources:
            self._sources[file] = Source(self.root, (self.root / file).read_text(encoding="utf-8"))
        return self._sources[file]

    def find(self, lines: Sequence[Line], once_in: str) -> list[tuple[str, int]]:
        """Code never moves between the model and the rest, which may well say the same thing alike."""
        files = (it for it in self.files if it.startswith("model") == once_in.startswith("model"))
        return [(file, at) for file in files for at in self[file].find(lines)]
