"""PagerDuty, the signed webhook, Apprise, and routing by severity."""

from datetime import timedelta

import pytest
from control.shop import COMPLETE, OWNER
from notify.servers import SECRET, Anything, PagerDuty, Receiver
from notify.test_news import ASKED, finish_task

from trueup.approve.deadlines import enforce_deadlines
from trueup.core.base import utc_now
from trueup.core.incidents import Affected
from trueup.features.notifications.manage import check_channel
from trueup.features.notifications.settings import Channel


@pytest.fixture
def pager(serve, monkeypatch):
    monkeypatch.setenv("PAGER_KEY", PagerDuty.KEY)
    return serve(PagerDuty())


def soon():
    """A sync that is about to run, which makes the incident `high`."""
    due = utc_now() + timedelta(hours=1)
    return (Affected(asset="external.hightouch.crm", kind="sync", deadline="soon", next_run=due),)


def test_an_alert_follows_its_incident_once_that_is_severe(shop, trueup, turn_on, send, pager):
    turn_on(pager=pager.channel)
    shop.offer()
    assert (send(), pager.requests) == ([], 0)
    for _ in range(2):
        shop.offer(soon())
        assert (send(), pager.states, pager.requests) == ([], ["triggered"], 1)
    event = pager.alerts[0]["event"]
    assert event["payload"]["summary"] == f"[shop] {ASKED} (high): sales ran early"
    assert event["payload"]["severity"] == "error"
    assert event["links"][0]["href"] == "https://trueup.example.com/p/shop/incidents/INC-1"
    trueup("approve PRP-1")
    assert (send(), pager.states) == ([], ["acknowledged"])
    trueup("worker --once")
    assert pager.states == ["resolved"]
    trueup("undo PRP-1")
    assert (send(), pager.states) == ([], ["resolved", "triggered"])
    trueup("dismiss INC-1")
    assert (send(), pager.states) == ([], ["resolved", "resolved"])


def test_a_failed_repair_wakes_someone_again(shop, trueup, turn_on, send, pager):
    turn_on(pager=pager.channel)
    shop.offer(soon(), plan=shop.plan(checks=(COMPLETE.but(low=9),)))
    send()
    trueup("approve PRP-1")
    send()
    trueup("worker --once", 1)
    assert pager.states == ["resolved", "triggered"]


def test_a_repair_that_needs_nobody_wakes_nobody(shop, trueup, turn_on, send, pager):
    shop.configure(default={"owners": [OWNER], "level": 4, "autonomous": ["rerun"]})
    turn_on(pager=pager.channel)
    shop.offer(soon())
    send()
    trueup("worker --once")
    assert (shop.status("INC-1"), pager.requests) == ("resolved", 0)


def test_answering_the_escalation_acknowledges_the_alert(shop, trueup, turn_on, send, pager, clock):
    turn_on(pager=pager.channel | {"severity": "medium"})
    shop.offer()
    send()
    clock(hours=3)
    with shop.open() as workspace:
        enforce_deadlines(workspace)
    assert (send(), pager.states) == ([], ["triggered"])
    trueup("ack NTC-1")
    assert (send(), pager.states) == ([], ["acknowledged"])


def test_another_domains_pager_stays_quiet(shop, turn_on, send, pager):
    shop.configure(default={"owners": [OWNER]}, other={"owners": [OWNER], "select": ["nothing"]})
    turn_on(pager=pager.channel | {"domains": ["other"]})
    shop.offer(soon())
    assert (send(), pager.requests) == ([], 0)


def test_only_scans_that_keep_failing_page(shop, turn_on, send, pager):
    turn_on(pager=pager.channel)
    seen = []
    for status in ("failed", "succeeded", "failed", "failed", "failed", "failed", "succeeded"):
        finish_task(shop, status)
        send()
        seen.append(pager.states)
    assert seen == [[], [], [], [], ["triggered"], ["triggered"], ["resolved"]]


