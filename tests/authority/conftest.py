import pytest

from onceward import Done, Effect, Kernel, Operation


class Bench:
    """A kernel with one subject, `s`, and an executor that does what it is told."""

    def __init__(self, url):
        self.url = url
        self.calls = []
        self.answer = lambda effect: Done(effect.id, usage={"commands": 1})
        self.kernels = []
        self.kernel = self.open()

    def open(self, **hooks):
        self.kernels.append(Kernel.open(self.url, **{"executor": self._execute, **hooks}))
        return self.kernels[-1]

    def _execute(self, effect):
        self.calls.append(effect.id)
        return self.answer(effect)

    def started(self, limits=None, **node):
        self.kernel.create("s", nodes={"a": node, "b": {}}, limits=limits)
        self.do("start", node="a")
        return self

    def do(self, name, kernel=None, **arguments):
        operation, kernel = Operation(name, **arguments), kernel or self.kernel
        return kernel.run(operation, kernel.issue_permit("s", operation))

    def perform(self, effect_id="x", kernel=None, payload=None, **options):
        return self.do("perform", kernel, node="a", effects=[Effect(effect_id, "work", payload, **options)])

    @property
    def status(self):
        return self.kernel.status("s")


def _bench(url):
    bench = Bench(url)
    yield bench
    for kernel in bench.kernels:
        kernel.close()


@pytest.fixture(params=["memory", "sqlite"])
def bench(request, tmp_path):
    yield from _bench("memory://" if request.param == "memory" else f"sqlite:///{tmp_path}/store.db")


@pytest.fixture
def on_disk(tmp_path):
    yield from _bench(f"sqlite:///{tmp_path}/store.db")
