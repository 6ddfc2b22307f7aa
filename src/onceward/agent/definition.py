"""An agent or a workflow as the driver is told of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

from attrs import Factory, field, frozen

from onceward.agent.log.wrapping import START_WORKFLOW, WRAPPER, wire_name
from onceward.agent.models import Model
from onceward.agent.remembered import Remembered
from onceward.agent.tools.tool import Tool
from onceward.kernel.driver.wire import config
from onceward.kernel.driver.wire.envelope import AgentEntry, WorkflowEntry
from onceward.kernel.driver.wire.scalars import EffectKind
from onceward.kernel.driver.wire.work import Attachment, NodeSpec, RunSpec, Task, WorkflowSpec
from onceward.kernel.sizes import SIZES

if TYPE_CHECKING:
    from onceward.agent.tools.output import OutputType

_CONTRACT = "milestones"
_NO_LIMIT = str(2**63 - 1)  # Tokens are the authority's to limit.

Milestone = Callable[[str], Any]


def node_spec(node_id: str, goal: str, depends_on: Sequence[str], agent: str) -> NodeSpec:
    """A node's exposure baseline, which the driver only passes on, names the agent that is to run it."""
    return NodeSpec(node_id, Task(goal), tuple(depends_on), RunSpec(goal, (agent,)))


def agent_of(node: NodeSpec) -> str:
    assert node.run_spec is not None
    return node.run_spec.exposure_baseline[0]


@frozen(kw_only=True)
class Definition:
    """It has a model, or nodes: for each, its goal and the nodes that it comes after."""

    model: Model | None = None
    nodes: Mapping[str, tuple[str, Sequence[str]]] = Factory(dict)
    instructions: str = ""
    tools: Mapping[str, Tool[..., Any]] = Factory(dict)
    agents: Mapping[str, "Definition"] = Factory(dict)
    milestones: Mapping[str, Milestone] = Factory(dict)
    output_type: "OutputType | None" = None
    memory: str | None = None
    max_turns: int = 25
    max_context_tokens: int = 128_000
    concurrency: int = 8
    parallel_calls: int = 8
    reserve_tokens: int | None = None
    repeat_fuse: bool = True
    remembered: Remembered = field(factory=Remembered, init=False, eq=False, repr=False)

    @property
    def system_prompt(self) -> str:
        if self.output_type is None:
            return self.instructions
        return "\n\n".join(filter(None, (self.instructions, self.output_type.instructions)))

    def descendant(self, path: Sequence[str]) -> "Definition | None":
        if not path:
            return self
        return self.agents[path[0]].descendant(path[1:]) if path[0] in self.agents else None

    def entry(self, prompt: str, images: Attachment | None = None) -> AgentEntry | WorkflowEntry:
        if not self.nodes:
            return AgentEntry(Task(prompt), RunSpec("", (), _CONTRACT) if self.milestones else None, images)
        specs = [
            node_spec(name, "\n\n".join(filter(None, (prompt, goal))), after, name)
            for name, (goal, after) in self.nodes.items()
        ]
        return WorkflowEntry(WorkflowSpec(nodes=tuple(specs)))

    def configuration(self) -> config.Config:
        names = (*map(wire_name, self.tools), WRAPPER, *([START_WORKFLOW] if self.agents else []))
        asks = [
            config.GovernanceRule(wire_name(it.name), "ask_user")
            for it in self.tools.values()
            if it.approval is True
        ]
        phases = tuple(map(config.Phase, self.milestones))
        rights = config.MemoryRights(read=True, write=True)
        return config.Config(
            config.HostEffectSupport(get_args(EffectKind)),
            config.ExecutionPolicy(
                max_turns=self.max_turns,
                max_total_tokens=_NO_LIMIT,
                max_context_tokens=self.max_context_tokens,
                repeat_fuse=config.RepeatFuse(enabled=False),  # It is blind to results: see fuse.py.
            ),
            config.GovernancePolicy(rules=tuple(asks)),
            config.ResourceQuota(max_concurrent_subagents=self.concurrency),
            recovery_policy=config.RecoveryPolicy(
                tail_bounds=config.TailBounds(soft_records=str(SIZES.operation_checkpoint))
            ),
            feature_policy=config.FeaturePolicy(self.memory is not None, stable_core_tool_ids=names),
            memory_access=None if self.memory is None else config.MemoryAccess(self.memory, rights),
            tool_catalog=tuple(map(config.Tool, names)),
            verification_contracts=(config.VerificationContract(_CONTRACT, phases),) if phases else (),
        )
