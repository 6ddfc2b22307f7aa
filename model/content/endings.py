"""What a terminal reports."""

from onceward.model.content import actions as a
from onceward.model.content.context import fail_calls, observe
from onceward.model.content.state import BOOK, Run, Shape, Step, naming


def end(run: Run, kind: str, **body: object) -> Run:
    """Calls that are still open get an error, and what this step would have published is noted (REPORT-1)."""
    batch = run.awaited("execute_tools")
    run = fail_calls(run, (*run.held, *(batch.calls if batch else ())), naming())
    for it in run.pending:
        if it.causation_input_id == f"input-{run.steps}":
            run = observe(run, "request_skipped", it.effect.kind)
    usage = Shape(input_tokens=str(run.tokens), output_tokens="0", turns=run.turns)
    return run._replace(pending=(), held=(), terminal=Shape(kind=kind, usage=usage, **body))


def end_agent(run: Run, why: str, calls: tuple[Shape, ...] = ()) -> Run:
    """Its answer is the last reply, unless the prompt overflowed (REPORT-1)."""
    last = run.history[-1]
    final = Shape(role="assistant", content=last.content, tokens=last.tokens, tool_calls=calls)
    answer = None if why == "context_overflow" else final
    return end(run, "agent", result=Shape(termination=why, turns_used=run.turns, final_message=answer))


@BOOK.rule(
    "an agent's answer is the reply before a verdict",
    lambda step: step.answer.terminal and isinstance(step.action, a.Judged),
    answers_for=("terminal", "usage", "result", "outcome", "final_message"),
)
def a_terminal_tells_all(step: Step) -> bool:
    """REPORT-1: A terminal gives what was used, and an agent's last reply or the fate of every node.

    It is all that the caller gets.
    """
    terminal, now = step.answer.terminal, step.after
    if terminal is None:
        return True
    if (terminal.usage.input_tokens, terminal.usage.turns) != (str(now.tokens), now.turns):
        return False
    if terminal.kind == "workflow":
        reported = {*terminal.outcome.completed_nodes, *terminal.outcome.failed_nodes}
        return reported >= {child.node.node_id for child in step.before.children}
    if terminal.kind != "agent" or isinstance(step.action, a.Overflow):
        return True
    replies = [turn.content for turn in now.history if turn.role == "assistant"]
    return bool(terminal.result.final_message.content == replies[-1])
