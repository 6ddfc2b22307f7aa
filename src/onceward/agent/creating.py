"""A run's first write: what it was started with, its subject, and its root operation."""

import os
from collections.abc import Mapping

from onceward.agent.definition import Definition
from onceward.agent.hosts import children
from onceward.agent.log import attachments
from onceward.agent.log.notes import TERMS_KEY, RunConfig
from onceward.agent.log.thread import THREAD_LABEL
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.options import RunOptions
from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount
from onceward.kernel.authority.requests import parse_subject
from onceward.kernel.errors import InvalidInput
from onceward.runner.listing import labels_of
from onceward.runner.transaction import SUBJECT, limits_of


def create(
    run: RunTransaction,
    definition: Definition,
    prompt: str,
    limits: Mapping[str, Amount],
    options: RunOptions,
) -> RunConfig:
    inputs.visible_identifier("run_id", run.run_id)
    if options.thread and definition.nodes:
        raise InvalidInput("invalid-argument", "a Workflow has no model of its own to read a thread")
    given = {"limits": dict(limits), "prompt": prompt}
    terms = RunConfig(os.urandom(8).hex(), given, dict(options.metadata), options.thread, options.agent)
    run.note(terms, [TERMS_KEY])
    run.logs.labels = labels_of(terms.metadata | ({THREAD_LABEL: terms.thread} if terms.thread else {}))
    nodes = {ROOT: limits_of("node", limits)}
    run.authority.create(*parse_subject(SUBJECT, nodes, limits_of("subject", limits), None))
    attachments.keep_prompt_images(run, options.images)
    if fault := children.start(run, ROOT, definition, prompt, attachments.of_the_prompt(run)):
        raise InvalidInput("invalid-argument", f"the run cannot start: {fault.message}")
    return terms
