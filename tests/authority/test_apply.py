"""`Kernel.apply` is the loop that each caller would otherwise write."""

from concurrent.futures import ThreadPoolExecutor

from onceward import Done, Effect, Kernel, NotStored, Operation


def perform(node, effect):
    return Operation("perform", node=node, effects=[Effect(effect, "pay")])


def test_callers_that_race_each_get_the_one_result(tmp_path):
    paid = []

    def executor(effect):
        paid.append(effect.id)
        return Done(effect.id, {})

    with Kernel.open(f"sqlite:///{tmp_path}/db", executor=executor) as kernel, ThreadPoolExecutor(8) as pool:
        kernel.create("s", nodes={"a": {}, "b": {}})
        work = [(node, f"{node}{it}") for it in range(5) for node in "aabb"]
        results = list(pool.map(lambda it: kernel.apply("s", perform(*it)), work))
        assert [it.values for it in results] == [{effect: effect} for _, effect in work]
        assert len(paid) == len(set(paid)) == 10 and kernel.status("s").nodes["a"].used["turns"] == 1


def test_a_refusal_is_a_result():
    kernel = Kernel.open("memory://", executor=lambda effect: Done(None, {}))
    kernel.create("s", nodes={"done": {}, "spent": {"turns": 0}})
    kernel.apply("s", perform("done", "x"))
    kernel.apply("s", Operation("complete", node="done"))
    assert kernel.apply("s", perform("done", "y")).code == "invalid-transition"
    assert kernel.apply("s", perform("spent", "y")).dimension == "turns"
    assert kernel.apply("other", perform("done", "y")).code == "subject-not-found"


def test_a_ruling_that_names_no_run_does_not_wait_for_the_run_under_way():
    ruling, answers = Operation("decide", node="a", effect_id="x", happened=False), []

    def executor(effect):
        answers.append(kernel.apply("s", ruling).code)
        raise TimeoutError

    kernel = Kernel.open("memory://", executor=executor)
    kernel.create("s", nodes={"a": {}})
    kernel.apply("s", perform("a", "x"))
    assert answers == ["effect-in-flight"]
    assert "onceward resolve" in kernel.apply("s", perform("a", "x")).detail


def test_a_value_that_cannot_be_stored_reaches_its_first_caller():
    response = object()
    kernel = Kernel.open("memory://", executor=lambda effect: Done(response, {}))
    kernel.create("s", nodes={"a": {}})
    assert kernel.apply("s", perform("a", "x")).values["x"] is response
    assert isinstance(kernel.apply("s", perform("a", "x")).values["x"], NotStored)
