"""The home page, the tabs, the catalog and the pages that have nothing to show yet."""

import html
import json
import re
from datetime import timedelta

import duckdb
import pytest
from control.shop import ASSET, OWNER, Shop
from web.servers import in_thread

from trueup.catalog.coverage.types import Summary
from trueup.catalog.health import record_scan
from trueup.catalog.spelling import Speller
from trueup.core.base import utc_now
from trueup.core.tasks import Trigger
from trueup.operations import all_operations
from trueup.store.task_queue import move, queue
from trueup.workspace.published_catalog import stamp_of

EMPTY = (
    *("catalog", "coverage", "pulls", "chat", "connections", "domains", "steward"),
    *(f"steward/{name}" for name in ("spend", "migrations", "models", "access", "privacy")),
)
WATCHED = Summary(columns=4, watched=4)


def text_of(answer):
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", answer.text)).split())


def tabs_of(answer):
    shown = answer.text.partition('aria-label="Main"')[2].partition("<details")[0]
    return re.findall(r">([^<>]+)</a>", shown)


def configure(shop, more):
    domains = json.dumps({"default": {"owners": [OWNER]}})
    (shop.folder / "trueup.yml").write_text(f"domains: {domains}\n{more}\n")


def scanned(home, coverage=WATCHED, unreadable=0, days_back=0, target=None):
    target, as_of = target or stamp_of(home).target, utc_now() - timedelta(days_back)
    with home.store.transaction() as tx:
        record_scan(tx, target, as_of, coverage, unreadable)
    ended(home, "succeeded")


def ended(home, status, **changes):
    with home.store.transaction() as tx:
        task = queue(tx, "scan", Trigger(source="schedule", by="trueup"))
        move(tx, task, status, "The warehouse is down." * (status != "succeeded"), **changes)


def test_home_says_all_right_only_after_a_recent_whole_scan(shop, home, served, clock):
    with served.browser() as pages:

        def says(words):
            text = text_of(pages.get("/"))
            assert words in text
            assert ("all right" in text.lower()) == words.startswith("All right")

        says("Nothing has been scanned yet")
        scanned(home, target="a laptop's own")
        says("Not known until the next scan")
        scanned(home)
        says("All right Scan shop now 4 of 4 final columns watched.")
        ended(home, "failed")
        scanned(home, target="a laptop's own")
        says("the last scan failed")
        scanned(home, Summary(columns=4, watched=1, blind=3))
        says("All right, as far as it is watched")
        clock(hours=2, minutes=1)
        says("the last scan is old")
        configure(shop, "scan: {schedule: '0 0 1 1 *'}")
        scanned(home)
        clock(hours=3)
        says("All right")
        clock(hours=23)
        says("the last scan is old")
        scanned(home, days_back=30)
        says("the last scan is old")
        scanned(home, unreadable=2)
        says("could not read 2")
        scanned(home, Summary(columns=4, blind=4))
        says("nothing is watched")
        scanned(home)
        ended(home, "queued", error="UnavailableError")
        says("is being tried again. The warehouse is down.")
        shop.offer()
        says("1 open incident")
        says("The warehouse is down.")


def test_the_inbox_shows_the_halt_of_any_project(shop, tmp_path):
    (other := Shop(tmp_path / "other")).folder.mkdir()
    duckdb.connect(tmp_path / "other.duckdb").close()
    other.create({"type": "duckdb", "path": str(tmp_path / "other.duckdb")})
    (other.folder / "dbt_project.yml").write_text("{name: other, profile: shop}")
    with shop.open() as first, other.open() as second, in_thread(first, second) as server:
        all_operations()["stop"].invoke(second, {"reason": "a bad load"})
        with server.browser() as pages:
            answer = pages.get("/")
    assert re.search(r"halted every plan of other at .*: a bad load", text_of(answer))
    assert answer.text.count("Stopped.") == 1 and 'href="/p/other/stop">Resume' in answer.text


