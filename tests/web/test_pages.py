import json
from itertools import pairwise

import httpx
import pytest
from control.shop import BROKEN, OWNER, on_both
from web.conftest import HOSTILE
from web.idp import identity_provider
from web.servers import Pages, in_thread, token_for

from trueup.core.incidents import Chart
from trueup.core.series import Point
from trueup.web import drawing, wording

PAGES = (
    *("incidents", "incidents/INC-1", "catalog", "catalog/sales", "catalog/sales?column=id"),
    *("tasks", "tasks/TSK-1", "receipts", "receipts/RCP-1", "audit", "domains", "connections"),
    *("access", "stop", "coverage"),
)


def test_every_page_shows_hostile_text_as_text_and_changes_nothing(shop, served, trueup):
    shop.offer(title=HOSTILE)
    trueup("approve PRP-1 --wait")
    shop.offer(title=HOSTILE, kind="code_change", diff=HOSTILE)
    with served.browser() as pages:
        assert pages.press("propose_fact", asset="sales", text=HOSTILE).status_code == 303
        assert pages.press("stop", reason=HOSTILE).status_code == 303
        before = shop.actions()
        for path in ("/", "/p/shop/incidents/INC-2", *(f"/p/shop/{page}" for page in PAGES)):
            answer = pages.get(path)
            assert answer.status_code == 200, path
            assert "&lt;script&gt;alert(1)" in answer.text and "{{ 7 * 7 }}" in answer.text
            assert "<script>alert" not in answer.text and "\u202e" not in answer.text
            assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert pages.get("/p/shop/do/approve?id=PRP-2").status_code == 405
        assert shop.actions() == before


def test_an_empty_workspace_says_what_to_do(shop):
    with shop.open() as home, in_thread(home) as server, server.browser() as pages:
        assert "Nothing has been scanned yet" in pages.get("/").text
        assert "No worker is up" in pages.get("/p/shop/tasks").text
        assert "Run <code>trueup scan</code>" in pages.get("/p/shop/catalog").text
        assert "There is no incident INC-1" in pages.get("/p/shop/incidents/INC-1").text


def test_a_form_needs_its_sessions_token_and_this_sites_origin(shop, served):
    shop.offer()
    with served.browser() as pages:
        assert pages.post("/p/shop/do/approve", data={"id": "PRP-1"}).status_code == 403
        for header in ({"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
            with served.browser() as foreign:
                foreign.headers.update(header)
                assert foreign.press("approve", id="PRP-1").status_code == 403
        assert (shop.status("PRP-1"), shop.ids()) == ("pending", BROKEN)
        answer = pages.press("approve", id="PRP-1", back="//elsewhere.example")
    assert (answer.headers["location"], shop.status("PRP-1")) == ("/", "approved")


@on_both
@pytest.mark.parametrize("end", ["revoke", "logout", "age"])
def test_a_session_ends(served, home, clock, end):
    with served.browser(token_for(home, name="phone")) as pages:
        cookies = dict(pages.cookies)
        if end == "revoke":
            pages.press("revoke_token", id="phone")
        elif end == "logout":
            csrf = pages.get("/").text.partition('name="csrf" value="')[2][:64]
            pages.post("/logout", data={"csrf": csrf})
        else:
            clock(days=8)
    answer = httpx.get(f"{served.url}/p/shop/tasks", cookies=cookies)
    assert answer.headers["location"] == "/login?next=%2Fp%2Fshop%2Ftasks"


@pytest.mark.parametrize(
    "shop", [pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)
def test_the_printed_link_is_for_the_embedded_store_only(served):
    assert httpx.get(served.sign_in).status_code == 401


def test_oidc_signs_in_whoever_has_a_role_and_follows_a_change_of_it(shop, served, monkeypatch):
    shop.offer()
    with identity_provider(email=OWNER) as idp:
        monkeypatch.setenv("TRUEUP_OIDC_CLIENT_SECRET", idp.client_secret)

        def configure(owner):
            oidc = {"issuer": idp.issuer, "client_id": idp.client_id}
            access = {"viewers": ["*@example.com"], "oidc": oidc}
            settings = {"domains": {"default": {"owners": [owner]}}, "access": access}
            (shop.folder / "trueup.yml").write_text(json.dumps(settings))

        configure(OWNER)
        with Pages(base_url=served.url, follow_redirects=True) as pages:
            page = pages.get("/login/oidc?next=/p/shop/incidents/INC-1")
            assert "Yes, run it" in page.text
            configure("new@example.com")
            assert "Waits for new@example.com" in pages.get(page.url).text
            assert pages.press("approve", id="PRP-1").status_code == 403
            assert pages.get(page.history[-1].url).status_code == 401  # the callback, replayed
        idp.email = "stranger@example.org"
        with Pages(base_url=served.url, follow_redirects=True) as pages:
            assert "has no role" in pages.get("/login/oidc").text
            assert pages.get("/").url.path == "/login"


@pytest.mark.parametrize(
    "values", [[0, 0], [1, 1, 1], [-5e9, 3e12], [1e-9, 2e-9], [5, float("nan"), 7]]
)
@pytest.mark.parametrize("unit", ["count", "share"])
def test_a_chart_keeps_any_series_inside_its_frame(values, unit):
    points = [Point(time=f"2026-03-0{n + 1}", value=v, low=values[0]) for n, v in enumerate(values)]
    plot = drawing.plot(Chart(asset="a", title="t", unit=unit, points=points))
    assert len({level.label for level in plot.levels}) == len(plot.levels) >= 2
    assert (plot.dots[-1].y < plot.dots[0].y) == (values[-1] > values[0])


def test_a_graph_has_no_two_boxes_in_one_place_and_reads_downwards():
    parents = {
        "a": [],
        "b": ["a"],
        "c": ["a", "b"],
        "d": ["c", "gone"],
        "e": [],
        "f": ["g"],
        "g": [],
    }
    boxes = drawing.layered(parents).boxes
    assert all(boxes[p][1] < boxes[id][1] for id in parents for p in parents[id] if p in boxes)
    for row in {y for _, y in boxes.values()}:
        lefts = sorted(x for x, y in boxes.values() if y == row)
        assert all(b - a >= drawing.BOX_WIDTH for a, b in pairwise(lefts))


def test_a_changed_line_cannot_pass_for_a_files_header():
    patch = "diff --git a/m.sql b/m.sql\n--- a/m.sql\n+++ b/m.sql\n@@ -1 +1 @@\n--- a/x\n+++ b/y\n"
    shown = [("file", "m.sql"), ("removed", "--- a/x"), ("added", "+++ b/y")]
    assert list(wording.diff_lines(patch)) == shown
