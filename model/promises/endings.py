"""A run does what it is told, ends as it should, and does end."""

from itertools import pairwise

from onceward.model.promises.book import AGENTS, BOTH, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Call, Conversation, Ledger, Look, Run, Turn
from onceward.model.promises.prompts import FUSE_ENDS, is_compacted, since, streak

ENDED = ("completed", "failed", "cancelled")


def _due(turn: Turn, asking: Attempt) -> int:
    """The model's call cannot have been claimed before this moment."""
    earlier = [*(turn.conversation.after if turn.before is None else ())]
    causes = [turn.before or turn.conversation.parent, *(it.turns[-1] for it in earlier if it.turns)]
    moments = [it.replied for it in causes if it and it.replied < asking.entered]
    calls = turn.before.calls if turn.before else []
    moments += [it.left for call in calls for it in call.attempts if it.is_recorded]
    return max([asking.job.began, *moments])


def _claimable(call: Call, attempt: Attempt) -> int:
    """Likewise for a tool's call, or an effect."""
    moments = [attempt.job.began, call.turn.replied if call.turn else 0]
    moments += [it.given for it in call.answers if it.given < attempt.entered]
    if attempt.in_the_callers_thread and call.run.settings.get("parallel_calls", 1) == 1:
        others = call.turn.calls if call.turn else call.run.calls
        before = [it for other in others if other is not call for it in other.attempts]
        moments += [it.left for it in before if it.job is attempt.job and it.left < attempt.entered]
    return max(moments)


def _starts(calls: list[Call], turns: list[Turn]) -> list[tuple[int, Attempt]]:
    of_calls = [(_claimable(call, it), it) for call in calls for it in call.attempts]
    return of_calls + [(_due(turn, it), it) for turn in turns for it in turn.askings]


@promise(
    BOTH,
    "a run is cancelled while a call is under way",
    lambda ledger: any(
        it.runs_at(order.accepted)
        for run in ledger.runs
        for order in run.ordered("cancel")
        for it in run.attempts
    ),
)
def a_cancel_stops_the_run(ledger: Ledger) -> Breaches:
    """STOP-1: After a cancel nothing more is started, and the run stays cancelled. A tool that is under way
    and is not pure finishes, even if the task that awaits the run is cancelled.

    An operator cancels because the next call would do harm, and a payment that is cut midway is unknown.
    """
    for run in ledger.runs:
        for order in run.ordered("cancel"):
            for due, attempt in _starts(run.calls, run.turns):
                if order.accepted < due:
                    yield attempt.entered, "a call was started after the run was cancelled"
            for look in run.looks:
                if order.accepted < look.job.began and look.state != "cancelled":
                    yield look.job.ended, f"a cancelled run was {look.state}"
        for call in run.calls:
            for it in call.attempts:
                if it.how == "cut" and call.effect_class != "pure" and not it.may_be_lost:
                    yield it.left, f"{call.name} was cut short, though its loop lived on"


@promise(
    AGENTS,
    "an urgent signal comes while a sub-agent is at work",
    lambda ledger: any(
        it.runs_at(order.accepted)
        for run in ledger.runs
        for order in run.ordered("urgent")
        for child in run.conversations[1:]
        for it in child.attempts
    ),
)
def signals_are_delivered(ledger: Ledger) -> Breaches:
    """STOP-2: A signal that is accepted reaches the model once, before its next reply. After an urgent one
    the sub-agents start nothing more, and the model is told what they did.

    Whoever sent it believes that the agent knows.
    """
    for run in ledger.runs:
        turns = run.root.turns if run.root else []
        for order in run.ordered("signal", "urgent"):
            counts = [sum(it.content.count(order.text) for it in turn.askings[-1].given) for turn in turns]
            late = [turn for turn in turns if order.accepted < _due(turn, turn.askings[0])]
            has_ended = order.accepted < NEVER and run.last_look and run.last_look.state == "completed"
            if (late or has_ended) and not any(counts[: late[0].number + 1 if late else None]):
                yield late[0].askings[-1].entered if late else NEVER, "a signal was accepted, and not shown"
            if max(counts, default=0) > 1:
                yield NEVER, "a signal was shown twice"
        for order, turn in ((order, turn) for order in run.ordered("urgent") for turn in turns):
            children = [it for child in turn.children for it in (child, *child.descendants)]
            stopped = [each for it in children for each in it.turns]
            calls = [call for it in stopped for call in it.calls]
            if not any(it.entered < order.given for child in children for it in child.attempts):
                continue
            for due, attempt in _starts(calls, stopped):
                if order.accepted < due:
                    yield attempt.entered, "a sub-agent started a call after an urgent signal"
            if turn.after and not is_compacted(turn.after):
                for call in _made_by_the_unfinished(turn.children):
                    if call.mark not in _shown_after(turn):
                        yield (
                            turn.after.askings[-1].entered,
                            f"the model was not told that {call.name} had run",
                        )


