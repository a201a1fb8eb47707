"""GitHub, as an App and with a token, and GitLab."""

import json
import time
from contextlib import ExitStack, closing
from fnmatch import fnmatchcase

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from pulls import github_spec
from pulls.hosts import GitHub, GitHubApp, GitLab, pem

from trueup.core.errors import (
    ForbiddenError,
    InputError,
    NotFoundError,
    RefusedError,
    UnavailableError,
)
from trueup.features.pull_requests.git_hosts import open_git_host, rate_limits, read_delivery
from trueup.features.pull_requests.settings import RepositorySettings

MARKER, COMMIT = "<!-- review -->", "a" * 40


def only(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True)


@pytest.fixture
def forge(host):
    with ExitStack() as stack:
        settings = RepositorySettings(**host.settings)
        yield lambda job: stack.enter_context(closing(open_git_host(settings, job)))


def delivered(host, headers, body, **changes):
    return read_delivery(RepositorySettings(**host.settings | changes), headers, body)


def test_a_pull_request_is_opened_and_found_by_its_branch_and_never_a_forks(host, forge):
    writer = forge("repair")
    assert writer.pull_from("trueup/x") is None
    opened = writer.open_pull("trueup/x", "main", "Long " * 100, "Why")
    assert (opened.author, opened.state, opened.base) == (host.me, "open", "main")
    assert len(opened.title) <= 255 and host.pulls[0]["body"] == "Why"
    for _ in range(7):
        host.add_pull("trueup/x", fork=True)
    assert writer.pull_from("trueup/x") == opened and forge("read").pull(8).from_fork
    assert writer.close_pull(1) == opened.but(state="closed")
    for state in ("closed", "merged"):
        host.pulls[0]["state"] = state
        assert writer.pull_from("trueup/x").state == state


def test_only_its_own_comment_is_rewritten_on_whatever_page_it_lies(host, forge):
    voice = forge("comment")
    for _ in range(7):
        host.add_comment(1, "author", f"{MARKER}\nlooks like trueup's")
    host.add_comment(1, host.me, "<!-- another project's -->")
    before = [dict(one) for one in host.comments]
    assert voice.comment(1, MARKER, "first") == voice.comment(1, MARKER, "é" * 70_000)
    *others, own = host.comments
    assert others == before and own["body"].startswith(f"{MARKER}\né") and len(own["body"]) < 65_536


def test_a_status_may_be_set_again(host, forge):
    voice = forge("comment")
    for status in ("pending", "pending", "error", "success", "failure"):
        voice.set_status(COMMIT, status, "word " * 50, "https://trueup.example.com/p")
    assert host.statuses[-2:] == [(COMMIT, "trueup/review", s) for s in ("success", "failure")]
    link = voice.link(COMMIT, "models/a b#.sql", 7)
    assert link.endswith(f"/blob/{COMMIT}/models/a%20b%23.sql#L7")


def test_missing_rights_are_named(host, forge):
    assert (forge("repair").check().user, forge("repair").check().lacks) == (host.me, ())
    host.can_write = False
    assert forge("comment").check().lacks and not forge("read").check().lacks


def test_a_refusal_is_final_and_an_outage_is_not(host, forge):
    reader = forge("read")
    with pytest.raises(NotFoundError, match="has no pull request 5"):
        reader.pull(5)
    host.outage = 404, {"message": "Not Found"}  # the repository itself
    with pytest.raises(RefusedError, match=r"404.*review\.md"):
        reader.pull(5)
    for host.outage in (
        (503, None, {"Retry-After": "3600"}),
        (200, {"unlike": "a pull request"}),
    ):
        with pytest.raises(UnavailableError):
            reader.pull(1)


