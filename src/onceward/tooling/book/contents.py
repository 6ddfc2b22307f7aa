"""Everything that a book says, gathered from the source and from runs."""

from contextlib import suppress
from pathlib import Path

from attrs import Factory, define

from onceward.spec.jobs import Plan
from onceward.spec.playback import Playback, play
from onceward.spec.report import Verdict
from onceward.spec.scenario import Scenario, ScenarioError, load
from onceward.tooling.book.chapters import Chapter, chapter
from onceward.tooling.book.guide import Guide, read_guide
from onceward.tooling.book.survey import Survey, survey
from onceward.tooling.book.traces import Trace
from onceward.tooling.mutants.catalogue import Mutant, listed
from onceward.tooling.mutants.trial import Finding
from onceward.tooling.specs import LAYERS
from onceward.tooling.traceability import PACKAGE


@define
class Book:
    plan: Plan
    guide: Guide
    chapters: dict[str, Chapter]  # By rule id, in the order in which the model is read.
    surveys: list[Survey] = Factory(list)
    witnesses: dict[str, Trace] = Factory(dict)
    scenarios: list[Trace] = Factory(list)  # Those written in specs/.
    summary: Summary | None = None
    counterexample: Trace | None = None
    findings: dict[Mutant, Finding] = Factory(dict)  # Only of faults that were planted for this book.

    @property
    def headlines(self) -> list[Chapter]:
        return [self.chapters[it] for it in self.guide.headlines if it in self.chapters]

    @property
    def is_partial(self) -> bool:
        return bool(self.plan.rules or self.plan.layer_names)

    @property
    def faults(self) -> list[Mutant]:
        return [fault for it in self.chapters.values() for fault in (*it.kernel_faults, *it.model_faults)]

    @property
    def failures(self) -> list[str]:
        """What was seen to be wrong."""
        failures = [f"the {it.layer.name} model failed: {it.error}" for it in self.surveys if it.error]
        if self.summary and self.summary.violation:
            rules = ", ".join(self.summary.violation[1].rules)
            failures.append(f"there is a counterexample to {rules}" if rules else "there is a counterexample")
        traces = [*self.witnesses.values(), *self.scenarios]
        failures += [f"this trace does not hold: {it.title}" for it in traces if not it.playback.holds]
        survivors = [it.mutant.title for it in self.findings.values() if it.status == "survived"]
        return failures + [f"this planted fault was not caught: {title}" for title in survivors]

    @property
    def gaps(self) -> list[str]:
        """What should have been seen and was not."""
        gaps = self.summary.gaps if self.summary and not self.summary.violation else []
        for rule_id, it in self.chapters.items():
            lacks = {
                "witness": rule_id not in self.witnesses,
                "kernel counterpart": not it.counterparts,
                "function in the model that cites it": not it.enforcers,
            }
            gaps += [f"{rule_id} has no {what}" for what, is_lacking in lacks.items() if is_lacking]
        untried = [it for it in self.findings.values() if it.status == "error"]
        return gaps + [f"this fault could not be tried: {it.mutant.title}: {it.note}" for it in untried]

    @property
    def verdict(self) -> Verdict:
        return "violation" if self.failures else "incomplete" if self.gaps else "pass"


def outline(plan: Plan) -> Book:
    """All that needs no run. Raises ValueError if the guide or a catalogue of faults cannot be read."""
    book = Book(plan, read_guide(), {})
    faults = listed(in_model=False), listed(in_model=True)
    for layer in plan.layers:
        rules = [rule for rule in layer.book.rules.values() if rule.id in plan.rules or not plan.rules]
        chapters = [chapter(layer, rule, *faults) for rule in rules]
        for it in sorted(chapters, key=lambda it: _reading_order(book.guide, it)):
            book.chapters.setdefault(it.rule.id, it)
    return book


def _reading_order(guide: Guide, it: Chapter) -> tuple[int, str, int]:
    """A file comes where the guide last links to it, and last of all if it never does."""
    place = guide.text.rfind(f"({it.invariant.file.removeprefix('model/')})")
    return len(guide.text) if place < 0 else place, it.invariant.file, it.invariant.line


def find_witnesses(book: Book, *, whole: bool) -> None:
    """Each is found on the model alone, then played on the kernel beside it."""
    for layer in book.plan.layers:
        found = survey(layer, [it.rule for it in book.chapters.values() if it.layer is layer], whole=whole)
        book.surveys.append(found)
        book.witnesses |= {rule: trace_of(scenario) for rule, scenario in found.witnesses.items()}


def trace_of(scenario: Scenario, *, model_only: bool = False) -> Trace:
    """A scenario that can no longer be followed does not hold."""
    try:
        return Trace(play(scenario, model_only=model_only), model_only)
    except ScenarioError as error:
        return Trace(Playback(scenario, surprise=str(error)), model_only)


def play_scenarios(book: Book) -> None:
    """Those about the book's rules, and in a whole book all the rest. Raises ValueError for a bad file."""
    for path in sorted((PACKAGE / "specs/scenarios").rglob("*.y*ml"), key=lambda it: (len(it.parts), it)):
        try:
            scenario = load(path, LAYERS)
        except ScenarioError as error:
            raise ValueError(f"{path.relative_to(PACKAGE)}: {error}") from None
        if scenario.rule in book.chapters or not book.is_partial:
            book.scenarios.append(trace_of(scenario))


def play_counterexample(book: Book, saved: Path) -> None:
    with suppress(ScenarioError):  # The check's page shows the violation all the same.
        book.counterexample = Trace(play(load(saved, LAYERS), lenient=True))
