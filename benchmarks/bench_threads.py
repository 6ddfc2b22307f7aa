"""What a message costs as its thread grows: CPU time, and the bytes that it adds to the store."""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing
from random import Random
from string import ascii_lowercase

import tables

from onceward import Agent, Reply

SAMPLE = 100
RANDOM = Random(0)


def text():
    """200 characters. They are new each time, since the store would compress what repeats."""
    return "".join(RANDOM.choices(ascii_lowercase + " " * 6, k=200))


def model(request):
    return Reply(text(), tokens=100)


def stored_bytes(path):
    """Of the database, with its indexes."""
    with closing(sqlite3.connect(path)) as db:
        return db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


def milliseconds(agent, count, thread):
    began = time.process_time()
    for _ in range(count):
        assert agent.run(text(), thread=thread).state == "completed"
    return (time.process_time() - began) * 1000 / count


def measure(path, thread, length):
    """Sends it messages until it has so many. Then a new agent sends one more, and then a sample."""
    with Agent(model, store=f"sqlite:///{path}") as agent:
        milliseconds(agent, max(length - len(agent.runs.ids()), 1), thread)
    before = stored_bytes(path)
    with Agent(model, store=f"sqlite:///{path}") as agent:
        first, later = milliseconds(agent, 1, thread), milliseconds(agent, SAMPLE, thread)
    return later, first, (stored_bytes(path) - before) // (1 + SAMPLE)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", nargs="*", type=int, default=[1, 500, 1500, 2500])
    tables.head("messages before", "ms a message", "ms for an agent's first", "bytes a message")
    with tempfile.TemporaryDirectory() as folder:
        tables.row("no thread", *measure(f"{folder}/alone.db", None, 1))
        for length in parser.parse_args().lengths:
            tables.row(length, *measure(f"{folder}/thread.db", "alice", length))


if __name__ == "__main__":
    main()
