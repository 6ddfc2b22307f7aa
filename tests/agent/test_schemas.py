"""`Tool.from_schema`."""

import socket
from functools import partial

import pytest

from agent.support import call, results, scripted
from onceward import InvalidInput, Tool, ToolContext, ToolError, tool

LINE = {
    "type": "object",
    "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "default": 1}},
}
SCHEMA = {
    "type": "object",
    "properties": {
        "order-id": {"type": "string", "maxLength": 9},
        "cents": {"type": "integer", "minimum": 1},
        "currency": {"enum": ["USD", "EUR"], "default": "USD"},
        "note": {"type": "string", "default": None},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "gift": {"anyOf": [{"$ref": "#/$defs/line"}, {"type": "null"}]},
        "tags": {"type": "object"},
    },
    "required": ["order-id", "cents"],
    "$defs": {"line": LINE},
}
SOUND = {"order-id": "7", "cents": 900}


def made(schema=SCHEMA, function=lambda **arguments: arguments, **options):
    return Tool.from_schema(function, name="pay", description="Pay.", parameters=schema, **options)


def test_it_is_irreversible_and_a_call_that_means_the_same_is_a_repeat(world):
    def pay(context: ToolContext, **arguments):
        world.do(f"{arguments} {context.call_id}")

    first = {"order-id": "7", "cents": 900.0, "lines": [{"sku": "a"}]}
    second = {"currency": "USD", **SOUND, "lines": [{"count": 1, "sku": "a"}]}
    model = scripted([call("pay", "a", **first)], [call("pay", "b", **second)], [call("pay", "c", cents=0)])
    it = made(function=pay)
    told = results(world.agent(model, it).run("Go"))
    assert (it.effect_class, it.description, it.parameters) == ("irreversible", "Pay.", SCHEMA)
    assert world.effects == ["{'cents': 900, 'currency': 'USD', 'lines': [{'sku': 'a'}], 'order-id': '7'} a"]
    assert "Not run again" in told[1][1] and "less than the minimum" in told[2][1]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"cents": True}, "cents: True is not of type 'integer'"),
        ({"cents": float("inf")}, "finite"),
        ({"order-id": "7" * 9_000}, "order-id: Input does not meet maxLength: 9"),
        ({"dryrun": True}, "dryrun: no such argument"),
        ({"lines": [{"sku": "a", "cuont": 2}]}, "lines.0.cuont: no such argument"),
        ({"gift": {"cuont": 2}}, "gift.cuont: no such argument"),
    ],
    ids=lambda it: str(it)[:30],
)
def test_what_does_not_fit_is_named(arguments, problem):
    with pytest.raises(ToolError, match=problem):
        made().check(SOUND | arguments)


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (SCHEMA, SOUND | {"tags": {"any": {"thing": 1}}}),
        ({"additionalProperties": True}, {"any": 1}),
        ({"patternProperties": {"^x-": {}}}, {"x-a": 1}),
        ({"allOf": [LINE, {"properties": {"more": {}}}]}, {"sku": "a", "more": 1}),
        ({"properties": {"a": {"anyOf": [LINE, {"type": "object"}]}}}, {"a": {"free": 1}}),
        ({"properties": {"child": {"$ref": "#"}}}, {"child": {"child": {}}}),
        ({"properties": {"$ref": {"const": {"$ref": "elsewhere"}}}}, {"$ref": {"$ref": "elsewhere"}}),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"items": [LINE]}}},
            {"a": [{}, 2]},
        ),
    ],
)
def test_what_a_schema_allows_passes(schema, arguments):
    assert made(schema).check(arguments) == arguments


def test_options_and_the_schema_survive_a_wrapper_and_what_is_bound_is_fixed():
    bound = Tool(partial(made({**SCHEMA, "additionalProperties": True}, approval=True), cents=5))
    assert (
        bound.approval and bound.parameters["required"] == ["order-id"] and SCHEMA["required"][1] == "cents"
    )
    assert bound.invoke(bound.check({"order-id": "7"}), ToolContext("key")) == {"cents": 5, "order-id": "7"}
    with pytest.raises(ToolError, match="cents: no such argument"):
        bound.check(SOUND)
    assert tool(made(), name="other").parameters == SCHEMA


def test_a_predicate_gets_none_for_what_was_left_out():
    it = made(approval=lambda cents, note: note is not None)
    assert not it.needs_approval(it.check(SOUND), ToolContext("key"))


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef"])
def test_a_reference_is_never_fetched(keyword, tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        for where in ({keyword: url}, {keyword: file.as_uri()}, {"$id": url, keyword: "other"}):
            with pytest.raises(InvalidInput, match="never fetched"):
                made({"properties": {"a": {"items": where}}})
        assert made({"$schema": url}).check({}) == {}
        # Nothing but the reference to it says that this is a schema.
        with pytest.raises(InvalidInput, match="never fetched"):
            made({"properties": {"a": {"$ref": "#/x"}}, "x": {keyword: url}})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def takes_a_context(cents: ToolContext): ...


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"schema": None}, "parameters must be a mapping"),
        ({"schema": {"type": "array"}}, '"object"'),
        ({"schema": {"properties": {"a": {"type": "text"}}}}, "no JSON Schema: .*properties.a"),
        ({"schema": {"default": {1}}}, "JSON cannot hold"),
        ({"schema": {"properties": {"a": {"$ref": "#/x"}}, "x": {"allOf": 7}}}, "no JSON Schema"),
        ({"function": takes_a_context}, "not the model's to give"),
    ],
)
def test_a_bad_schema_is_refused_where_it_is_declared(options, problem):
    with pytest.raises(InvalidInput, match=problem):
        made(**options)
