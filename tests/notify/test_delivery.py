"""The outbox: retries, order, secrets and giving up."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from control.shop import OWNER, on_both
from notify.servers import SECRET, MailServer, certificate
from workers.fleet import Fleet, on_postgres, until

from trueup.cli import run
from trueup.features.notifications import sending
from trueup.features.notifications.manage import channels, deliveries
from trueup.features.notifications.sender import Sender

ASKED, DISMISSED = "INC-1 needs a decision", "INC-1 is dismissed"


def outbox(shop):
    with shop.open() as workspace:
        return deliveries(workspace)


@on_both
def test_a_failed_message_backs_off_and_keeps_its_place(shop, trueup, turn_on, send, slack, clock):
    turn_on(chat=slack.channel)
    slack.answers = [(500, "rollup_error", {})] * 2
    shop.offer()
    assert "will be tried again. Slack answered 500 rollup_error" in send()[0]
    trueup("dismiss INC-1")
    for seconds, requests in ((0, 1), (11, 2), (11, 2), (31, 4)):
        with shop.open() as workspace, workspace.store.reading() as tx:
            assert tx.count_deliveries("chat", "sent") == 0
        clock(seconds=seconds)
        send()
        assert slack.requests == requests
    assert slack.take() == [ASKED, DISMISSED]
    assert trueup("audit verify")["status"] == "verified"


def test_retry_after_pauses_the_whole_channel(shop, trueup, turn_on, send, slack, clock):
    turn_on(chat=slack.channel)
    slack.answers = [(429, "rate_limited", {"Retry-After": 600})]
    shop.offer()
    send()
    trueup("dismiss INC-1")
    shop.offer()
    for minutes, requests in ((5, 1), (6, 4)):
        clock(minutes=minutes)
        send()
        assert slack.requests == requests


@pytest.mark.parametrize(("status", "then"), [(429, "will be tried again"), (413, "Gave up")])
def test_a_teams_connector_fails_inside_a_200(shop, turn_on, send, teams, status, then):
    turn_on(chat=teams.channel)
    said = f"Microsoft Teams endpoint returned HTTP error {status} with ContextId {SECRET}"
    teams.answers = [(200, said, {})]
    shop.offer()
    [note] = send()
    assert then in note and f"({status})" in note and SECRET not in note


def test_giving_up_is_shown_and_audited_and_a_retry_sends(
    shop, trueup, turn_on, send, teams, clock, monkeypatch
):
    monkeypatch.setattr(sending, "MAX_ATTEMPTS", 2)
    turn_on(chat=teams.channel)
    teams.answers = [(429, '{"error": {"code": "WorkflowRequestsThrottled"}}', {})] * 2
    shop.offer()
    send()
    clock(minutes=1)
    assert "trueup notify retry MSG-1" in send()[0]
    [info] = trueup("notify list")["channels"]
    assert (info["waiting"], info["failed"], info["last_success"]) == (0, 1, None)
    assert "429 WorkflowRequestsThrottled" in info["last_error"]
    assert trueup("notify retry msg-1")["deliveries"][0]["status"] == "sent"
    assert len(teams.posts) == 1
    assert shop.actions()[-3:] == [f"notification.{it}" for it in ("failed", "retried", "sent")]
    assert "has been sent" in trueup("notify retry MSG-1", 1)["error"]


@pytest.mark.parametrize(
    "answer",
    [
        (410, "channel_is_archived", {}),
        (404, f"No page /hook/{SECRET}", {}),
        (302, "", {"Location": "/elsewhere"}),
        (200, "<html>", {}),
    ],
)
def test_a_refusal_is_final_and_shows_no_secret(shop, turn_on, send, slack, caplog, answer):
    caplog.set_level(logging.DEBUG)
    turn_on(chat=slack.channel)
    slack.answers = [answer]
    shop.offer()
    [note] = send()
    assert ("Gave up" in note, slack.requests) == (True, 1)
    stored = b"".join(file.read_bytes() for file in shop.folder.glob(".trueup/store.db*"))
    assert SECRET not in note + caplog.text + stored.decode("latin-1")


@pytest.mark.parametrize("value", ["", SECRET, f"ftp://127.0.0.1/{SECRET}"])
def test_a_process_without_the_secret_leaves_the_message(
    shop, turn_on, send, slack, monkeypatch, value
):
    turn_on(chat=slack.channel)
    shop.offer()
    with monkeypatch.context() as without:
        without.setenv("SLACK_URL", value)
        [note] = send()
        with shop.open() as workspace:
            [info] = channels(workspace)
    assert ("SLACK_URL" in note, SECRET in note) == (True, False)
    assert (info.waiting, info.settings["url_env"], outbox(shop)[0].attempts) == (1, "SLACK_URL", 0)
    assert (send(), slack.take()) == ([], [ASKED])


def test_a_channel_that_hangs_holds_up_no_other(shop, turn_on, slack, teams):
    turn_on(a=slack.channel, b=teams.channel)
    shop.offer()
    slack.gate.clear()
    courier = Sender(print)
    with shop.open() as workspace:
        courier.start_round(workspace)
        until(lambda: slack.requests and channels(workspace)[1].last_success, "the other channel")
        assert channels(workspace)[0].waiting == 1
        slack.gate.set()
        courier.wait()


def test_one_mailbox_holds_up_no_other_and_a_repeat_keeps_its_id(shop, turn_on, send, mail, clock):
    mail.refusals = {"full@x.example": "452 Mailbox full", "gone@x.example": "550 No such user"}
    shop.configure(default={"owners": [*mail.refusals, "a(b)@x.example", OWNER, OWNER.upper()]})
    turn_on(mail={"email": mail.settings})
    shop.offer()
    send()
    waiting, *_ = found = outbox(shop)
    assert [delivery.status for delivery in found] == ["waiting", "failed", "failed", "sent"]
    mail.refusals.clear()
    clock(minutes=1)
    send()
    assert mail.mails[1]["Message-ID"] == f"<{waiting.key}@example.com>"
    assert mail.take() == [("owner", ASKED), ("full", ASKED)]


@on_both
def test_senders_that_race_send_each_message_once(shop, trueup, turn_on, send, slack):
    turn_on(chat=slack.channel)
    for number in (1, 2, 3):
        shop.offer()
        trueup(f"dismiss INC-{number}")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: send(), range(4))) == [[]] * 4
    assert slack.take() == [f"INC-{number} is dismissed" for number in (1, 2, 3)]


def test_a_failure_to_send_is_a_note_and_leaves_the_scans_status(shop, turn_on, slack, capsys):
    turn_on(chat=slack.channel)
    slack.answers = [(503, "", {})]
    (shop.folder / "profiles.yml").write_text("{}")
    assert run(["scan", "--project-dir", str(shop.folder)]) == 2
    assert "Note: MSG-1 for chat will be tried again" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_login_needs_a_trusted_certificate_and_the_password(
    trueup, turn_on, serve, tmp_path, monkeypatch, security
):
    context = certificate(tmp_path / "mail.pem")
    options = {
        "starttls": {"tls_context": context, "require_starttls": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
    }
    mail = serve(MailServer(auth_required=True, **options[security]))
    login = {"security": security, "username": "trueup", "password_env": "MAIL_PASSWORD"}
    turn_on(mail={"email": mail.settings | login})
    assert "MAIL_PASSWORD is not set" in trueup("notify test mail", 2)["error"]
    monkeypatch.setenv("MAIL_PASSWORD", "wrong")
    assert "not trusted" in trueup("notify test", 3)["deliveries"][0]["error"]
    assert mail.logins == []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "mail.pem"))
    assert "refused the login (535)" in trueup("notify test", 3)["deliveries"][0]["error"]
    monkeypatch.setenv("MAIL_PASSWORD", SECRET)
    trueup("notify test")
    assert mail.take() == [("owner", "Test")]


def test_a_server_without_starttls_gets_nothing(trueup, turn_on, mail):
    turn_on(mail={"email": mail.settings | {"security": "starttls"}})
    assert "STARTTLS" in trueup("notify test", 3)["deliveries"][0]["error"]
    assert mail.mails == []


def test_an_agent_sends_nothing(trueup, turn_on, slack, monkeypatch):
    turn_on(chat=slack.channel)
    monkeypatch.setenv("TRUEUP_TOKEN", trueup("token create --name bot --role agent")["token"])
    for line in ("notify test", "notify retry MSG-1"):
        assert "is an agent" in trueup(line, 1)["error"]


MAIL = {"host": "127.0.0.1", "from": "t@example.com"}


@pytest.mark.parametrize(
    ("channel", "problem"),
    [
        ({"slack": {"url_env": f"https://127.0.0.1/{SECRET}"}}, "name of an environment variable"),
        ({"slack": {"url": SECRET}}, "Did you mean url_env?"),
        ({"email": MAIL | {"password": SECRET}}, "Did you mean password_env?"),
        ({"email": MAIL | {"username": "u"}}, "needs both"),
        ({"email": MAIL | {"username": "u", "password_env": "P", "security": "none"}}, "starttls"),
        ({}, "exactly one of"),
        ({"email": MAIL, "domains": ["defualt"]}, "Did you mean default?"),
    ],
)
def test_a_mistake_in_the_settings_is_named(trueup, turn_on, channel, problem):
    turn_on(chat=channel, subscribed=False)
    error = trueup("notify list", 2)["error"]
    assert (problem in error, SECRET in error) == (True, False), error


@on_postgres
def test_a_message_outlives_the_worker_that_was_sending_it(shop, trueup, turn_on, slack, tmp_path):
    turn_on(chat=slack.channel)
    fleet = Fleet(shop, tmp_path)
    try:
        slack.gate.clear()
        first = fleet.start()
        shop.offer()
        until(lambda: slack.requests, "the first attempt")
        trueup("approve PRP-1")
        assert fleet.ended().status == "succeeded"  # while the channel hangs
        first.kill()
        slack.gate.set()
        fleet.start()
        fleet.start()
        until(lambda: [d.status for d in outbox(shop)][-2:] == ["sent", "sent"], "both messages")
        told = slack.take()
        assert (told[:2], told[-1]) == ([ASKED, ASKED], "INC-1 is resolved")
        assert len(told) == len(outbox(shop)) + 1
    finally:
        fleet.close()
