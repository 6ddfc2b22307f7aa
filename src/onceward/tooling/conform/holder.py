"""The other process in `processes`: it takes an owner, appends, perhaps forks, and waits to be killed."""

import json
import os
import signal
import sys

from onceward.stores.backend import Backend
from onceward.tooling.conform.scratch import Corner


def _wait_for_the_end() -> None:
    sys.stdin.read()
    os._exit(0)


def _fork(store: Backend, parent: str, patience: int) -> str:
    """Returns the child's owner."""
    answers, answer = os.pipe()
    if os.fork() == 0:
        signal.alarm(patience)
        try:
            store.append("log", 1, b"child", [])
            store.release_owner(parent)  # Not the child's to release.
            store.close()
            os.write(answer, store.acquire_owner().encode())
            _wait_for_the_end()
        finally:
            os._exit(1)
    os.close(answer)
    if not (child := os.read(answers, 4096).decode()):
        raise RuntimeError("its forked child failed")
    store.append("log", 2, b"parent again", [])
    return child


def main() -> None:
    url, prefix, forks, patience = json.loads(sys.stdin.readline())
    signal.alarm(patience)
    try:
        store = Corner(url, prefix).connect()
        said = {"owner": store.acquire_owner()}
        store.append("log", 0, b"parent", [])
        if forks:
            said["child"] = _fork(store, said["owner"], patience)
    except Exception as error:
        said = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(said), flush=True)
    _wait_for_the_end()


if __name__ == "__main__":
    main()