def test_events_keep_their_order_and_a_stale_trigger_is_not_retried(
    shop, trueup, turn_on, send, pager, clock, monkeypatch
):
    turn_on(pager=pager.channel)
    pager.answers.append((429, "", {}))
    shop.offer(soon())
    send()
    trueup("dismiss INC-1")
    assert (send(), pager.requests) == ([], 1)
    clock(minutes=1)
    assert (send(), pager.states) == ([], ["resolved"])

    monkeypatch.setenv("PAGER_KEY", "f" * 32)
    trueup("reopen INC-1")
    note = trueup("notify list --status failed")["deliveries"][0]["error"]
    assert "PagerDuty answered 400" in note and "ffff" not in note
    monkeypatch.setenv("PAGER_KEY", PagerDuty.KEY)
    trueup("dismiss INC-1")
    send()
    trueup("notify retry MSG-3", 1)
    trueup("notify test pager")
    assert pager.states == ["resolved", "resolved"]


def test_a_chat_hears_of_an_incident_from_when_it_is_severe_to_its_end(
    shop, trueup, turn_on, send, slack
):
    turn_on(chat=slack.channel | {"severity": "high"})
    shop.offer(plan=None, kind="hold_sync")
    assert (send(), slack.take()) == ([], [])
    shop.offer(soon(), plan=None, kind="hold_sync")
    assert (send(), slack.take()) == ([], ["INC-1 is open (high)"])
    trueup("dismiss INC-1")
    assert (send(), slack.take()) == ([], ["INC-1 is dismissed"])


def test_a_webhook_is_signed_and_keeps_its_id_across_attempts(
    shop, trueup, turn_on, send, serve, clock, monkeypatch
):
    receiver = serve(Receiver())
    monkeypatch.setenv("HOOK_URL", receiver.url)
    monkeypatch.setenv("HOOK_SECRET", Receiver.SECRET)
    turn_on(hook={"webhook": {"url_env": "HOOK_URL", "secret_env": "HOOK_SECRET"}})
    receiver.answers.append((503, "", {}))
    shop.offer()
    send()
    first = receiver.headers["webhook-id"]
    clock(minutes=1)
    assert (send(), receiver.headers["webhook-id"]) == ([], first)
    [event] = receiver.posts
    assert event["type"] == "incident.awaiting_approval"
    wanted = {"id": "INC-1", "project": "shop", "severity": "medium", "cause": "early_run"}
    assert wanted.items() <= event["data"].items()
    for secret, status in (("A" * 40, 3), ("too short", 2)):
        monkeypatch.setenv("HOOK_SECRET", secret)
        trueup("notify test hook", status)


def test_apprise_delivers_and_its_failures_are_tried_again(
    shop, trueup, turn_on, send, serve, clock, monkeypatch, caplog
):
    receiver = serve(Anything())
    monkeypatch.setenv("OTHER", receiver.url.replace("http://", "json://"))
    turn_on(other={"apprise": {"url_env": "OTHER"}})
    receiver.answers.append((500, SECRET, {}))
    shop.offer()
    [note] = send()
    assert "will be tried again" in note and SECRET not in note + caplog.text
    clock(minutes=1)
    assert (send(), [post["title"] for post in receiver.posts]) == ([], [f"[shop] {ASKED}"])
    monkeypatch.setenv("OTHER", "nonsense://x")
    trueup("notify test other", 2)


def test_a_decision_reaches_the_pager_at_once(shop, trueup, turn_on, send, pager):
    turn_on(pager=pager.channel)
    shop.offer(soon())
    send()
    trueup("dismiss INC-1")
    assert pager.states == ["resolved"]


def test_a_channel_that_could_not_send_is_known_beforehand(shop, turn_on, pager, monkeypatch):
    def checked():
        with shop.open() as workspace:
            return check_channel("pager", workspace, {})

    turn_on(pager=pager.channel)
    assert checked()[0] == "ok"
    monkeypatch.delenv("PAGER_KEY")
    assert checked()[0] == "warning" and "PAGER_KEY is not set" in checked()[1]
    with pytest.raises(ValueError, match="looks like the secret itself"):
        Channel.model_validate({"pagerduty": {"routing_key_env": "R0" + PagerDuty.KEY[2:].upper()}})
