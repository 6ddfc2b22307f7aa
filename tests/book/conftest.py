import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from book.small import HEADLINES, SmallOnceward

PHONE = {"width": 360, "height": 700}
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A real book of the headline rules and one more: its folder, and the command's report."""
    onceward = SmallOnceward(tmp_path_factory.mktemp("book"))
    ran = onceward("book", "site", "--json", *(f"--rule={rule}" for rule in (*HEADLINES, "JOURNAL-4")))
    assert ran.status == 0, ran.out + ran.errors
    return onceward.cwd / "site", ran.json


@pytest.fixture
def site(built):
    return built[0]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET, timeout=0)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def phone(browser):
    with watched_page(browser, viewport=PHONE, is_mobile=True, has_touch=True) as opened:
        yield opened


def reload(page):
    """From inside: the browser's own reload may not yet have heard of an address that the page just set."""
    with page.expect_event("load"):
        page.evaluate("location.reload()")


@contextmanager
def watched_page(browser, **device):
    """Fails the test if a page asks for anything but the next page, or logs an error."""
    context = browser.new_context(offline=True, **device)
    context.set_default_timeout(120_000)
    opened, troubles = context.new_page(), []

    def note_request(request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            troubles.append(request.url)

    opened.on("request", note_request)
    opened.on("pageerror", troubles.append)
    opened.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    yield opened
    context.close()
    assert troubles == []
