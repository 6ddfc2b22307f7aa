"""Search, in headless Chromium, from files and with no network."""

import pytest

from book.conftest import reload


def first_result(page, query):
    page.fill("#query", query)
    return page.locator("#results a").first.get_attribute("href")


def test_keys_alone_lead_from_ticket_lost_to_its_rule(page, site):
    page.goto((site / "traces/CAS-1.html").as_uri())
    page.keyboard.press("/")
    page.keyboard.type("ticket-lost")
    page.keyboard.press("Home")  # In the box, that is no key of the viewer's.
    assert "#step" not in page.url
    for _ in ("to the results", "to the first of them"):
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert page.url.endswith("rules/JOURNAL-4.html") and "ticket-lost" in page.inner_text("main")

    page.go_back()
    page.fill("#query", "stale-revision")
    for key in ("ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.getAttribute('href')") == "rules/CAS-1.html"
    reload(page)
    assert page.input_value("#query") == "stale-revision"


def test_so_do_taps_on_a_phone(phone, site):
    phone.goto((site / "index.html").as_uri())
    phone.tap("#query")
    with phone.expect_navigation():
        phone.keyboard.type("Ticket lost\n")
    with phone.expect_navigation():
        phone.locator("#results a").first.tap()
    assert phone.inner_text("h1") == "One ticket for a node"


def test_ids_codes_terms_and_words_are_found(page, site):
    expected = {
        "cas1": "rules/CAS-1.html",
        "JOURNAL-4": "rules/JOURNAL-4.html",
        "absorb": "rules/JOURNAL-1.html",
        "swap_refusal": "rules/CAS-1.html",
        "reply was lost": "rules/PERMIT-1.html",
        "store-full": "codes.html#code-store-full",
        "in doubt": "terms.html#term-in.doubt",
        "ruling": "terms.html#term-decide",
        "Refused: cas-conflict: order 7 has moved on": "rules/CAS-1.html",
    }
    page.goto((site / "search.html").as_uri())
    assert {query: first_result(page, query) for query in expected} == expected


@pytest.mark.parametrize("query", ["<img src=x>zyzzyva", "(*["])
def test_a_query_that_finds_nothing_is_said_back_as_text(page, site, query):
    page.goto((site / "search.html").as_uri())
    page.fill("#query", query)
    assert page.inner_text("#summary").startswith("Nothing has") and query in page.inner_text("#summary")
    assert page.locator("img, #results li").count() == 0
