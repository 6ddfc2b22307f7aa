"""The site and the viewer, in headless Chromium."""

import json

import pytest

from book.conftest import PHONE, reload
from book.small import HEADLINES
from checker.conftest import Onceward
from onceward.tooling.specs import PAIRS
from onceward.tooling.traceability import in_model

KINDS_OF_PAGE = [
    "index.html",
    "guide.html",
    "terms.html",
    "codes.html",
    "search.html",
    "states.html",
    "traces.html",
    "check.html",
    "rules/CARRY-1.html",
    "traces/FOCUS-1.html",
    in_model(PAIRS["authority"].spec.book.rules["CAS-1"]).file + ".html",
]


def tab_to(page, text):
    for _ in range(90):
        page.keyboard.press("Tab")
        if text in page.evaluate("document.activeElement.innerText"):
            return
    pytest.fail(f"Tab never reaches {text!r}")


def follow(page, text):
    tab_to(page, text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def position(page):
    return page.inner_text("#position")


def changed(page):
    rows = page.locator("#changed tr").all()
    return {row.locator("th").inner_text(): row.locator("td").inner_text().strip() for row in rows}


def test_the_front_page_opens_with_the_core_and_answers_a_newcomer(page, site):
    page.goto((site / "index.html").as_uri())
    assert page.locator("h2").first.inner_text() == "The core"
    assert page.locator(".headlines .id").all_inner_texts() == HEADLINES
    assert page.locator(".headlines .mark").all_inner_texts() == ["proved for any size"] * len(HEADLINES)
    assert "return it.winners <= 1" in page.inner_text(".headlines")
    answers = {it.inner_text(): it.locator("+ *").inner_text() for it in page.locator("h3[id]").all()}
    assert "cas-conflict" in answers["What happens to the loser of a race?"]
    assert "in doubt" in answers["When may an effect run twice?"]
    assert "Only the runtime" in answers["Who can issue a permit?"]
    assert "beyond the bounds" in answers["What does a green check not promise?"]


def test_keys_alone_lead_from_the_front_page_through_a_rule_to_the_end_of_its_trace(page, site):
    page.goto((site / "index.html").as_uri())
    follow(page, "Single winner")
    assert page.inner_text(".statement") == PAIRS["authority"].spec.book.rules["CAS-1"].text
    kernel_code = page.locator("#kernel + details pre")
    assert "CAS-1" in kernel_code.inner_text()
    assert kernel_code.bounding_box()["y"] < page.viewport_size["height"]

    follow(page, "Step through it")
    assert (position(page), changed(page)) == ("The start", {})
    page.keyboard.press("ArrowLeft")
    assert position(page) == "The start"
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    assert position(page) == "Step 2 of 6"
    assert changed(page) == {"a.ticket": "A", "effect x": "started"}
    page.keyboard.press("End")
    assert "cas-conflict" in page.inner_text("[aria-current=step]")
    assert changed(page) == {"a.ticket": "A", "effect x": "started completed", "a.carry": "{commands: 1}"}
    assert page.locator("#changed del").all_inner_texts() == ["A", "started"]
    assert "completed" in page.inner_text("#state")
    tab_to(page, "Previous")
    page.keyboard.press("Enter")
    assert position(page) == "Step 5 of 6"
    reload(page)
    assert position(page) == "Step 5 of 6"


def test_the_first_key_offers_to_skip_the_header(page, site):
    page.goto((site / "guide.html").as_uri())
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "main"


def test_every_kind_of_page_fits_a_phone(phone, site):
    widths = {}
    for name in KINDS_OF_PAGE:
        phone.goto((site / name).as_uri())
        phone.evaluate("document.querySelectorAll('details').forEach((it) => { it.open = true; })")
        widths[name] = phone.evaluate("document.documentElement.scrollWidth")
    assert widths == dict.fromkeys(KINDS_OF_PAGE, PHONE["width"])


def longest_trace(site):
    return max(site.glob("traces/*.html"), key=lambda it: it.read_text().count('class="who"'))


def is_in_sight(locator):
    """All of it is in the window, and nothing lies over its top or its bottom."""
    return locator.evaluate("""(it) => {
        const box = it.getBoundingClientRect();
        const at = (y) => document.elementFromPoint(box.left + box.width / 2, y);
        return box.left >= 0 && box.right <= innerWidth
            && it.contains(at(box.top + 1)) && it.contains(at(box.bottom - 2));
    }""")


def test_next_stays_under_the_pointer_to_the_end_of_a_trace(page, site):
    page.set_viewport_size({"width": 1100, "height": 500})
    page.goto(longest_trace(site).as_uri())
    button, length = page.locator("#next").bounding_box(), page.locator(".sequence li").count()
    for number in range(1, length + 1):
        page.mouse.click(button["x"] + 5, button["y"] + 5)
        assert position(page) == f"Step {number} of {length}"
        assert page.locator("#next").bounding_box() == button
        assert is_in_sight(page.locator("[aria-current=step]"))
    assert page.evaluate("scrollY") > 0


@pytest.mark.parametrize("trace", ["the longest", "FOCUS-1"])
def test_one_thumb_follows_a_trace_to_its_end_on_a_phone(phone, site, trace):
    phone.goto((longest_trace(site) if trace == "the longest" else site / f"traces/{trace}.html").as_uri())
    button, length = phone.locator("#next").bounding_box(), phone.locator(".sequence li").count()
    rows_seen = 0
    for number in range(1, length + 1):
        phone.touchscreen.tap(button["x"] + 5, button["y"] + 5)
        assert position(phone) == f"Step {number} of {length}"
        assert phone.locator("#next").bounding_box() == button
        step, rows = phone.locator("[aria-current=step]"), phone.locator("#changed tr").all()
        names = phone.locator(".lanes span, [aria-current=step] .who:not(:empty)").all()
        assert all(map(is_in_sight, [step, *names, *rows]))
        rows_seen += len(rows)
    assert rows_seen > 3 and phone.evaluate("scrollY") > 0


def test_a_term_leads_to_its_definition_and_that_to_its_rule(page, site):
    page.goto((site / "rules/JOURNAL-4.html").as_uri())
    page.click(".statement >> text='ticket'")
    assert "sole right to run effects" in page.inner_text(":target")
    page.click(":target >> text=JOURNAL-4")
    assert page.inner_text("h1") == "One ticket for a node"


def test_the_colours_follow_the_system(page, site):
    page.goto((site / "index.html").as_uri())
    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate(
            "[getComputedStyle(document.body)].map((it) => [it.backgroundColor, it.color])[0]"
        )
        brightness[scheme] = [sum(map(int, it[4:-1].split(","))) / 3 for it in colours]
    assert brightness["light"][0] > 200 > 60 > brightness["light"][1]
    assert brightness["dark"][0] < 60 < 200 < brightness["dark"][1]


def test_text_from_a_trace_stays_text(page, tmp_path):
    markup = "</script></title><img src=x><b>bold</b>&amp;{{ 7*7 }}"
    operation = {"name": "start", "node": "<i>node", "effects": [{"id": "<u>id", "payload": markup}]}
    steps = [
        {"do": "Issue", "writer": "<s>writer", "operation": operation},
        {"do": "Run", "writer": "<s>writer"},
        {"do": "Execute", "writer": "<s>writer", "reports": [{"kind": "done", "value": markup}]},
        {"do": "Record", "writer": "<s>writer"},
    ]
    setup = {"writers": ["<s>writer"], "nodes": {"<i>node": {}}}
    (tmp_path / "odd.yaml").write_text(json.dumps({"title": markup, "setup": setup, "steps": steps}))
    ran = Onceward(tmp_path)("replay", "odd.yaml", "--html", "odd.html")
    assert ran.status == 0, ran.out + ran.errors

    page.goto((tmp_path / "odd.html").as_uri())
    page.keyboard.press("End")
    assert page.inner_text("h1") == markup and page.title().startswith(markup)
    assert page.inner_text(".sequence").count(markup) == 3  # Asked for, tried and reported.
    assert page.locator(".lanes span").all_inner_texts() == ["<s>writer", "authority"]
    assert changed(page)["effect <u>id"] == "started completed"
    assert page.locator("img, b, i, u, s").count() == 0
