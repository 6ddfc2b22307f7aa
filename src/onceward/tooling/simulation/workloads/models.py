"""The models of an episode's agents. Each finds its place in its script from the request alone."""

import json
import re
from collections.abc import Sequence
from random import Random
from typing import Any, get_args

from attrs import evolve

from onceward.agent.models import Message, Reply, ToolCall
from onceward.model.promises.ledger import Call, Conversation, Run, Turn
from onceward.model.promises.prompts import is_compacted, since
from onceward.tooling.simulation.inside.agents import HELPER
from onceward.tooling.simulation.inside.tools import (
    ACCOUNT,
    LAZY,
    OTHER_ACCOUNT,
    RESERVE,
    USUAL_OPTIONS,
    meaning,
)
from onceward.tooling.simulation.workloads.agent_scripts import (
    OPTIONS,
    TYPED_OPTIONS,
    AgentScript,
    CallScript,
    NodeScript,
    TurnScript,
    Valid,
)

EFFECT_CLASSES = {
    "hold": "compensatable",
    "book": "probeable",
    "charge": "idempotent-keyed",
    "look": "pure",
    "watch": "pure",
}
_HOW_TO_READ_ON = re.compile(r'call_id "([^"]+)"[^"]*offset (\d+)')


def goal_of(name: str) -> str:
    return f"<the goal of {name}>"


