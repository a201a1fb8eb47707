"""Messages and refused forms in real Chromium, with and without JavaScript."""

import pytest
from control.shop import ASSET
from playwright.sync_api import expect
from web.test_browser import PHONE, assert_accessible, chromium

from trueup.core.base import utc_now
from trueup.features.privacy.types import Classification, Classified

__all__ = ["chromium"]
pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("browser")]


@pytest.fixture
def page(served, chromium, scripts):
    options = {"base_url": served.url, "viewport": PHONE, "java_script_enabled": scripts}
    with chromium.new_context(**options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(20_000)
        page.on("pageerror", errors.append)
        page.goto(served.sign_in)
        yield page
    assert errors == []


def unfold(page, label):
    page.locator("summary").get_by_text(label, exact=True).click()


def press(page, name):
    """By key, which need not wait for the moment in which a confirmation ignores taps."""
    with page.expect_navigation():
        page.get_by_role("button", name=name).press("Enter")


@pytest.mark.parametrize("scripts", [True])
def test_a_message_ends_with_a_reload_or_with_what_it_told_of(shop, page, trueup):
    shop.offer()
    shop.propose(kind="hold_sync", title="Hold the sync", plan=None, rehearsal=None)
    message = page.locator("#message")
    page.goto("/p/shop/incidents/INC-1")
    press(page, "Mark done")
    expect(message).to_contain_text("the fix still waits")
    page.reload()
    expect(message).to_have_count(0)

    trueup("stop")
    page.goto("/p/shop/stop")
    press(page, "Resume")
    expect(message).to_contain_text("Resumed")
    trueup("stop")
    expect(page.get_by_text("Stopped.", exact=True)).to_be_visible()
    expect(message).to_have_count(0)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_refused_form_is_corrected_and_its_note_edited_and_removed(page, scripts):
    page.goto("/p/shop/catalog/sales")
    unfold(page, "Note a reader")
    page.get_by_label("Name", exact=True).fill("no platform")
    page.get_by_label("Kind").select_option("report")
    page.get_by_label("Owners").fill("Finance Team")
    press(page, "Add the note")
    expect(page.get_by_role("alert")).to_contain_text("is not a hop's name")
    expect(page.get_by_label("Owners")).to_have_value("Finance Team")
    expect(page.get_by_label("Kind")).to_have_value("report")
    if scripts:
        assert page.url.endswith("/catalog/sales")
        assert_accessible(page)
    page.get_by_label("Name", exact=True).fill("census.crm")
    press(page, "Add the note")
    expect(page.locator("#notes")).to_contain_text("Owners: Finance Team.")
    unfold(page, "Edit")
    page.locator(".confirm[open]").get_by_label("Owners").fill("")
    press(page, "Save census.crm")
    expect(page.locator("#notes")).not_to_contain_text("Finance Team")
    unfold(page, "Remove")
    press(page, "Yes, remove census.crm")
    expect(page.locator("#message")).to_contain_text("is removed")


@pytest.mark.parametrize("scripts", [True])
def test_a_refusal_keeps_a_skills_text_and_the_columns_left_out(home, page):
    page.goto("/p/shop/chat/skills")
    press(page, "Save")
    box = page.get_by_label("Write or paste")
    box.fill(other := box.input_value().replace("What to do.", "Something <else>."))
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("has saved a skill named month-end")
    expect(box).to_have_value(other)

    known = {"asset": ASSET, "category": "name", "basis": "name", "evidence": "its name says so"}
    columns = (Classification(column=c, state="rejected", **known) for c in ("Last Name", "id"))
    found = Classified(at=utc_now(), columns=tuple(columns))
    with home.store.transaction() as tx:
        tx.remember("privacy", "last", found.model_dump(mode="json"))
    page.goto("/p/shop/steward/privacy")
    unfold(page, "Offer the rejected again")
    page.get_by_label("Last Name").check()
    press(page, "Ask the owners")
    expect(page.get_by_role("alert")).to_contain_text("no worker is up")
    expect(page.get_by_role("checkbox", checked=True)).to_have_value("Last Name")
    assert_accessible(page)
