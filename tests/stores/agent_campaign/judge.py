"""Holds one run against its ledger."""

from collections import Counter, defaultdict

from stores.agent_campaign.ledger import ENDED, Ledger

HARD_CASES = {
    *("ran in a sub-agent", "ran in a workflow", "ran under run", "ran under arun", "ran beside another"),
    *("approved", "denied", "denied beside a payment", "asked for again", "compacted", "probed"),
    *("tried again under its key", "ruled happened", "ruled not happened", "ruled after a cancel"),
    *("signalled", "signalled urgently", "cancelled", "completed", "left unknown by a kill"),
    "signalled urgently over an unknown call",
}


class Judge:
    def __init__(self, runs, folder, run_id):
        self.run_id, self._status, self._events = run_id, runs.status(run_id), list(runs.log(run_id))
        ledger = Ledger(folder, run_id)
        self._lines = defaultdict(list)  # By what happened.
        self._of = defaultdict(list)  # By that, and the key.
        for at, line in enumerate(ledger.lines()):
            self._lines[line["what"]].append(line := line | {"at": at})
            self._of[line["what"], line.get("key")].append(line)
        self._ran = {line["key"] for line in self._lines["ran"]}

    def faults(self):
        for check in (self._once, self._approved, self._not_lost, self._recorded, self._ended):
            yield from check()

    def _once(self):
        """The outside world takes attempts under one idempotency key for one."""
        keys = defaultdict(set)
        for key in self._ran:
            attempts = {it.get("idempotency_key", it["at"]) for it in self._of["ran", key]}
            if len(attempts) > 1:
                yield f"ran twice: {self._name(key)}"
            for attempt in attempts:
                keys[attempt].add(key)
        yield from (f"share an idempotency key: {sorted(it)}" for it in keys.values() if len(it) > 1)

    def _approved(self):
        for ran in self._lines["ran"]:
            key = ran["key"]
            if ran["tool"] != "refund":
                continue
            approvals = self._of["approved", key]
            if not approvals or self._of["denied", key] or self._of["approving", key][0]["at"] > ran["at"]:
                yield f"ran unapproved: {self._name(key)}"
            elif approvals[0]["arguments"] != ran["arguments"]:
                yield f"ran with other arguments: {ran['arguments']}, not {approvals[0]['arguments']}"
        for key in self._beside_a_denial() & self._ran:
            yield f"ran beside a denied call: {self._name(key)}"

    def _beside_a_denial(self):
        """The payments that were asked for only in replies of which a call was denied."""
        replies = {self._of["asked", it["key"]][0]["reply"] for it in self._lines["denied"]}
        payments = {it["key"] for it in self._lines["asked"] if it["tool"] == "pay"}
        return {key for key in payments if all(it["reply"] in replies for it in self._of["asked", key])}

    def _not_lost(self):
        if self._lines["cancelled"]:
            return
        for key in {it["key"] for it in self._lines["approved"]} - self._ran:
            if not self._may_have_been_preempted(self._of["asked", key][0]):
                yield f"an approval was lost: {self._name(key)}"
        for signal in self._lines["signalled"]:
            if not self._of["shown", signal["key"]] and self._status.state != "failed":
                yield f"a signal was lost: {signal}"

    def _may_have_been_preempted(self, asked):
        """By an urgent signal that no model had seen when the call was asked for."""
        return any(
            signal["urgent"] and not any(it["at"] < asked["at"] for it in self._of["shown", signal["key"]])
            for signal in self._lines["signalled"]
        )

    def _recorded(self):
        """The operator has ruled on every unknown call that it was shown, so the log must know them all."""
        keys, done = {}, set()
        for event in self._events:
            if event.kind == "called" and event.data["name"] != "model":
                keys[event.id] = (event.data["arguments"] or {}).get("key")
            elif keys.get(event.id) and _says_done(event):
                done.add(keys[event.id])
        unknown = {call.arguments["key"] for call in self._status.unknown}
        yield from (f"ran, and the log does not know: {self._name(it)}" for it in self._ran - done - unknown)
        yield from (f"never ran, and the log says that it did: {self._name(it)}" for it in done - self._ran)
        yield from (f"unknown, and no ruling is taken: {self._name(it)}" for it in unknown)

    def _ended(self):
        state, code = self._status.state, self._status.code
        if state not in ENDED:
            yield f"stuck: {state}, {code}, {self._status.detail}"
        elif (state == "cancelled") != bool(self._lines["cancelled"]):
            yield f"{state}, after {len(self._lines['cancelled'])} cancels"
        elif state == "failed" and code not in ("nodes-failed", "max_turns"):
            yield f"failed: {code}, {self._status.detail}"

    def _name(self, key):
        asked = self._of["asked", key][0]
        return f"{asked['tool']} {key}, of a {asked['role']}"

    def cases(self):
        lines, ran = self._lines, [self._of["ran", key] for key in self._ran]
        asked = [self._of["asked", key] for key in self._ran]
        roles, replies = (Counter(it[0][name] for it in asked) for name in ("role", "reply"))
        rulings = Counter(it["happened"] for it in lines["resolved"])
        cases = Counter(f"ran under {it[0]['how']}" for it in ran)
        cases.update(it.kind for it in self._events if it.kind in ("compacted", "probed"))
        cases.update({what: len(lines[what]) for what in ("approved", "denied", "signalled")})
        cases.update(
            {
                self._status.state: 1,
                "ran in a sub-agent": roles["child"],
                "ran in a workflow": roles["node"],
                "ran beside another": sum(it for it in replies.values() if it > 1),
                "denied beside a payment": len(self._beside_a_denial()),
                "asked for again": sum(len(it) > 1 for it in asked),
                "tried again under its key": sum(len(it) > 1 for it in ran),
                "left unknown by a kill": sum(
                    it.kind == "unknown" and "error" not in it.data for it in self._events
                ),
                "ruled happened": rulings[True],
                "ruled not happened": rulings[False],
                "ruled after a cancel": sum(it["late"] for it in lines["resolved"]),
                "signalled urgently": sum(it["urgent"] for it in lines["signalled"]),
                "signalled urgently over an unknown call": sum(
                    it["urgent"] and it["in_doubt"] for it in lines["signalled"]
                ),
                "signal refused": len(lines["refused"]),
            }
        )
        return +cases


def _says_done(event):
    match event.kind:
        case "returned":
            return not event.data["error"]
        case "resolved":
            return event.data["happened"]
    return event.kind == "probed" and event.data["found"] == "happened"
