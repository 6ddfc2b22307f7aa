"""The `usd` dimension is exact, from what a caller writes to what an operator reads."""

import decimal
import json
from decimal import Decimal

import pytest

from onceward import Agent, Done, Effect, InvalidInput, Kernel, Operation, Reply, ToolCall, ToolContext, tool
from onceward.cli.operating import commands


def charged(*amounts, url="memory://", limit=None):
    with Kernel.open(url, executor=lambda effect: Done(usage={"usd": amounts[int(effect.id)]})) as kernel:
        kernel.create("s", nodes={"a": {}}, limits={"usd": limit})
        start = Operation("start", node="a", effects=[Effect(str(at), "pay") for at in range(len(amounts))])
        return kernel.run(start, kernel.issue_permit("s", start)), kernel.status("s")


def test_tenths_add_up_to_the_limit_exactly():
    result, status = charged(*[0.1] * 11, limit=1)
    assert (result.code, status.used["usd"]) == ("budget-exhausted", 1)
    assert type(status.used["usd"]) is type(status.limits["usd"]) is Decimal


def test_no_digit_is_lost_whatever_the_program_s_context():
    with decimal.localcontext(prec=3, traps=[decimal.Inexact, decimal.FloatOperation]):
        _, status = charged(
            Decimal("123456789012345678.000000000001"), 3.75e-8, 0.1 + 0.2, Decimal("1e-9999")
        )
    assert str(status.used["usd"]) == "123456789012345678.300000037501"


@pytest.mark.parametrize(
    "bad", [Decimal("NaN"), Decimal("sNaN"), Decimal("-0.01"), Decimal("1e999"), "2", True]
)
def test_what_is_no_amount_is_refused(bad):
    with pytest.raises(InvalidInput, match="must be a number"):
        charged(limit=bad)


def test_a_program_that_charges_no_money_can_still_dump_what_it_used():
    assert json.loads(json.dumps(charged()[1].used))["usd"] == 0


def test_the_commands_show_every_digit(tmp_path, capsys):
    @tool
    def pay(context: ToolContext) -> None:
        context.report_usage(usd=Decimal("0.00000015"))
        context.report_usage(usd=1e-12)

    url, limit = f"sqlite:///{tmp_path}/runs.db", Decimal("1234567890.000000000001")
    replies = iter(
        [Reply(tool_calls=[ToolCall("c", "pay", {})], tokens=1, usd=0), Reply("Done.", tokens=1, usd=0)]
    )
    with Agent(lambda request: next(replies), [pay], store=url, limits={"usd": limit}) as agent:
        assert agent.run("Pay.", run_id="r").used["usd"] == Decimal("0.000000150001")
    charged(1.50001e-7, url=url, limit=limit)

    def printed(name, *words):
        command = commands.COMMANDS[name]
        command.run(**command.parse([*words, "--store", url]))
        return capsys.readouterr().out

    for name in "rs":
        assert "0.000000150001 of 1,234,567,890.000000000001 usd" in printed("status", name)
        assert "(0.000000150001 usd)" in printed("log", name)
        assert '"usd": 0.000000150001' in printed("log", name, "--json")
        assert json.loads(printed("status", name, "--json"), parse_float=Decimal)["limits"]["usd"] == limit
