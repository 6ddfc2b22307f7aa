from pathlib import Path

import bench_driver

from features.timing import STORE, by
from onceward import Done, Effect, Kernel, Operation


def started(url=STORE, nodes=1):
    kernel = Kernel.open(url, executor=lambda effect: Done(effect.payload, usage={}))
    kernel.create("s", nodes={f"n{number}": {} for number in range(nodes)})
    kernel.apply("s", Operation("start", node="n0"))
    return kernel


def in_files():
    return Path("store").resolve().as_uri()


def perform(kernel, *effects):
    assert kernel.apply("s", Operation("perform", node="n0", effects=effects)).outcome == "advanced"


@by("bytes", 10_000_000)
def payloads(clock, size):
    for job, url in (("an effect's payload and result", STORE), ("the same, in files", in_files())):
        with started(url) as kernel, clock(job):
            perform(kernel, Effect("e", "work", "x" * size))


@by("effects", 6_000)
def one_operation(clock, size):
    with started() as kernel, clock("one operation"):
        perform(kernel, *(Effect(f"e{it}", "work") for it in range(size)))


@by("operations", 2_400)
def operations(clock, size):
    with started(in_files()) as kernel, clock("`apply`, in files"):
        for number in range(size):
            perform(kernel, Effect(f"e{number}", "work"))
    clock.command("`onceward log` of that subject", "log", "s", "--store", in_files())
    clock.command("`onceward audit` of it", "audit", in_files())


@by("nodes", 30_000)
def nodes(clock, size):
    with clock("`create`, and its offers"), started(nodes=size) as kernel:
        assert kernel.status("s").offers
    clock.command("`onceward status` of that subject", "status", "s")
    clock.command("`onceward cancel` of it", "cancel", "s")


@by("nodes", 3_000, warms_up=False)
def feed(clock, size):
    lines = bench_driver.as_lines(bench_driver.workflow(size, lambda it: (it - 1) // 3 if it else None))
    clock.command("`onceward feed` of a workflow", "feed", "-", "--store", STORE, stdin="\n".join(lines))