class Models:
    def __init__(self, script: AgentScript, random: Random):
        self._script, self._random = script, random
        self._scripts: dict[Conversation, Sequence[TurnScript]] = {}
        self._notes: list[tuple[Conversation, str, str]] = []  # Who remembered what, under which name.
        self._serial = 0
        self.turn_scripts: dict[Turn, TurnScript] = {}
        self.replies: dict[Turn, Reply] = {}
        self.call_scripts: dict[Call, CallScript] = {}
        self.returns: dict[Call, object] = {}  # What the innermost function of its tool returns.

    def cast(self, run: Run) -> None:
        if self._script.is_a_workflow and self._script.nodes:
            run.nodes = self._nodes(run, self._script.nodes, None, "")
        else:
            run.root = Conversation("main", run, goal_of("main"))
            self._scripts[run.root] = self._script.turns

    def turn_for(self, run: Run, messages: Sequence[Message], offered: Sequence[str], moment: int) -> Turn:
        said = [it.content for it in messages if it.role == "user"]
        everyone = run.conversations
        speaker = next((it for text in said for it in everyone if it.goal in text), everyone[0])
        texts = [it.text for it in speaker.turns]
        number = max((texts.index(it.content) + 1 for it in messages if it.content in texts), default=0)
        if number == len(speaker.turns):
            self._write(speaker, messages, offered, moment)
        turn = speaker.turns[number]
        if not offered and turn.kind != "closing" and not any(it.attempts for it in turn.calls):
            run.calls = [it for it in run.calls if it not in turn.calls]
            turn.kind, turn.calls, turn.children, turn.must_show = "closing", [], [], []
            self.replies[turn] = Reply(turn.text, tokens=self.replies[turn].tokens)
        return turn

    def _unique(self, what: str) -> str:
        self._serial += 1
        return f"<{what} {self._serial}>"

    def _nodes(
        self, run: Run, nodes: Sequence[NodeScript], parent: Turn | None, prefix: str
    ) -> list[Conversation]:
        cast: dict[str, Conversation] = {}
        for node in nodes:
            name, after = prefix + node.name, [cast[it] for it in node.after if it in cast]
            cast[node.name] = Conversation(name, run, goal_of(name), parent, after)
            self._scripts[cast[node.name]] = node.turns
        return list(cast.values())

    def _write(
        self, speaker: Conversation, request: Sequence[Message], offered: Sequence[str], moment: int
    ) -> None:
        run, number = speaker.run, len(speaker.turns)
        script = [*self._scripts[speaker][number:], TurnScript("answer")][0]
        turn = Turn(
            speaker, number, script.kind, self._unique("reply") + script.text, is_metered=script.is_metered
        )
        speaker.turns.append(turn)
        own_id, sent = f"{speaker.name}-s{number % 2}", []
        nodes = self._script.nodes if speaker is run.root else [NodeScript("x", (), self._script.innermost)]
        if script.kind == "delegate" and nodes and "start_workflow" in offered:
            turn.children = self._nodes(run, nodes, turn, f"{speaker.name}{number}")
            sent = [ToolCall(own_id, "start_workflow", {"nodes": list(map(_node, turn.children))})]
        elif script.kind == "read" and offered:
            sent = [ToolCall(own_id, "read_result", self._read(turn, script.number))]
        elif script.kind == "read-on" and offered:
            turn.kind, sent = "read", [ToolCall(own_id, "read_result", self._read_on(turn, request))]
        elif script.kind == "remember" and "remember" in offered:
            name, note = f"{run.id[-1]} {speaker.name} {script.number}", self._unique("note")
            self._notes.append((speaker, name, note))
            content = f"{note} is a fact {_own_word(speaker)}, {_word_for(note)}"
            sent = [ToolCall(own_id, "remember", {"name": name, "content": content})]
        elif script.kind == "recall" and "memory" in offered:
            query = self._recall(turn, is_for_the_replaced=script.number == 1)
            sent = [ToolCall(own_id, "memory", {"query": query, "top_k": 50})]
        elif script.kind in ("calls", "cut"):
            sent = [self._call(turn, it, offered, moment) for it in script.calls]
        if script.kind == "cut" and turn.calls:
            turn.kind, turn.calls[-1].is_valid = "calls", False
        elif not sent and script.kind not in ("cut", "fatal"):
            turn.kind = "answer"
        tokens = self._random.randint(100, 300) if script.is_metered or script.kind == "fatal" else None
        turn.is_metered, self.turn_scripts[turn] = tokens is not None, script
        self.replies[turn] = Reply(turn.text, sent, tokens, truncated=script.kind == "cut")

    def _call(self, turn: Turn, script: CallScript, offered: Sequence[str], moment: int) -> ToolCall:
        script = script if script.tool in offered else evolve(script, tool="pay")
        tool, speaker = script.tool, turn.conversation
        stated = {"order": "x" * script.padding + script.order, "cents": script.cents}
        account = OTHER_ACCOUNT if tool in ("post", "remit") and speaker is not speaker.run.root else ACCOUNT
        mark, returned = self._result(script)
        shown = {"z": [returned], "a": "\\xff"} if tool in LAZY else returned
        # A model cannot read back one of two results that have the same id.
        call_id = f"{speaker.name}-c{f'{self._serial}x' if script.result_size else script.id}"
        if sum(it.id == call_id for it in turn.calls) > 1:
            call_id += f"n{len(turn.calls)}"
        call = Call(
            f"{tool} #{len(self.call_scripts) + 1}",
            speaker.run,
            moment,
            tool,
            EFFECT_CLASSES.get(tool, "irreversible"),
            (*stated.values(), *meaning(_options(script)), account),
            shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, separators=(",", ":")),
            turn,
            call_id,
            mark,
            is_valid=script.written in get_args(Valid),
            is_repeatable=tool == "take",
            is_stale=script.is_stale and tool == "look" and not script.attempts,
            reserve=RESERVE * (tool == "hold"),
        )
        self.call_scripts[call], self.returns[call] = script, returned
        turn.calls.append(call)
        speaker.run.calls.append(call)
        may_deploy = any(it.do == "deploy" for it in self._script.faults)
        return ToolCall(
            call_id, tool + "s" * (script.written == "misnamed"), _written(script, stated, may_deploy)
        )

    def _result(self, script: CallScript) -> tuple[str, object]:
        if script.returns:
            return "", json.loads(script.returns)
        mark = "Nothing new." if script.is_stale else self._unique("result")
        return mark, mark + "".join(f" {self._serial}\xe9{it:05d}" for it in range(script.result_size // 10))

    def _read(self, turn: Turn, offset: int) -> dict[str, Any]:
        calls = turn.before.calls if turn.before else []
        for call in calls:
            if len(call.result) > 1000 and any(it.is_recorded and it.acted for it in call.attempts):
                is_loaded_whole = not (offset or is_compacted(turn))
                turn.must_show = [call.result[offset : offset + 60], *[call.result[-30:]] * is_loaded_whole]
                return {"call_id": call.id, **({"offset": offset} if offset else {})}
        return {"call_id": "none"}

    def _read_on(self, turn: Turn, messages: Sequence[Message]) -> dict[str, Any]:
        """It does as the last message says that was cut, which must go on just where that stopped."""
        for message in reversed(since(turn.before, messages) if turn.before else ()):
            if found := _HOW_TO_READ_ON.search(message.content):
                tail = message.content[: found.start()].rpartition("\n")[0][-40:]
                for call in (it for it in turn.conversation.run.calls if tail and tail in it.result):
                    turn.must_show = [call.result.partition(tail)[2][:40]]
                return {"call_id": found[1], "offset": int(found[2])}
        return {"call_id": "none"}

    def _recall(self, turn: Turn, *, is_for_the_replaced: bool) -> str:
        """Returns its query."""
        speaker, run = turn.conversation, turn.conversation.run
        latest = {name: note for who, name, note in self._notes if who is speaker}
        turn.must_show = list(latest.values())
        turn.must_hide = [it.text for it in run.turns if it.conversation is not speaker]
        for who, _, note in self._notes:
            is_foreign = who.run.settings["memory"] != run.settings["memory"]
            turn.must_hide += [note] * (is_foreign or (who is speaker and note not in turn.must_show))
        replaced = [note for who, _, note in self._notes if who is speaker and note not in turn.must_show]
        if is_for_the_replaced and replaced:
            turn.must_show = []
            return " ".join(map(_word_for, replaced))
        return f"Fact {_own_word(speaker)}"


def _word_for(note: str) -> str:
    return "no" + note.strip("<note >")


def _own_word(speaker: Conversation) -> str:
    """A search gives five notes at most. This word ranks the speaker's own above those of other runs."""
    return "by" + speaker.turns[0].text.partition(">")[0].split()[-1]


def _node(child: Conversation) -> dict[str, Any]:
    after = [it.name for it in child.after]
    return {"node_id": child.name, "agent": HELPER, "task": {"goal": child.goal}, "depends_on": after}


def _options(script: CallScript) -> dict[str, Any]:
    known = OPTIONS if script.tool == "enter" else OPTIONS + TYPED_OPTIONS
    return known[script.options % len(known)]


def _written(script: CallScript, stated: dict[str, Any], may_deploy: bool) -> object:
    """Across a deploy, only calls that are written alike are sure to be the same."""
    options = _options(script)
    plain = stated | ({"options": options} if options else {})
    is_exact = abs(script.cents) < 2**53
    forms = {
        "as-text": json.dumps(plain),
        "as-a-float": plain | {"cents": float(script.cents)} if is_exact and not may_deploy else plain,
        "in-full": plain
        if may_deploy or script.tool == "enter"  # A schema's inner defaults are not filled in.
        else {"currency": "USD", "options": USUAL_OPTIONS | options} | stated,
        "broken": json.dumps(plain)[:-1],
        "missing": {"order": stated["order"]},
        "unknown": plain | {"account": "mine"},
        "unknown-inside": plain | {"options": {"dryrun": True}},
        "unknown-in-a-union": plain | {"options": {"payee": {"card": 1, "cvc": 1}}},
        "as-a-boolean": plain | {"cents": True},
        "as-a-string": plain | {"cents": str(script.cents)},
    }
    return forms.get(script.written, plain)
