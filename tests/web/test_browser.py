"""The demo in real Chromium: from scan to approval to receipt, on a phone and by keyboard."""

import os
import re
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from pulls.records import TITLE, keep_some
from web.servers import command
from web.states import every_state

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

PHONE, DESKTOP = {"width": 390, "height": 720}, {"width": 1320, "height": 900}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PAGES = (
    *("incidents?status=all", "incidents/INC-1", "catalog", "catalog?q=nothing+like+it"),
    *("catalog/int_deliveries?column=courier_id", "tasks", "tasks/TSK-3", "receipts"),
    *("receipts/RCP-1", "audit", "domains", "connections", "access", "stop", "incidents/INC-9"),
    *("why?asset=int_deliveries", "why?asset=int_deliveries&on=never"),
    "coverage",
    "steward/access",
    "pulls",
    "steward/privacy",
    *("pulls", "chat", "steward", "steward/migrations"),
    "steward/spend",
    "steward/models",
)
# Each run of letters and digits that starts on one line and ends on another.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const broken = [], range = document.createRange();
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentElement;
    if (parent.closest("pre, svg, .unseen") || !parent.checkVisibility()) continue;
    for (const word of texts.currentNode.data.matchAll(/[A-Za-z0-9]+/g)) {
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def estates(tmp_path_factory):
    return tmp_path_factory.mktemp("demo") / "estates"


@pytest.fixture(scope="module")
def demo(estates):
    with command(estates.parent, estates.with_name("log"), "demo", "--dir", estates) as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(found), args=QUIET)