@pytest.mark.parametrize("fixture", ["shop", "home"], ids=["never scanned", "scanned"])
def test_an_empty_pages_yaml_and_buttons_lead_to_no_error(shop, request, fixture):
    request.getfixturevalue(fixture)
    with shop.open() as home, in_thread(home) as server, server.browser() as pages:
        assert tabs_of(pages.get("/")) == ["Inbox", "Incidents", "Catalog", "Coverage", "Receipts"]
        offered = {}
        for name in EMPTY:
            answer = pages.get(f"/p/shop/{name}")
            assert answer.status_code == 200, name
            assert f'href="/p/shop/{name.partition("/")[0]}"' in answer.text
            for yaml in re.findall(r'"(?:For trueup.yml|Settings)">(.*?)</pre>', answer.text, re.S):
                offered[name] = html.unescape(yaml)
        spend = {"steward/spend"} if fixture == "shop" else set()  # DuckDB has no query history
        expected = {"pulls", "chat", "connections", "steward/migrations", "steward/access"}
        assert offered.keys() == expected | spend
        for settings in ("", "\n".join(offered.values())):
            configure(shop, settings)
            for name in EMPTY:
                answer = pages.get(f"/p/shop/{name}")
                assert answer.status_code == 200, name
                if name != "chat":  # its form needs a question
                    for action in re.findall(r'action="/p/shop/do/(\w+)"', answer.text):
                        assert pages.press(action).status_code == 303, action
        assert tabs_of(pages.get("/"))[5:] == ["Chat", "Pull requests", "Steward"]
        configure(shop, "spned:")
        assert pages.get("/p/shop/stop").status_code == 200


def test_search_forgives_a_typo_and_finds_notes_and_facts_as_they_change(api):
    def found(query):
        answer = api.get("/assets", params={"query": query}).json()
        return [hit["asset"] for hit in answer["assets"]], answer["corrected"]

    assert found("sales") == ([ASSET], None)
    assert found("SLAES") == ([ASSET], "sales")
    assert found("slaes zebra") == found("refunds") == found("dunning") == ([], None)
    fact = api.post("/facts", json={"asset": "sales", "text": "Refunds are negative."}).json()
    assert found("refnuds") == ([ASSET], "refunds")
    [hit] = api.get("/assets?query=refunds").json()["assets"]
    assert hit["notes"] == ["Refunds are negative."]
    api.post(f"/facts/{fact['id']}/decide", json={"status": "rejected"}).raise_for_status()
    assert found("refunds") == ([], None)
    note = {"name": "crm.letters", "reads": ["sales"], "description": "Starts the dunning run."}
    api.post("/notes", json=note).raise_for_status()
    assert found("dunning") == (["external.crm.letters", ASSET], None)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("paym", "paym"),
        ("paymnets", "payments"),
        ("fct_delinqency", "fct_delinquency"),
        ("stgpayments", "stg_payments"),
        ("sgt_payments", "stg_payments"),
        ("zurich", "zürich"),
        ("invoices", None),
        ("12345", None),
        ("(*", None),
    ],
)
def test_spelling(typed, meant):
    names = ["stg_payments", "fct_delinquency_daily"]
    assert Speller([*names, "paid in zürich"], names).corrected(typed) == meant


def test_an_asset_and_its_column_reach_syncs_and_what_reads_those(served, api):
    sync = {"name": "crm.letters", "reads": ["sales"], "deadline": "07:00", "owners": ["ops"]}
    board = {"name": "bi.board", "reads": ["external.crm.letters"], "kind": "dashboard"}
    for note in (sync, board):
        api.post("/notes", json=note).raise_for_status()
    with served.browser() as pages:
        text = text_of(pages.get("/p/shop/catalog/sales?column=id"))
    radius, _, lineage = text.partition("Blast radius")[2].partition("Lineage of id")
    assert re.search(r"letters sync, due 07:00, ops ?\S*board dashboard", radius)
    assert re.search(r"sales → \S*letters sync.*letters → \S*board dashboard", lineage)
