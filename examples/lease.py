"""A lease lock with fencing tokens: its model, an implementation, and the check of one against the other.

python examples/lease.py
onceward check --spec examples/lease.py:spec --impl examples/lease.py:Adapter
"""

from typing import NamedTuple

from onceward.spec import Spec, check

# The model.


class Lease(NamedTuple):
    holder: str | None = None
    token: int = 0  # The newest that was granted.
    tokens: tuple[int, int] = (0, 0)  # The last that each client was granted.


class Acquire(NamedTuple):
    client: str


class Expire(NamedTuple):
    pass


class Write(NamedTuple):
    client: str
    token: int


def enabled(lease):
    acquires = [Acquire(client) for client in "AB" if lease.token < 3]
    writes = [Write(client, token) for client, token in zip("AB", lease.tokens, strict=True) if token]
    return [*acquires, *writes, Expire()]


def step(lease, action):
    match action:
        case Acquire() if lease.holder:
            return lease, "busy"
        case Acquire(client):
            token = lease.token + 1
            tokens = (token, lease.tokens[1]) if client == "A" else (lease.tokens[0], token)
            return Lease(client, token, tokens), token
        case Write(_, token):
            return lease, "written" if token == lease.token else "fenced"
    return lease._replace(holder=None), "expired"


spec = Spec("lease", initial=Lease(), enabled=enabled, step=step)


@spec.rule("a write comes after another client got the lease", lambda step: step.answer == "fenced")
def fenced(step):
    """LEASE-1: Only the newest token writes.

    A client can be paused until long after its lease has expired, and it does not know.
    """
    return step.answer != "written" or step.action.token == step.before.token


# The implementation.


class LockServer:
    def __init__(self):
        self.holder, self.newest = None, 0

    def acquire(self, client):
        if self.holder:
            return None
        self.holder, self.newest = client, self.newest + 1
        return self.newest

    def expire(self):
        self.holder = None

    def write(self, token):
        return token == self.newest


# What joins them.


class Adapter:
    def __init__(self):
        self.server = LockServer()

    def apply(self, action):
        if isinstance(action, Write):
            return "written" if self.server.write(action.token) else "fenced"
        if isinstance(action, Acquire):
            return self.server.acquire(action.client) or "busy"
        return self.server.expire() or "expired"


if __name__ == "__main__":
    print(check(spec, Adapter))