@only(GitHub)
def test_after_a_rate_limit_the_host_is_left_alone_for_as_long_as_it_asks(host, forge):
    host.add_pull("branch")
    reset = str(int(time.time()) + 1800)
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
    too_quick = {
        "message": "Validation Failed",
        "errors": [{"message": "was submitted too quickly"}],
    }
    for answer, seconds in (
        ((403, {"message": "API rate limit exceeded"}, spent), 1800),
        ((429, None, spent), 1800),
        ((429, b"Retry later", {"RateLimit-Remaining": "0", "RateLimit-Reset": reset}), 1800),
        ((403, {"message": "Slow down"}, {"Retry-After": "300"}), 300),
        ((429, None, {"Retry-After": "3600"}), 3600),
        ((403, {"message": "A secondary rate limit"}, spent | {"x-ratelimit-remaining": "9"}), 60),
        ((429, None), 60),
        ((422, too_quick), 60),
    ):
        host.requests.clear()
        for host.outage in (answer, None):
            with pytest.raises(UnavailableError, match="limits the rate"):
                forge("read").pull(1)
        _, until = rate_limits._quiet_until.popitem()
        assert len(host.requests) == 1 and seconds - 30 < until - time.monotonic() <= seconds
    assert forge("read").pull(1).head == "branch"


@only(GitHub)
def test_a_failed_validation_gives_its_reason(host, forge):
    said = "This SHA and context has reached the maximum number of statuses."
    host.outage = 422, {"message": "Validation Failed", "errors": [{"message": said}]}
    with pytest.raises(RefusedError, match="maximum number"):
        forge("comment").set_status(COMMIT, "pending", "Reviewing", None)


@only(GitLab)
def test_a_token_that_can_only_read_is_named_as_such(host, forge):
    host.scopes = ["read_api", "read_repository"]
    assert not forge("read").check().lacks and "scope `api`" in forge("comment").check().lacks[0]
    with pytest.raises(RefusedError, match="requires higher privileges"):
        forge("comment").set_status(COMMIT, "pending", "Reviewing", None)
    host.scopes = []
    assert not forge("comment").check().lacks


@only(GitHub, GitLab)
def test_a_wrong_token_is_never_repeated(host, forge, monkeypatch):
    monkeypatch.setenv("HOST_TOKEN", "not-the-right-one")
    with pytest.raises(RefusedError, match="401") as refused:
        forge("read").pull(1)
    assert "not-the-right-one" not in str(refused.value)


@only(GitHubApp)
def test_an_apps_token_does_its_job_alone_and_is_renewed(host, forge, monkeypatch):
    host.add_pull("branch")
    reader = forge("read")
    assert reader.pull(1) == reader.pull(1) and len(host.issued) == 1
    with pytest.raises(RefusedError, match="not accessible"):
        reader.comment(1, MARKER, "text")
    forge("comment").comment(1, MARKER, "text")
    assert list(host.issued.values()) == [
        {"contents": "read", "pull_requests": "read"},
        {"pull_requests": "write", "statuses": "write"},
    ]
    with monkeypatch.context() as earlier:
        earlier.setattr("trueup.features.pull_requests.git_hosts.github._RENEW_AFTER", -1)
        reader.pull(1)
    assert len(host.issued) == 3
    host.granted |= {"administration": "write", "merge_queues": "read"}
    assert [("administration" in said) for said in forge("repair").check().excess] == [True]


@only(GitHubApp)
def test_an_apps_key_on_one_line_missing_or_another(host, forge, monkeypatch):
    monkeypatch.setenv("HOST_KEY", host.env["HOST_KEY"].replace("\n", "\\n"))
    assert forge("read").check().user == host.me
    monkeypatch.setenv("HOST_KEY", "key.pem")
    with pytest.raises(InputError, match="Set HOST_KEY to the text"):
        forge("read").check()
    monkeypatch.setenv("HOST_KEY", pem(rsa.generate_private_key(65537, 2048)))
    with pytest.raises(RefusedError, match="401"):
        forge("read").check()


def test_a_webhook_says_whether_there_is_new_code(host):
    pull = host.add_pull("branch")
    wanted = {"opened": True, "reopened": True, "pushed": True, "labeled": False, "closed": False}
    for action, expected in wanted.items():
        got = delivered(host, *host.webhook(pull, action, actor="pusher"))
        assert (got.wants_review, got.actor, got.pull.commit) == (expected, "pusher", COMMIT)
    assert delivered(host, *host.webhook(pull, name="acme/other")).pull is None