def _made_by_the_unfinished(children: list[Conversation]) -> list[Call]:
    """The calls of theirs, and of their own sub-agents, that cannot be taken back."""
    unfinished = [it for it in children if _answer(it) is None and not _has_failed(it)]
    turns = [turn for child in unfinished for it in (child, *child.descendants) for turn in it.turns]
    calls = [call for turn in turns for call in turn.calls if call.effect_class != "pure"]
    return [call for call in calls if any(it.how == "returned" and it.is_recorded for it in call.attempts)]


def _shown_after(turn: Turn) -> str:
    return "\n".join(it.content for it in since(turn, turn.after.askings[-1].given)) if turn.after else ""


def _answer(conversation: Conversation) -> str | None:
    """With the part before it, if that was cut off."""
    last = conversation.turns[-1] if conversation.turns else None
    if last is None or last.kind != "answer" or last.replied == NEVER:
        return None
    return last.before.text + last.text if last.before and last.before.kind == "cut" else last.text


def _has_failed(conversation: Conversation) -> bool:
    kinds = [it.kind for it in conversation.turns]
    return kinds[-1:] in (["fatal"], ["closing"]) or kinds[-2:] == ["cut", "cut"]


def _is_skipped(node: Conversation) -> bool:
    return any(_has_failed(it) or _is_skipped(it) for it in node.after)


def _graphs(run: Run) -> list[list[Conversation]]:
    return [it for it in (run.nodes, *(turn.children for turn in run.turns)) if it]


@promise(
    AGENTS,
    "a node fails, and another comes after it",
    lambda ledger: any(_is_skipped(it) for run in ledger.runs for it in run.conversations),
)
def nodes_follow_their_graph(ledger: Ledger) -> Breaches:
    """FLOW-1: A node starts once those before it have answered, and is sent their answers. One that fails
    skips those after it and no others. At most `concurrency` run at once, and each answer is passed on.

    A step that takes unfinished work for done acts on half an answer.
    """
    for run in ledger.runs:
        for nodes in _graphs(run):
            spans = [
                (it.turns[0].askings[0].entered, it.turns[-1].askings[0].entered) for it in nodes if it.turns
            ]
            for node in (it for it in nodes if it.turns):
                first = node.turns[0].askings[0]
                for earlier in node.after:
                    answer = _answer(earlier)
                    if answer is None or first.entered < earlier.turns[-1].replied:
                        yield first.entered, f"{node.name} started, though {earlier.name} had not answered"
                    elif not any(answer in it.content for it in first.given):
                        yield first.entered, f"{node.name} was not sent the answer of {earlier.name}"
                if sum(began <= first.entered <= last for began, last in spans) > run.settings["concurrency"]:
                    yield first.entered, "more nodes ran at once than `concurrency` allows"
            parent, look = nodes[0].parent, run.last_look
            is_over = parent.after and not run.orders if parent else look and look.state != "cancelled"
            for node in nodes if is_over else ():
                answer = _answer(node)
                if answer is None and not (_has_failed(node) or _is_skipped(node)):
                    yield NEVER, f"the workflow ended before {node.name} had"
                if parent and answer and answer not in _shown_after(parent):
                    yield NEVER, f"the answer of {node.name} was not passed on"
        for look in run.looks:
            answers = {it.name: _answer(it) for it in run.nodes}
            for name, answer in answers.items():
                is_owed = look.state in ("completed", "failed") or any(
                    it.turns and it.turns[0].askings[0].entered < look.job.began
                    for it in run.nodes
                    if name in [each.name for each in it.after]
                )
                if look.outputs.get(name) != answer and (name in look.outputs or is_owed):
                    yield look.job.ended, f"the output of {name} was given as {look.outputs.get(name)!r:.80}"


