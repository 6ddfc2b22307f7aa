"""What a message costs as its thread grows: CPU time, and the bytes that it adds to the store."""

import argparse
import tempfile
import time
from contextlib import closing

from onceward import Agent, Reply
from onceward.stores.urls import open_backend

SAMPLE = 50
WORDS = "word " * 40


def model(request):
    return Reply(WORDS, tokens=100)


def stored_bytes(url):
    with closing(open_backend(url)) as backend:
        return sum(len(it) for log in backend.logs() for it in backend.read(log, 0, 10**6))


def milliseconds(agent, count, thread):
    began = time.process_time()
    for _ in range(count):
        assert agent.run(WORDS, thread=thread).state == "completed"
    return (time.process_time() - began) * 1000 / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", nargs="*", type=int, default=[1, 500, 1500, 3000])
    print("| messages before | ms a message | ms for an agent's first | bytes a message |")
    print("| ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        with Agent(model, store=(url := f"sqlite:///{folder}/alone.db")) as agent:
            alone = milliseconds(agent, SAMPLE, None)
            print(f"| no thread | {alone:.1f} | | {stored_bytes(url) // SAMPLE:,} |")
        with Agent(model, store=(url := f"sqlite:///{folder}/thread.db")) as agent:
            sent = 0
            for length in parser.parse_args().lengths:
                milliseconds(agent, max(length - sent, 1), "alice")
                with Agent(model, store=url) as stranger:
                    first = milliseconds(stranger, 1, "alice")
                before, warm = stored_bytes(url), milliseconds(agent, SAMPLE, "alice")
                sent = max(length, 1) + 1 + SAMPLE
                print(
                    f"| {length:,} | {warm:.1f} | {first:.0f} | {(stored_bytes(url) - before) // SAMPLE:,} |"
                )


if __name__ == "__main__":
    main()
