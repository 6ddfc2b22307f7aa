"""A fault as a patch that finds its place by the shape of the code, and learns today's names there.

An anchor has enough lines around the change for its shape to occur once in the package. A name that the
change uses, and those lines do not, has a sighting: other lines, as singular, that show how it is spelt.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from attrs import frozen

from onceward.tooling.mutants.canonical import Line, Source, Tree, Word

FEWEST_TOKENS = 16  # With fewer, code that is written later could take the same shape by chance.
_OUR_IMPORT = re.compile(r"from onceward\.([\w.]+) import (\w+(?:, \w+)*)")


@frozen
class Sighting:
    of: str  # A word of the change.
    word: int  # Which of the words of these lines it is.
    file: str
    lines: tuple[str, ...]


@frozen
class Anchor:
    file: str
    patch: tuple[str, ...]  # Each line starts with " ", "-" or "+".
    sightings: tuple[Sighting, ...] = ()

    def lines(self, signs: str) -> list[Line]:
        return [Line.read(it[1:]) for it in self.patch if it[0] in signs]


class Placed(NamedTuple):
    sources: dict[str, str]
    is_unmoved: bool  # Everything is where it was, under the same name.


class _Match(NamedTuple):
    file: str
    at: int
    words: list[tuple[Word, Word]]  # Then and now.


def place(anchors: Sequence[Anchor], tree: Tree) -> Placed | None:
    """None if the code around a change has changed in more than names, layout, wording and place."""
    edits, is_unmoved = defaultdict[str, list[tuple[range, Sequence[Line]]]](list), True
    for anchor in anchors:
        old, new = anchor.lines(" -"), anchor.lines("+")
        if (site := _match(tree, anchor.file, old)) is None or _edits_a_changed_string(anchor, site):
            return None
        exact = {then: now.text for then, now in site.words}
        loose = {str(then): now.text for then, now in site.words}
        is_unmoved &= site.file == anchor.file and all(then == now for then, now in site.words)
        reached = []
        for sighting in anchor.sightings:
            if seen := _match(tree, sighting.file, [Line.read(it) for it in sighting.lines]):
                then, now = seen.words[sighting.word]
                is_a_member = sighting.of.startswith((".", "="))
                is_unmoved &= then.text == now.text and (is_a_member or seen.file == sighting.file)
                loose[sighting.of] = now.text
                if seen.file != site.file and not is_a_member:
                    loose[sighting.of] = f"{_alias(seen.file)}.{now.text}"
                    reached.append(seen.file)
        shift = tree[site.file].lines[site.at].depth - old[0].depth
        start = site.at + next(at for at, it in enumerate(anchor.patch) if it[0] != " ")
        lines = [_respelt(Line(it.depth + shift, it.text), exact, loose) for it in new]
        edits[site.file].append((range(start, start + len(anchor.lines("-"))), lines))
        edits[site.file].append(_importing(reached, tree[site.file], min(start, site.at + len(old) - 1)))
    return Placed({file: tree[file].edited(each) for file, each in edits.items()}, is_unmoved)


def _respelt(line: Line, exact: Mapping[Word, str], loose: Mapping[str, str]) -> Line:
    return line.respelt(lambda word: exact.get(word) or loose.get(str(word), word.text))


def _match(tree: Tree, file: str, lines: Sequence[Line]) -> _Match | None:
    """The same lines in the same file, or else the only lines of that shape in the package."""

    def match(file: str, at: int) -> _Match:
        now = tree[file].lines[at : at + len(lines)]
        return _Match(file, at, list(zip(_words(lines), _words(now), strict=True)))

    at_home = [match(file, at) for at in tree[file].find(lines)] if file in tree.files else []
    found = [it for it in at_home if all(then == now for then, now in it.words)]
    found = found or [match(*it) for it in tree.find(lines, file)]
    return found[0] if len(found) == 1 else None


def _edits_a_changed_string(anchor: Anchor, site: _Match) -> bool:
    """Such as SQL. Planting it would bring back the whole string as it was."""
    brought = {it for it in _words(anchor.lines("+")) if it.mark == '"'} - {then for then, _ in site.words}
    return bool(brought) and any(then != now for then, now in site.words if then.mark == '"')


def _alias(file: str) -> str:
    return "reached_" + re.sub(r"\W", "_", file)


def _importing(files: Sequence[str], source: Source, at: int) -> tuple[range, list[Line]]:
    """For the line `at`. Within its function if it has one, where an import cannot close a cycle."""
    lines, start = source.lines, source.units[at].start
    if start < at and lines[start].text.startswith(("def ", "async def ")):
        start += 1
    else:
        while start and (lines[start].depth or lines[start - 1].text.startswith("@")):
            start -= 1
    modules = {it: it.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for it in files}
    imports = [f"import onceward.{module} as {_alias(file)}" for file, module in modules.items()]
    return range(start, start), [Line(lines[start].depth, it) for it in imports]


def _words(lines: Sequence[Line]) -> list[Word]:
    return [word for line in lines for word in line.words]


def anchors_of(sources: Mapping[str, str], tree: Tree) -> tuple[Anchor, ...]:
    """For the fault that makes these files read so."""
    anchors = []
    for file, text in sources.items():
        old, new = tree[file].lines, Source(tree.root, text).lines
        for tag, start, stop, *brought in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if tag != "equal":
                anchors.append((file, range(start, stop), new[slice(*brought)]))
    # What a fault imports from the package is sighted there, so that it can move too.
    imported = {
        name: found[1].replace(".", "/")
        for _, _, lines in anchors
        for found in filter(None, (_OUR_IMPORT.fullmatch(it.text) for it in lines))
        for name in found[2].split(", ")
    }
    kept = [
        (file, span, [it for it in new if not _OUR_IMPORT.fullmatch(it.text)]) for file, span, new in anchors
    ]
    return tuple(_anchor(tree, file, span, new, imported) for file, span, new in kept if span or new)


def _anchor(tree: Tree, file: str, span: range, new: Sequence[Line], imported: Mapping[str, str]) -> Anchor:
    lines = tree[file].lines
    # Lines that are only added belong with what follows, unless they end a block.
    ends_a_block = not span and (span.start == len(lines) or lines[span.start].depth < new[0].depth)
    core = span or range(span.start - ends_a_block, span.start - ends_a_block + 1)
    units = tree[file].units
    unit = range(units[core.start].start, units[core.stop - 1].stop)
    window = _singular(tree, file, core, unit) or _singular(tree, file, core, range(len(lines))) or unit
    patch = [
        *(f" {it}" for it in lines[window.start : span.start]),
        *(f"-{it}" for it in lines[span.start : span.stop]),
        *(f"+{it}" for it in new),
        *(f" {it}" for it in lines[span.stop : window.stop]),
    ]
    shown = set(map(str, _words(lines[window.start : window.stop])))
    wanted = {str(it): it for it in _words(new) if str(it) not in shown and it.mark != '"'}
    sightings = (next(_sightings(tree, file, unit, it, imported), None) for it in wanted.values())
    return Anchor(file, tuple(patch), tuple(filter(None, sightings)))


def _singular(tree: Tree, file: str, core: range, within: range) -> range | None:
    """The fewest lines around `core` whose shape occurs nowhere else."""
    start, stop = core.start, core.stop
    while True:
        lines, is_all = tree[file].lines[start:stop], range(start, stop) == within
        is_long_enough = is_all or sum(len(it.shape) for it in lines) >= FEWEST_TOKENS
        if is_long_enough and len(tree.find(lines, file)) == 1:
            return range(start, stop)
        if is_all:
            return None
        if stop == within.stop or (start > within.start and core.start - start <= stop - core.stop):
            start -= 1
        else:
            stop += 1


def _sightings(
    tree: Tree, file: str, unit: range, word: Word, imported: Mapping[str, str]
) -> Iterator[Sighting]:
    for other, at, seen in _occurrences(tree, file, unit, word, imported):
        if window := _singular(tree, other, range(at, at + 1), tree[other].units[at]):
            lines = tree[other].lines[window.start : window.stop]
            yield Sighting(str(word), _words(lines).index(seen), other, tuple(map(str, lines)))


def _occurrences(
    tree: Tree, file: str, unit: range, word: Word, imported: Mapping[str, str]
) -> Iterator[tuple[str, int, Word]]:
    """Those most likely to mean the same thing come first."""

    def among(files: Sequence[str], text: str, *marks: str) -> Iterator[tuple[str, int, Word]]:
        for other in files:
            for at, line in enumerate(tree[other].lines):
                if text in line.text and not line.text.startswith(("import ", "from ")):
                    yield from ((other, at, it) for it in line.words if it.text == text and it.mark in marks)

    def distance(other: str) -> tuple[int, bool, bool]:
        shared = sum(takewhile(bool, map(eq, file.split("/")[:-1], other.split("/")[:-1])))
        return -shared, other != file, not other.startswith("kernel/")  # All the product uses its types.

    nearest = sorted(tree.files, key=distance)
    if word.mark:
        members = among(nearest, word.text, ".", "=")
        yield from sorted(members, key=lambda it: (it[2] != word, it[2].mark != word.mark))
        return
    here = list(among([file], word.text, ""))
    yield from (it for it in here if it[1] in unit)
    module, _, name = word.text.rpartition("$")
    if module or any(it.depth == 0 and word.text in _bound_by(it) for it in tree[file].lines):
        yield from here
    if home := tree[file].modules.get(module) or imported.get(name):
        yield from among([it for it in nearest if it in (f"{home}.py", f"{home}/__init__.py")], name, "")
        yield from among(nearest, word.text, "")


def _bound_by(line: Line) -> list[str]:
    names = [it.text for it in line.words]
    return names if line.text.startswith(("import ", "from ")) else names[:1]
