"""Real processes on one store: suspended, killed, and competing."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from onceward import Kernel
from stores.campaign_crew import Tally
from stores.support import PATIENCE, PROCESSES, do, perform, refusal, started, wait_until
from stores.workers import act_and_suspend, retry

WRITERS, EACH = 8, 12


def is_suspended(process):
    return b"T" in subprocess.run(["ps", "-o", "state=", "-p", str(process.pid)], capture_output=True).stdout


def test_a_suspended_worker_is_never_taken_over(durable_url, tmp_path, spawn):
    with started(durable_url) as kernel:
        worker = spawn(act_and_suspend, durable_url, tmp_path)
        wait_until(lambda: is_suspended(worker), "the worker to suspend itself")
        for _ in range(10):
            time.sleep(0.25)
            assert kernel.status("s").effects["x"].status == "started"
            assert refusal(lambda: perform(kernel, "x")) == "effect-in-flight"
        os.kill(worker.pid, signal.SIGCONT)
        worker.join(PATIENCE)
        assert (worker.exitcode, kernel.status("s").effects["x"].status) == (0, "completed")
    assert len(Tally(tmp_path / "effects")) == 1


def test_a_killed_worker_is_noticed_and_its_effect_is_not_repeated(durable_url, tmp_path, spawn):
    with started(durable_url) as kernel:
        worker = spawn(act_and_suspend, durable_url, tmp_path)
        wait_until(lambda: len(Tally(tmp_path / "effects")), "the effect")
        worker.kill()
        wait_until(lambda: kernel.status("s").effects["x"].status == "unknown", "the death to show")
        assert refusal(lambda: perform(kernel, "x")) == "reconciliation-required"
        assert do(kernel, "decide", node="a", effect_id="x", happened=True).outcome == "advanced"
        assert perform(kernel, "x").values == {"x": None}


def exit_codes(processes):
    for process in processes:
        process.join(PATIENCE)
    return {process.exitcode for process in processes}


def test_eight_writers_retrying_on_one_subject_all_finish(durable_url, tmp_path, spawn):
    nodes, start = "abcdefgh", PROCESSES.Barrier(WRITERS)
    with started(durable_url, nodes=nodes) as kernel:
        assert exit_codes([spawn(retry, durable_url, tmp_path, node, start, EACH) for node in nodes]) == {0}
        assert {node.used["commands"] for node in kernel.status("s").nodes.values()} == {EACH}
    ran = sorted(line["effect"] for line in Tally(tmp_path / "effects").lines())
    assert ran == sorted(f"{node}{number}" for node in nodes for number in range(EACH))


def test_busy_writers_do_not_starve_a_cancel(durable_url, tmp_path, spawn):
    nodes, start = "abcd", PROCESSES.Barrier(4)
    with started(durable_url, nodes=nodes, lock_timeout=PATIENCE) as kernel:
        writers = [spawn(retry, durable_url, tmp_path, node, start, 10**6) for node in nodes]
        wait_until(lambda: len(Tally(tmp_path / "effects")) > 30, "the writers to be busy")
        assert kernel.cancel("s").outcome == "terminal"
        assert exit_codes(writers) == {0}
        assert kernel.status("s").used["commands"] == len(Tally(tmp_path / "effects"))


def test_those_who_make_a_store_at_once_agree_on_it(durable_url):
    def make(_):
        with Kernel.open(durable_url, lock_timeout=PATIENCE) as kernel:
            kernel.create("s", nodes={"a": {}})
            return kernel._store.backend.permit_key, kernel.status("s").revision

    with ThreadPoolExecutor(WRITERS) as pool:
        assert len(set(pool.map(make, range(WRITERS)))) == 1