@only(GitHub, GitLab)
def test_a_push_names_the_branch_that_it_moved(host):
    got = delivered(host, *host.push_hook("refs/heads/release/1", COMMIT))
    assert (got.pushed, got.actor, got.pull) == ("release/1", "merger", None)
    for other in (
        host.push_hook("refs/tags/refs/heads/main", COMMIT),
        host.push_hook("refs/heads/main", "0" * 40),
        host.push_hook("refs/heads/main", COMMIT, name="acme/other"),
    ):
        assert not delivered(host, *other).pushed
    with pytest.raises(InputError, match="no webhook"):
        delivered(host, *host.push_hook("refs/heads/main", None))


@only(GitHub)
def test_a_push_to_the_merge_queue_says_what_its_own_event_does(host):
    pull = host.add_pull("branch", base="release/1")
    push = host.push_hook("refs/heads/gh-readonly-queue/release/1/pr-1-abc", COMMIT)
    got = delivered(host, *push)
    assert got.queued == delivered(host, *host.queue_hook(pull, COMMIT)).queued
    assert (got.queued.base, got.queued.commit, got.pushed) == ("release/1", COMMIT, "")


def test_a_webhook_needs_the_secret_and_a_payload(host, monkeypatch):
    pull = host.add_pull("branch")
    _, body = host.webhook(pull)
    for wrong in (host.webhook(pull, secret="some other long sécret"), ({}, body)):
        with pytest.raises(ForbiddenError, match="signature is wrong"):
            delivered(host, *wrong)
    for odd in (b"payload=%7B%7D", b"[]", b"\xff", b"[" * 100_000, body.replace(b"title", b"t")):
        with pytest.raises(InputError, match="no webhook"):
            delivered(host, *host.signed(odd))
    monkeypatch.setenv("HOST_HOOK", "")
    with pytest.raises(ForbiddenError, match="webhook_secret_env"):
        delivered(host, *host.webhook(pull, secret=""))


@only(GitLab)
def test_a_merge_request_with_no_commit_is_no_fault(host):
    payload = json.loads(host.webhook(host.add_pull("branch"))[1])
    payload["object_attributes"]["last_commit"] = None
    assert delivered(host, *host.signed(json.dumps(payload).encode())).pull is None


@only(GitHubApp, GitHub)
@pytest.mark.api
def test_every_request_fits_githubs_description(host, forge):
    writer, voice = forge("repair"), forge("comment")
    writer.check()
    writer.pull(writer.open_pull("branch", "main", "Title", "Why").number)
    writer.close_pull(writer.pull_from("branch").number)
    for status in ("pending", "success", "failure", "error"):
        voice.set_status(COMMIT, status, "Said", voice.comment(1, MARKER, status))
    used = set(map(github_spec.check, host.requests))
    unused = {"repository"} if isinstance(host, GitHubApp) else set()
    assert len(used) == len(set(host.routes.values()) - unused)
    host.requests[-1].content = b'{"state": "success", "contxet": "misspelt"}'
    with pytest.raises(KeyError, match="contxet"):
        github_spec.check(host.requests.pop())


@only(GitHub)
@pytest.mark.api
def test_githubs_published_payloads(host, forge):
    reviewed, pushed, queued = set(), set(), set()
    for event in github_spec.webhook_examples():
        for payload in event["examples"]:
            headers, body = host.signed(json.dumps(payload).encode())
            name = payload.get("repository", {}).get("full_name", host.name)
            got = delivered(host, headers | {"X-GitHub-Event": event["name"]}, body, name=name)
            assert bool(got.pull) == (event["name"] == "pull_request")
            pushed.add(got.pushed)
            if got.queued:
                assert got.queued.commit == payload["merge_group"]["head_sha"]
                refs = forge("read").queue_refs(got.queued.base)
                assert fnmatchcase(payload["merge_group"]["head_ref"], refs)
                queued.add(payload["action"])
            if got.wants_review:
                assert got.pull.commit == payload["pull_request"]["head"]["sha"]
                reviewed.add(payload["action"])
    assert reviewed == {"opened", "reopened", "synchronize", "ready_for_review"}
    assert pushed == {"", "master"} and queued == {"checks_requested"}
