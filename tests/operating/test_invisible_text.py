"""What a person cannot see is shown escaped, and is kept out of new ids."""

import ast
import sys

import pytest
import regex

from onceward import Agent, InvalidInput, Reply, ToolCall, tool
from onceward.cli.plain import printable
from onceward.kernel.authority.inputs import identifier, visible_identifier

HIDDEN = {
    "a variation selector": "\ufe0f",
    "a supplementary variation selector": "\U000e0170",
    "a grapheme joiner": "\u034f",
    "a Hangul filler": "\u3164",
    "a joiner": "\u200d",
    "a non-joiner": "\u200c",
    "a tag": "\U000e0041",
    "a bidi override": "\u202e",
    "blank Braille": "\u2800",
    "a no-break space": "\xa0",
    "a narrow no-break space": "\u202f",
    "an ideographic space": "\u3000",
    "a byte-order mark": "\ufeff",
    "a line separator": "\u2028",
    "private use": "\ue000",
    "unassigned": "\U000dfff0",
    "a tab": "\t",
    "a line feed": "\n",
}
ORDINARY = ["order 7", "Zoë", "Zoe\u0308", "注文-7", "הזמנה", "आदेश", "주문", "⠓⠊", "🙂", r"a\u200db"]


def test_all_that_unicode_calls_ignorable_a_control_or_a_space_is_escaped():
    unseen = regex.compile(r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{C}\p{Z}]--[ \n]]")
    characters = "".join(unseen.findall("".join(map(chr, range(sys.maxunicode + 1)))))
    assert printable(characters) == ascii(characters)[1:-1]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_shown_and_taken_as_it_is(text):
    assert printable(text) == visible_identifier("a run id", text) == text


def test_the_arguments_that_are_shown_read_back_as_those_that_wait(onceward):
    @tool(approval=True)
    def post(text: str) -> None: ...

    text = "".join(f"{it}0{ascii(it)[1:-1]}\\{it}" for it in HIDDEN.values())
    call = ToolCall("c", "post", {"text": text})
    Agent(lambda request: Reply(tool_calls=[call], tokens=1), [post]).run(text, run_id="r")
    outputs = [onceward("status"), onceward("log", "r"), onceward("status", "r\u3164", exits=2)]
    outputs += [onceward("status", "--json", as_text=True), onceward("deny", "r", "--reason", text)]
    assert all(output.isascii() for output in outputs)
    (shown,) = regex.findall(r"post (\{.*\})", outputs[0])
    assert ast.literal_eval(shown) == {"text": text}


@pytest.mark.parametrize("hidden", HIDDEN.values(), ids=HIDDEN)
def test_a_new_id_with_an_invisible_character_is_refused_by_its_name(hidden):
    for text in (f"{hidden}ticket", f"tic{hidden}ket", f"ticket{hidden}"):
        with pytest.raises(InvalidInput, match=rf"a run id must be .*U\+{ord(hidden):04X}"):
            visible_identifier("a run id", text)


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("\ufeffticket", "ZERO WIDTH NO-BREAK SPACE"),
        (" ticket", "spaces at either end"),
        ("ticket ", "spaces at either end"),
        (" ", "spaces at either end"),
        ("\ud800", r"U\+D800"),
        ("", "a non-empty string"),
        (7, "a non-empty string"),
        pytest.param("x" * 513, "the limit is 512", id="long"),
    ],
)
def test_a_new_id_that_would_not_paste_is_refused(value, named):
    with pytest.raises(InvalidInput, match=named):
        visible_identifier("a run id", value)


def test_an_id_that_a_store_may_hold_is_still_taken():
    assert identifier("a run id", "\ufeffticket ") == "\ufeffticket "