def _may_close(turn: Turn) -> bool:
    settings, earlier = turn.conversation.run.settings, turn.conversation.turns[: turn.number]
    empty = sum(it.mishap == "empty" for each in (*earlier, turn) for it in each.askings)
    return turn.number + empty >= settings["max_turns"] or any(streak(it) >= FUSE_ENDS for it in earlier)


def _must_close(turn: Turn) -> bool:
    settings, earlier = turn.conversation.run.settings, turn.conversation.turns[: turn.number]
    batches = sum(any(call.attempts for call in it.calls) for it in earlier)
    is_fused = not is_compacted(turn) and any(streak(it) >= FUSE_ENDS for it in earlier)
    return batches >= settings["max_turns"] or is_fused


def _is_the_right_ending(run: Run, look: Look) -> bool:
    if look.state == "cancelled":
        return bool(run.ordered("cancel"))
    if run.root is None:
        return (look.state == "failed") == any(map(_has_failed, run.nodes))
    last = run.root.turns[-1] if run.root.turns else None
    if look.state == "failed":
        is_excused = last and last.kind == "closing" and not run.settings["milestones"]
        return _has_failed(run.root) and not (is_excused and look.code == "max_turns")
    if last and last.kind == "closing":
        return look.code == "max_turns" and not run.settings["milestones"] and last.text in (look.text or "")
    passed = list(dict.fromkeys(name for _, name, _, has_passed in run.judged if has_passed))
    is_whole = look.text == _answer(run.root) or (
        last and (run.orders or run.judged) and look.text == last.text
    )
    return bool(is_whole) and look.text is not None and not look.code and passed == run.settings["milestones"]


@promise(
    AGENTS,
    "a run reaches `max_turns`",
    lambda ledger: any(turn.kind == "closing" for turn in ledger.turns),
)
def completed_means_finished(ledger: Ledger) -> Breaches:
    """FINISH-1: A run is completed only with its model's whole answer, and every milestone passed in order.
    It is asked for that answer at `max_turns` and no sooner, fails only for cause, and stays as it ended. An
    onlooker is told why it is blocked.

    A caller passes the answer on without reading how it came about.
    """
    for run in ledger.runs:
        for turn in run.turns:
            if _may_close(turn) < (turn.kind == "closing") or _must_close(turn) > (turn.kind == "closing"):
                how = "was" if turn.kind == "closing" else "was not"
                yield turn.askings[0].entered, f"{turn.conversation.name} {how} asked for its final answer"
        endings = [it for it in run.looks if it.state in ENDED]
        for look in endings:
            if not _is_the_right_ending(run, look):
                yield look.job.ended, f"the run was {look.state}, with {look.code} and {look.text!r:.80}"
        for first, look in ((first, look) for first in endings[:1] for look in run.looks):
            if first.job.ended < look.job.began and (look.state, look.text) != (first.state, first.text):
                yield look.job.ended, f"the run was {first.state}, and then {look.state}"
        for when, name, answer, _ in run.judged:
            if not any(it.kind in ("answer", "cut") and answer.endswith(it.text) for it in run.turns):
                yield when, f"the milestone {name} was given {answer!r:.80}, which is no answer"
        for worker, onlooker in pairwise(run.looks):
            began, ended = worker.job.began, onlooker.job.ended
            jobs = [it for it in ledger.jobs if it.run is run and began < it.ended and it.began < ended]
            is_next = len(jobs) == 2 and worker.job.ended < onlooker.job.began
            is_quiet = is_next and not ledger.was_disturbed(until=ended)
            is_same = (worker.state, worker.code) == (onlooker.state, onlooker.code)
            if is_quiet and worker.is_a_workers and not (onlooker.is_a_workers or is_same):
                yield ended, f"a worker left the run {worker.state}, and `status` said {onlooker.state}"


@promise(
    BOTH,
    "a run ends after its worker was killed",
    lambda ledger: ledger.suffered("kill") and any(run.last_look for run in ledger.runs),
)
def every_run_ends(ledger: Ledger) -> Breaches:
    """FINISH-2: Once the faults stop, every run ends if its worker and its operator keep acting. Nothing
    raises but a refusal, or a `StoreError` that has a cause.

    A kernel that refused everything would break no other promise.
    """
    yield from ledger.errors
    yield from ledger.stuck