@pytest.fixture
def open_page(demo, chromium):
    """Fails the test on any script error or violation of the content security policy."""
    contexts, complaints = [], []

    def opened(viewport=DESKTOP, **options):
        contexts.append(chromium.new_context(base_url=demo.url, viewport=viewport, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("console", lambda line: complaints.append(line.text))
        page.goto(demo.sign_in)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert [text for text in complaints if not re.search(r"status of 40[04]|^\[DOM\]", text)] == []


def assert_accessible(page):
    """With SCREENSHOTS set to a folder, also leaves a picture of the page there."""
    if folder := os.environ.get("SCREENSHOTS"):
        name = re.sub(r"\W+", "-", f"{page.title()} {page.viewport_size['width']}")
        dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
        page.screenshot(path=Path(folder) / f"{name}{'-dark' * dark}.png", full_page=True)
    found = Axe().run(page).response["violations"]
    assert [(v["id"], v["nodes"][0]["html"]) for v in found] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def assert_first_screen_tells_all(page):
    for part in ("h1", "#damage", "#deadline", "#fix", "#next"):
        box = page.locator(part).bounding_box()
        assert 0 < box["y"] < box["y"] + box["height"] <= page.viewport_size["height"], part
    lines = "e => e.offsetHeight / parseFloat(getComputedStyle(e).lineHeight)"
    assert round(page.locator("h1").evaluate(lines)) <= 3
    assert page.locator("#next > p").first.evaluate("e => e.scrollHeight <= e.clientHeight + 1")
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_first_screen_of_a_phone_tells_all_in_every_state(shop, trueup, served, chromium):
    with chromium.new_context(base_url=served.url, viewport=PHONE) as context:
        page = context.new_page()
        page.goto(served.sign_in)
        page.goto("about:blank")
        for number, (state, step, button) in enumerate(every_state(shop, trueup)):
            page.goto("/p/shop/incidents/INC-1")
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"state-{number:02}.png")
            assert page.locator(".brief .pill").first.inner_text() == state
            assert step in page.locator("#next").inner_text()
            buttons = page.locator("#next :is(button, .button)").all_inner_texts()
            assert buttons[:1] == [button] * bool(button)
            assert page.locator("code", has_text="trueup ").count() == 0
            assert_first_screen_tells_all(page)
        page.goto("/p/shop/receipts/RCP-3")  # an undo's, whose text quotes `trueup scan`
        page.get_by_role("button", name="Scan", exact=True).click()
        expect(page).to_have_url(re.compile(r"/tasks/TSK-\d+$"))


def test_an_owner_on_a_phone_scans_approves_and_reads_the_receipt(open_page):
    page, watcher = open_page(PHONE, color_scheme="dark", has_touch=True), open_page()
    expect(page.locator("article")).to_have_count(2)
    expect(page.locator("article").first).to_contain_text("payout_export")  # the earlier deadline
    assert_accessible(page)
    page.get_by_role("button", name="Scan marketplace now").tap()
    expect(page.get_by_role("log")).to_contain_text("Looking for causes")
    page.get_by_role("link", name="See the incidents").tap()
    page.get_by_role("link", name="Run of int_deliveries").tap()
    assert_first_screen_tells_all(page)
    page.get_by_role("button", name="Mark done").tap()
    page.get_by_role("link", name="Review the fix").tap()
    expect(page.locator(".chart .odd").first).to_be_visible()
    page.get_by_text("Approve", exact=True).tap()
    assert_accessible(page)
    page.get_by_role("button", name="Yes, run it").tap()

    expect(page.locator("#next")).to_contain_text("Release payout_export")  # without a reload
    page.get_by_role("button", name="I have released it").tap()
    expect(page.locator("#next")).to_contain_text("Nothing is left to do")
    page.get_by_role("link", name="Receipt RCP-1").tap()
    expect(page.get_by_text("Passed.")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").tap()
    assert "Ed25519" in Path(download.value.path()).read_text()
    expect(watcher.locator("article")).to_have_count(1)


def test_a_fix_goes_from_diff_to_rerun_by_keyboard_and_is_undone(open_page):
    page = open_page()

    def press(text):
        expect(page.get_by_text(text, exact=True).first).to_be_visible()
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").strip() == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text}")

    page.goto("/p/lender/incidents/INC-1")
    assert_accessible(page)
    page.locator(".graph").get_by_role("link", name="collections_sync").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("collections_sync")
    page.go_back()
    press("Approve")
    press("Yes, write the files")
    expect(page.locator(".decision h2")).to_contain_text("Rebuild")
    press("Approve")
    press("Yes, run it")
    expect(page.get_by_text("ran, and its checks passed")).to_be_visible()

    page.goto("/p/lender/catalog?q=loan_payments")
    page.get_by_role("link", name="raw_payments.loan_payments").click()
    page.get_by_role("button", name="Promote").click()
    expect(page.get_by_text("promoted", exact=True)).to_be_visible()

    page.goto("/p/lender/incidents/INC-1")
    page.locator("summary", has_text="Undo").click()
    expect(page.get_by_text("wrong numbers included")).to_be_visible()
    page.get_by_role("button", name="Yes, undo").click()
    expect(page.locator("#fix").get_by_text("undone", exact=True)).to_be_visible()


def test_a_page_does_not_move_under_somebody_who_is_deciding(open_page):
    page, other = open_page(), open_page()
    page.goto("/p/marketplace/stop")
    page.get_by_label("Reason").fill("half a thought")
    other.goto("/p/marketplace/stop")
    other.get_by_role("button", name="Stop every plan").click()
    expect(page.get_by_text("This page has changed")).to_be_visible()
    expect(page.get_by_label("Reason")).to_have_value("half a thought")
    other.goto("/p/lender/stop")  # one switch covers both projects
    other.get_by_role("button", name="Resume").click()
    other.goto("/p/marketplace/stop")
    expect(other.get_by_role("button", name="Stop every plan")).to_be_visible()


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_every_page_is_accessible_and_fits_its_screen(open_page, viewport, scheme):
    """Looks at what the first test has left, so that there is a run and a receipt to show."""
    page = open_page(viewport, color_scheme=scheme)
    for path in ("/", "/login", *(f"/p/marketplace/{name}" for name in PAGES)):
        page.goto(path)
        assert_accessible(page)


def test_a_column_leads_to_the_waterfall_of_its_number(open_page):
    page = open_page()
    page.goto("/p/marketplace/catalog/int_deliveries")
    page.get_by_role("link", name="Why courier_id is what it is").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("int_deliveries.courier_id")
    expect(page.locator(".waterfall li").last).to_contain_text("Observed")
    assert_accessible(page)


@pytest.mark.parametrize(("viewport", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_pull_requests_reviewed_and_prepared(open_page, estates, viewport, scheme):
    keep_some(estates / "lender")
    page = open_page(viewport, color_scheme=scheme)
    page.goto("/p/lender/pulls")
    assert_accessible(page)
    page.get_by_role("link", name=TITLE).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(TITLE)
    expect(page.get_by_text("models/loans.sql:1")).to_be_visible()
    expect(page.get_by_text("amount by grade (2 of 3 values move)")).to_be_visible()
    expect(page.get_by_role("button", name="Review again")).to_be_visible()
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the diff").click()
    assert "+select amount" in Path(download.value.path()).read_text()
    page.go_back()
    page.get_by_role("link", name="Correct the column names").click()
    expect(page.get_by_text("Failure in test")).to_be_visible()
    assert_accessible(page)
