// The heart of the authority runtime in another language: permits, a compare-and-swap commit and a journal.
// It knows only the operation `start`. docs/other-languages.md has the protocol.
//
//   onceward check --layer authority --scope starter --rule CAS-1 --impl-cmd 'node examples/node/kernel.js'

const readline = require("node:readline");

const blocked = (code) => ({ outcome: "blocked", code });

class Kernel {
  revision = 0;
  started = new Set(); // Nodes.
  claimed = new Set(); // Nodes on which a run is under way.
  journal = new Map(); // By effect id: its node, status and value.
  spent = new Map(); // By permit: the values of the commit that spent it.

  refusal({ node }) {
    if (this.claimed.has(node)) return blocked("effect-in-flight");
    const entries = [...this.journal.values()].filter((entry) => entry.node === node);
    if (entries.some((entry) => entry.status === "unknown")) return blocked("reconciliation-required");
    if (this.started.has(node)) return blocked("invalid-transition");
  }

  issue(operation) {
    return this.refusal(operation) ?? { outcome: "permitted", permit: { operation, revision: this.revision } };
  }

  run(permit) {
    if (this.spent.has(permit)) return { outcome: "advanced", receipt: "first", values: this.spent.get(permit) };
    if (permit.revision !== this.revision) return blocked("stale-revision");
    return this.refusal(permit.operation) ?? this.proceed(permit);
  }

  record(permit, effect, value) {
    this.journal.set(effect.id, { node: permit.operation.node, status: "completed", value });
    this.claimed.delete(permit.operation.node);
    if (permit.revision !== this.revision) return blocked("cas-conflict"); // The compare-and-swap.
    return this.proceed(permit);
  }

  abandon(permit, effect) {
    this.journal.get(effect.id).status = "unknown";
    this.claimed.delete(permit.operation.node);
  }

  // Start the next effect that has not completed, or else commit.
  proceed(permit) {
    const { node, effects } = permit.operation;
    const effect = effects.find(({ id }) => this.journal.get(id)?.status !== "completed");
    if (effect) {
      this.journal.set(effect.id, { node, status: "started" });
      this.claimed.add(node);
      return { outcome: "calling", calls: [{ verb: "execute", effect }] };
    }
    const values = Object.fromEntries(effects.map(({ id }) => [id, this.journal.get(id).value]));
    this.started.add(node);
    this.spent.set(permit, values);
    this.revision += 1;
    return { outcome: "advanced", committed: true, receipt: "new", values };
  }
}

// The adapter plays the writers: it holds their permits, and the calls that they have under way.
let kernel, writers;

function apply(action) {
  const writer = (writers[action.writer] ??= {});
  const noting = (answer) => ((writer.effect = answer.calls?.[0].effect), answer);
  switch (action.do) {
    case "Issue": {
      const { permit, ...answer } = kernel.issue(action.operation);
      writer.permit = permit ?? writer.permit;
      return answer;
    }
    case "Run":
      return noting(kernel.run(writer.permit));
    case "Execute":
      writer.value = action.reports[0].value;
      return { outcome: "ok" };
    case "Record":
      return noting(kernel.record(writer.permit, writer.effect, writer.value));
    case "Crash":
      kernel.abandon(writer.permit, writer.effect);
      return { outcome: "ok" };
    default:
      throw new Error(`this kernel does not know ${action.do}`);
  }
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  if (request.call === "reset") [kernel, writers] = [new Kernel(), {}];
  // It gives no `state` when it is asked to observe, so its answers alone are compared.
  console.log(JSON.stringify(request.call === "apply" ? { answer: apply(request.action) } : {}));
});
