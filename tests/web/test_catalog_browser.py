"""The home page, the tabs and the catalog in real Chromium, on a demo that was opened again."""

import pytest
from playwright.sync_api import expect
from web.servers import command
from web.test_browser import DESKTOP, assert_accessible, chromium, open_page

__all__ = ["chromium", "open_page"]
pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]

PHONE = {"width": 390, "height": 720}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def demo(cache):
    def started():
        return command(cache, cache / "log", "demo", XDG_CACHE_HOME=str(cache))

    with started() as first, first.browser() as pages:
        note = {"name": "crm.letters", "reads": "fct_repayments_daily", "description": "Dunning."}
        assert pages.press("add_note", "lender", **note).status_code == 303
    with started() as again:
        yield again


def test_home_answers_on_a_phones_first_screen_and_every_page_is_two_taps_away(open_page):
    page = open_page(PHONE, has_touch=True)
    for project in ("lender", "marketplace"):
        card = page.get_by_role("region", name=f"The warehouse of {project}")
        expect(card).to_contain_text("1 open incident")
        expect(card.get_by_role("link", name="final columns watched")).to_be_in_viewport(ratio=1)
    expect(page.locator("article").first).to_be_in_viewport()
    assert_accessible(page)
    tabs = page.get_by_role("navigation", name="Main")
    expect(tabs.get_by_role("link")).to_have_text(["Inbox", "Incidents", "Catalog", "Coverage"])
    tabs.get_by_text("More").tap()
    for name in ("Receipts", "Chat", "Steward", "Connections"):
        expect(tabs.get_by_role("link", name=name)).to_be_in_viewport(ratio=1)
    tabs.get_by_role("link", name="Pull requests").tap()
    expect(page.get_by_role("group", name="For trueup.yml")).to_contain_text("repository:")
    assert_accessible(page)


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP])
def test_a_misspelt_search_leads_to_a_column_and_on_to_what_reads_it(open_page, viewport):
    page = open_page(viewport)
    page.goto("/p/lender/catalog?q=dunnign")
    expect(page.get_by_text("These match dunning")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="fct_repayments_daily").click()
    expect(page.locator("#blast-radius")).to_contain_text("credit-risk@example.com")
    page.goto("/p/lender/catalog/stg_payments?column=amount")
    for reader in ("collections_sync", "portfolio_dashboard", "letters"):
        expect(page.locator("#columns .well").get_by_role("link", name=reader)).to_be_visible()
    expect(page.locator("#blast-radius li").first).to_contain_text("due 07:00")
    assert_accessible(page)


def test_the_demos_review_has_a_tab_and_another_projects_halt_shows_at_home(open_page, demo):
    page = open_page()
    page.goto("/p/marketplace/catalog")
    page.get_by_role("link", name="Pull requests").click()
    page.get_by_role("link", name="Count tips").click()
    expect(page.get_by_text("fee_amount by zone_name")).to_be_visible()
    assert_accessible(page)
    with demo.browser() as pages:
        pages.press("stop", "marketplace", reason="a bad load")
        page.goto("/")
        expect(page.locator(".banner.bad", has_text="marketplace")).to_contain_text("a bad load")
        pages.press("resume", "marketplace")
    expect(page.locator(".banner.bad")).to_have_count(0)
    assert_accessible(page)


def test_the_yaml_of_an_empty_page_fills_it(open_page, cache):
    page = open_page(PHONE)
    page.goto("/p/marketplace/steward/spend")
    expect(page.get_by_text("This project is on duckdb")).to_be_visible()
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    page.goto("/p/marketplace/steward/models")
    assert_accessible(page)
    [project] = cache.glob("trueup/demo-*/marketplace")
    yaml = page.get_by_role("group", name="For models/ml_models.yml").text_content()
    (project / "models/ml_models.yml").write_text(yaml)
    page.get_by_role("button", name="Scan now").click()
    expect(page.get_by_role("link", name="See the incidents")).to_be_visible()
    page.goto("/p/marketplace/steward/models")
    expect(page.get_by_role("heading", name="churn_model")).to_be_visible()
