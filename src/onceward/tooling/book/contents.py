"""Everything that a book says, gathered from the source and from runs."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import Factory, define, evolve

from onceward.spec.declarations import Spec
from onceward.spec.plan import Plan
from onceward.spec.playback import Playback, play
from onceward.spec.report import Report, Verdict
from onceward.spec.scenario import Scenario, ScenarioError, load
from onceward.spec.target import Pair
from onceward.tooling.book import listings
from onceward.tooling.book.chapters import Chapter, chapter, with_our_kernel
from onceward.tooling.book.codes import Code, answers_of, our_codes
from onceward.tooling.book.core import core_rules, is_refinement
from onceward.tooling.book.evidence import Coverage, Evidence, coverage_of, evidence_for
from onceward.tooling.book.glossary import Glossary, read_glossary
from onceward.tooling.book.guide import Guide, read_guide
from onceward.tooling.book.listings import Listings
from onceward.tooling.book.provenance import Provenance
from onceward.tooling.book.survey import Survey, survey
from onceward.tooling.book.tables import Entry, read_entries
from onceward.tooling.book.traces import Trace
from onceward.tooling.mutants.catalogue import Mutant, listed
from onceward.tooling.mutants.trial import Finding
from onceward.tooling.traceability import PACKAGE


@define
class Book:
    plan: Plan
    listings: Listings
    guide: Guide | None  # Only our own model has one.
    has_our_kernel: bool  # With its contracts, faults and scenarios.
    glossary: Glossary
    codes: dict[str, Code] = Factory(dict)
    chapters: dict[str, Chapter] = Factory(dict)  # By rule id, in the order in which the model is read.
    surveys: list[Survey] = Factory(list)
    witnesses: dict[str, Trace] = Factory(dict)
    scenarios: list[Trace] = Factory(list)  # Those written in specs/.
    report: Report | None = None
    provenance: Provenance | None = None
    coverage: dict[str, Coverage] = Factory(dict)  # By spec.
    evidence: dict[str, Evidence] = Factory(dict)  # By rule id.
    counterexample: Trace | None = None
    findings: dict[Mutant, Finding] = Factory(dict)  # Only of faults that were planted for this book.

    @property
    def specs(self) -> list[Spec[Any]]:
        return [it.spec for it in self.plan.pairs]

    @property
    def name(self) -> str:
        return "onceward" if self.guide else self.specs[0].name

    @property
    def called(self) -> str | None:
        """What the model was held against."""
        return None if self.plan.model_only else self.plan.load()[0].called

    @property
    def in_core(self) -> list[Chapter]:
        stated = core_rules() if self.guide else {}
        return [self.chapters[it] for it in stated if it in self.chapters]

    @property
    def sections(self) -> dict[str, list[Chapter]]:
        """The rules under each heading."""
        sections: dict[str, list[Chapter]] = {}
        for it in self.chapters.values():
            of_what = (
                "Promises of the whole product" if it.is_simulated else f"Rules of the {it.spec.name} layer"
            )
            sections.setdefault(of_what if self.guide else "Rules", []).append(it)
        return sections

    @property
    def checks_refinement(self) -> bool:
        """Every rule that ties the full models to the core was part of the check."""
        tying = [it for pair in self.plan.load() for it in pair.spec.book.ordered if is_refinement(it)]
        return bool(tying) and all(
            it.id in self.evidence and self.evidence[it.id].is_explored for it in tying
        )

    @property
    def is_partial(self) -> bool:
        return bool(self.plan.rules or (self.guide and self.plan.spec_names))

    @property
    def has_states(self) -> bool:
        return any(any(it.arrows.values()) for it in self.surveys)

    @property
    def code_noun(self) -> str:
        return "code" if self.guide else "answer"

    @property
    def ways_to_codes(self) -> dict[str, Scenario]:
        """A shortest trace to each that a model gives."""
        answers = [it for found in reversed(self.surveys) for it in found.answers.items()]
        return {name: scenario for name, scenario in answers if name in self.codes}

    def codes_of(self, rule: str) -> list[Code]:
        return [it for it in self.codes.values() if rule in it.rules]

    def terms_of(self, rule: str) -> list[Entry]:
        return [it for it in self.glossary.terms if rule in it.rules]

    def pair_of(self, scenario: Scenario) -> Pair:
        return next(it for it in self.plan.pairs if it.spec is scenario.machine.spec)

    @property
    def faults(self) -> list[Mutant]:
        return [fault for it in self.chapters.values() for fault in (*it.kernel_faults, *it.model_faults)]

    @property
    def failures(self) -> list[str]:
        """What was seen to be wrong."""
        failures = [f"the {it.spec.name} model failed: {it.error}" for it in self.surveys if it.error]
        if self.report and self.report.violation:
            rules = ", ".join(self.report.violation.rules)
            failures.append(f"there is a counterexample to {rules}" if rules else "there is a counterexample")
        traces = [*self.witnesses.values(), *self.scenarios]
        failures += [f"this trace does not hold: {it.title}" for it in traces if not it.playback.holds]
        survivors = [it.mutant.title for it in self.findings.values() if it.status == "survived"]
        return failures + [f"this planted fault was not caught: {title}" for title in survivors]

    @property
    def gaps(self) -> list[str]:
        """What should have been seen and was not."""
        gaps = self.report.gaps if self.report and not self.report.violation else []
        for rule_id, it in self.chapters.items():
            lacks = {
                "witness": not it.is_simulated and rule_id not in self.witnesses,
                "kernel counterpart": self.has_our_kernel and not it.is_simulated and not it.in_kernel,
                "function in the model that cites it": self.guide and it.has_guards and not it.enforcers,
            }
            gaps += [f"{rule_id} has no {what}" for what, is_lacking in lacks.items() if is_lacking]
        untried = [it for it in self.findings.values() if it.status in ("error", "incomplete")]
        return gaps + [f"this fault could not be tried: {it.mutant.title}: {it.note}" for it in untried]

    @property
    def verdict(self) -> Verdict:
        return "violation" if self.failures else "incomplete" if self.gaps else "pass"


def outline(plan: Plan, declared_in: Path | None, terms: Path | None, *, has_our_kernel: bool) -> Book:
    """All that needs no run. A user's spec is `declared_in` a file, and may have a file of `terms`.

    Raises ValueError if those, the guide or a catalogue of faults cannot be read.
    """
    glossary = read_glossary(terms, is_ours=not declared_in)
    if declared_in:
        book = Book(plan, listings.of_a_spec(plan.pairs[0].spec, declared_in), None, False, glossary)
    else:
        book = Book(plan, listings.of_our_model(), read_guide(), has_our_kernel, glossary, our_codes())
    faults = (listed(in_model=False), listed(in_model=True)) if book.has_our_kernel else None
    stated = core_rules() if book.guide else {}
    for it in (*_chapters_of_the_models(book), *_chapters_of_the_simulation(book)):
        it = evolve(it, in_core=stated.get(it.rule.id))
        book.chapters.setdefault(it.rule.id, with_our_kernel(it, *faults) if faults else it)
    if terms:
        _refuse_unknown_rules(book, terms)
    return book


def _chapters_of_the_models(book: Book) -> Iterator[Chapter]:
    chosen = book.plan.rules
    for spec in book.specs:
        rules = list(spec.book.rules.values())
        invariants = [place for it in rules if (place := book.listings.place_of(it.invariant))]
        chapters = [
            chapter(spec, it, book.listings, invariants) for it in rules if it.id in chosen or not chosen
        ]
        yield from sorted(chapters, key=lambda it: _reading_order(book.guide, it))


def _chapters_of_the_simulation(book: Book) -> list[Chapter]:
    specs, by_spec = {it.spec.name: it.spec for it in book.plan.load()}, book.plan.simulated_rules
    chapters = []
    for rule in {it.id: it for rules in by_spec.values() for it in rules}.values():
        judged = [name for name, rules in by_spec.items() if rule in rules]
        chapters.append(
            evolve(chapter(specs[judged[0]], rule, book.listings, []), enforcers=[], simulated_in=judged)
        )
    return sorted(chapters, key=lambda it: _reading_order(book.guide, it))


def _refuse_unknown_rules(book: Book, terms: Path) -> None:
    known = {rule for pair in book.plan.load() for rule in pair.spec.book.rules} | book.chapters.keys()
    for term in read_entries(terms, str(terms)):
        if unknown := [it for it in term.rules if it not in known]:
            raise ValueError(f"{terms}: {term.names[0]} cites {unknown[0]}, and there is no such rule")


def _reading_order(guide: Guide | None, it: Chapter) -> tuple[int, str, int]:
    """A file comes where the guide last links to it, and last of all if it never does."""
    if guide is None or it.invariant is None:
        return 0, "", 0
    place = guide.text.rfind(f"({it.invariant.file.removeprefix('model/')})")
    return len(guide.text) if place < 0 else place, it.invariant.file, it.invariant.line


def find_witnesses(book: Book, *, whole: bool) -> None:
    """Each is found on the model alone, then played on the implementation beside it."""
    for pair in book.plan.pairs:
        rules = [it.rule for it in book.chapters.values() if it.spec is pair.spec and not it.is_simulated]
        found = survey(pair.spec, rules, book.plan.max_states, book.plan.seconds, whole=whole)
        book.surveys.append(found)
        book.witnesses |= {rule: trace_of(scenario, pair) for rule, scenario in found.witnesses.items()}
        if not book.guide:
            book.codes |= answers_of(found)


def weigh(book: Book, report: Report) -> None:
    book.report = report
    simulated = {name for it in book.chapters.values() for name in it.simulated_in}
    specs = [it.spec for it in book.plan.load() if it.spec in book.specs or it.spec.name in simulated]
    book.coverage = {it.name: coverage_of(it, report) for it in specs}
    book.evidence = {rule: evidence_for(it, book.coverage, report) for rule, it in book.chapters.items()}


def trace_of(scenario: Scenario, pair: Pair | None) -> Trace:
    """A scenario that can no longer be followed does not hold."""
    try:
        return Trace(play(scenario, pair), pair)
    except ScenarioError as error:
        return Trace(Playback(scenario, surprise=str(error)), pair)


def play_scenarios(book: Book) -> None:
    """Those about the book's rules, and in a whole book all the rest. Raises ValueError for a bad file."""
    paths = (PACKAGE / "specs/scenarios").rglob("*.y*ml") if book.has_our_kernel else ()
    for path in sorted(paths, key=lambda it: (len(it.parts), it)):
        try:
            scenario = load(path, [it.spec for it in book.plan.load()])
        except ScenarioError as error:
            raise ValueError(f"{path.relative_to(PACKAGE)}: {error}") from None
        if scenario.machine.spec in book.specs and (scenario.rule in book.chapters or not book.is_partial):
            book.scenarios.append(trace_of(scenario, book.pair_of(scenario)))


def play_counterexample(book: Book, saved: Path) -> None:
    with suppress(ScenarioError):  # The check's page shows the violation all the same.
        pair = book.pair_of(scenario := load(saved, book.specs))
        book.counterexample = Trace(play(scenario, pair, lenient=True), pair)
