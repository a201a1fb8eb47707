import re
from typing import get_args

import pytest
from markupsafe import Markup
from web.servers import token_for
from web.states import LONG, SUMMARY, open_incident, rewrite

from trueup.approve.headlines import headline
from trueup.catalog.health import health
from trueup.cli import run
from trueup.core.incidents import Cause, CauseKind
from trueup.features.notifications.wording import about_incident
from trueup.web.prose import breakable


@pytest.fixture
def printed(shop, capsys):
    def call(line):
        capsys.readouterr()
        assert run([*line.split(), "--project-dir", str(shop.folder)]) == 0
        return " ".join(capsys.readouterr().out.split())

    return call


def message(home):
    with home.store.reading() as tx:
        return about_incident(home, tx, tx.incident("INC-1"), [], []).model_dump_json()


def test_every_kind_of_cause_has_a_short_headline():
    for kind in get_args(CauseKind):
        cause = Cause(kind=kind, asset=f"source.shop.raw.{LONG}", column=LONG)
        assert len(headline(cause)) < 75 and "_daily" in headline(cause)
    cause = Cause(kind="format_change", asset="source.shop.raw.payments", column="ref")
    assert headline(cause) == "New format in payments.ref"


def test_an_accepted_incident_reads_so_everywhere(shop, home, served, trueup, printed):
    open_incident(shop)
    assert trueup("accept INC-1")["incidents"][0]["status"] == "dismissed"
    with served.browser() as pages:
        lists = [pages.get("/p/shop/incidents?status=all").text]
        page = pages.get("/p/shop/incidents/INC-1").text
    lists += [printed("incidents --all"), message(home)]
    for text in (*lists, page, printed("incidents INC-1"), trueup("dismiss INC-1", 1)["error"]):
        assert "accepted" in text and not re.search(r"(?<!be )(?<!incident\.)dismissed", text)
    assert not any("18.7% short" in text for text in lists)


def test_a_repair_ends_the_summary_and_asks_to_release_the_sync(shop, home, api, printed):
    open_incident(shop)
    assert api.post("/proposals/PRP-1/release").status_code == 409
    printed("approve PRP-1")
    release = f"Release {LONG}_sync, which is still held."
    assert release in printed(f"approve {shop.propose()} --wait")
    assert release in message(home) and SUMMARY not in message(home)
    assert printed("incidents INC-1").startswith("INC-1 is resolved: Unexplained change in sales")
    assert api.get("/incidents/INC-1").json()["next_step"]["action"] == "release"
    assert health(home).state == "held" and f"Release {LONG}_sync." in printed("inbox")
    with_no_say = {"Authorization": f"Bearer {token_for(home, person='other@example.com')}"}
    assert api.post("/proposals/PRP-1/release", headers=with_no_say).status_code == 403
    api.post("/proposals/PRP-1/release").raise_for_status()
    assert "Release" not in message(home) + printed("incidents INC-1")
    assert (shop.status("INC-1"), shop.actions()[-1]) == ("resolved", "proposal.released")
    assert not health(home).held and printed("inbox").startswith("Nothing waits")
    printed("reopen INC-1")
    assert "Scan, to judge it afresh" in api.get("/incidents/INC-1").json()["next_step"]["text"]
    rewrite(shop)  # as a scan does
    assert "reopened" not in api.get("/incidents/INC-1").json()["next_step"]["text"]


def test_a_quoted_command_is_a_button_that_decides_nothing(shop, served, trueup):
    shop.offer()
    trueup("approve PRP-1 --wait")
    trueup("undo PRP-1")
    with served.browser() as pages:
        pages.press("dismiss", id="INC-1", reason="`trueup undo PRP-1`, `trueup undo <b>`")
        page = pages.get("/p/shop/incidents/INC-1").text
        receipt = pages.get("/p/shop/receipts/RCP-2").text
    assert '<a class="button inline" href="/p/shop/proposals/PRP-1#PRP-1">Undo PRP-1</a>' in page
    assert "<code>trueup undo &lt;b&gt;</code>" in page
    assert 'formaction="/p/shop/do/start_scan">Scan</button> to have the fix' in receipt


def test_only_the_text_of_a_page_gains_places_to_wrap():
    name, wrapped = "raw_payments.loan__payments", "raw_<wbr>payments.<wbr>loan__<wbr>payments"
    page = '<a href="/{0}">{1}</a><textarea>{0}</textarea><pre><b>{0}</b></pre>'
    assert breakable(Markup(page.format(name, name))) == page.format(name, wrapped)


def test_the_downloaded_key_verifies_the_downloaded_receipt(shop, served, trueup, tmp_path):
    trueup(f"approve {shop.propose()} --wait")
    with served.browser() as pages:
        for format in ("key", "json"):
            answer = pages.get("/p/shop/receipts/RCP-1", params={"format": format})
            (tmp_path / format).write_text(answer.text)
    assert "PRIVATE" not in (tmp_path / "key").read_text()
    trueup(f"verify {tmp_path / 'json'} --key {tmp_path / 'key'}")


def test_the_audit_filter_ignores_case_and_tells_an_incidents_whole_story(shop, api, trueup):
    shop.offer(plan=shop.plan(checks=(shop.plan().checks[0].but(low=99),)))
    trueup("approve PRP-1 --wait", 1)
    trueup("ack NTC-1")
    trueup("stop")

    def actions(subject):
        found = api.get("/audit", params={"subject": subject, "limit": 100}).json()["entries"]
        return [entry["action"] for entry in reversed(found)]

    assert actions(" inc-1") == [action for action in shop.actions() if action != "halt.set"]
    assert {"receipt.signed", "escalation.acknowledged"} < set(actions("Inc-1"))
    assert (actions("SHOP"), actions("tok-1"), actions("inc-2")) == (
        ["halt.set"],
        ["token.created"],
        [],
    )
