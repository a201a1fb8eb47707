"""GitHub's merge queue and GitLab's merge trains, with a stand-in for the review itself."""

import pytest
from pulls.hosts import GitHubApp, GitLab
from pulls.test_authority import SLIP, only, project
from pulls.test_base_pushes import receive

from trueup.core.errors import DbtError, UnavailableError
from trueup.features.review import merge_queue
from trueup.features.review.review import Review
from trueup.tasks.attempt import run_or_wait

__all__ = ["project"]

AUTHORITY = {"capability": "repair", "ignore_actors": ["*[bot]"]}


@pytest.fixture(autouse=True)
def _stand_in(project, monkeypatch):
    monkeypatch.setattr(merge_queue, "review_untrusted", project.review)


def enqueue(project, pull, onto="main"):
    """Squashed, so that the pull request's own commit is not in it."""
    host = project.host
    who = "-c", "user.name=Queue", "-c", "user.email=queue@example.com"
    commit = host.git(*who, "commit-tree", "branch^{tree}", "-p", onto, "-m", str(pull["number"]))
    host.git("update-ref", host.queue_ref.format(pull["number"]), commit)
    return commit


def deliver(project, pull, commit):
    task = receive(project, project.host.queue_hook(pull, commit)).task
    with project.shop.open() as workspace:
        return run_or_wait(workspace, task).outcome


@only(GitHubApp, GitLab)
def test_the_queues_commit_gets_the_status_once(project, host):
    pull = project.propose(AUTHORITY)
    commit = enqueue(project, pull)
    enqueue(project, host.add_pull("behind", fork=True), commit)
    assert not receive(project, host.queue_hook(pull, commit, ended=True)).task
    assert deliver(project, pull, commit) == deliver(project, pull, commit) == "1 error."
    assert host.statuses == [(commit, "trueup/review", state) for state in ("pending", "failure")]
    assert project.reviews == [(True, "")] and project.reviewed == SLIP
    [comment] = host.comments
    assert comment["number"] == 1 and comment["body"].startswith("<!-- trueup merge queue")
    assert len(host.pulls) == 2 and not project.records()  # no repair, and its own review stands
    assert "in no merge queue" in deliver(project, pull, pull["commit"])

    project.configure(capability="report")
    assert "sets no status" in receive(project, host.queue_hook(pull, "c" * 40)).outcome


@only(GitLab)
@pytest.mark.stories
def test_code_that_may_not_run_is_only_read_from_wherever_in_the_queue(project, host):
    fork = project.propose(AUTHORITY, fork=True)
    behind = host.add_pull("behind")
    deliver(project, behind, enqueue(project, behind, enqueue(project, fork)))
    bots = host.add_pull("bump", author="bump[bot]")
    deliver(project, bots, enqueue(project, bots))
    assert project.reviews == [
        (False, "Pull request 1 comes from a fork, and `authority.forks` is off."),
        (True, "`authority.ignore_actors` lists bump[bot]."),
    ]


@only(GitHubApp)
@pytest.mark.stories
def test_an_outage_keeps_its_place_and_a_clean_review_says_nothing(project, host, monkeypatch):
    pull = project.propose(AUTHORITY)
    commit = enqueue(project, pull)
    for project.fault, state in (
        (UnavailableError("Down."), "pending"),
        (DbtError("No."), "error"),
    ):
        with pytest.raises(type(project.fault)):
            deliver(project, pull, commit)
        assert host.statuses[-1][2] == state
    clean = Review(base="a" * 40, target="prod", findings=[])
    monkeypatch.setattr(merge_queue, "review_untrusted", lambda *_: clean)
    deliver(project, pull, commit)
    assert host.statuses[-1] == (commit, "trueup/review", "success") and not host.comments
