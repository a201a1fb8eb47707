import json

import pytest
from control.shop import BROKEN, MENDED, OWNER, on_both

from trueup.connectors.warehouses.metered import Limits, Meter
from trueup.scan.scan import ScanReport
from trueup.scan.usage import Ledger
from trueup.tasks import attempt, manage
from trueup.tasks.decide import approve
from trueup.worker.dispatch import queue_scheduled_scan


@on_both
def test_a_run_keeps_its_events_and_a_replay_does_not_run_it_again(shop, trueup):
    task = trueup(f"approve {shop.propose()} --wait")["task"]
    assert (task["status"], task["trigger"]["source"]) == ("succeeded", "approval")
    lines = [event["text"] for event in trueup(f"tasks {task['id']}")["events"]]
    assert any(line.startswith("Step 2 of 2: Replace") for line in lines)
    assert lines[-1].startswith("Succeeded: RCP-1, passed")
    assert "counts only once" in trueup(f"replay {task['id']}", 1)["error"]


def test_transient_errors_are_retried_then_escalated_and_a_replay_goes_on(
    shop, trueup, tmp_path, monkeypatch
):
    monkeypatch.setattr(attempt, "MAX_ATTEMPTS", 2)
    trueup(f"approve {shop.propose()}")
    moved = (tmp_path / "warehouse.duckdb").rename(tmp_path / "elsewhere")
    for status in ("queued", "failed"):
        trueup("worker --once", 3)
        assert trueup("tasks TSK-1")["task"]["status"] == status
    assert "TSK-1 could not run PRP-1" in trueup("inbox")["notices"][0]["text"]
    moved.rename(tmp_path / "warehouse.duckdb")
    assert trueup("worker --once")["runs"] == []
    assert trueup("replay TSK-1 --wait")["task"]["trigger"]["replays"] == "TSK-1"
    assert (shop.ids(), trueup("inbox")["notices"]) == (MENDED, [])


def test_cancelling_a_queued_plan_withdraws_its_approval(shop, trueup):
    trueup(f"approve {shop.propose()}")
    assert trueup("cancel TSK-1")["task"]["status"] == "cancelled"
    assert (trueup("worker --once")["runs"], shop.status("PRP-1")) == ([], "rejected")
    assert "nothing to cancel" in trueup("cancel TSK-1", 1)["error"]


@on_both
def test_a_cancelled_plan_ends_at_the_next_step_with_a_receipt(shop, trueup):
    def cancel_during_the_first_step(text):
        if text.startswith("Step 1"):
            with shop.open() as other:
                assert manage.cancel(other, "TSK-1").status == "running"

    with shop.open() as workspace:
        ended = approve(workspace, shop.propose(), True, cancel_during_the_first_step)
    assert (ended.task.status, ended.receipt.verdict) == ("cancelled", "inconclusive")
    assert (len(ended.receipt.steps), shop.ids()) == (1, BROKEN)


def test_scheduled_scans_do_not_pile_up_or_repeat(shop, trueup):
    with shop.open() as workspace:
        assert {queue_scheduled_scan(workspace, due).id for due in "ab"} == {"TSK-1"}
        trueup("cancel TSK-1")
        assert [queue_scheduled_scan(workspace, due).id for due in "ac"] == ["TSK-1", "TSK-2"]


def test_failing_scans_escalate_once(shop, trueup):
    (shop.folder / "profiles.yml").write_text("{}")
    for due in "ab":
        with shop.open() as workspace:
            queue_scheduled_scan(workspace, due)
        trueup("worker --once", 2)
    [notice] = trueup("inbox")["notices"]
    assert "Scans fail, from TSK-1 on" in notice["text"]


def test_a_scan_that_the_days_limit_refuses_has_failed_everywhere(shop, trueup):
    settings = {"domains": {"default": {"owners": [OWNER]}}, "scan": {"daily_minutes": 1}}
    (shop.folder / "trueup.yml").write_text(json.dumps(settings))
    with shop.open() as workspace:
        with Ledger(workspace):
            workspace.usage.seconds += 60
        queue_scheduled_scan(workspace, "a")
    trueup("worker --once", 3)
    task = trueup("tasks TSK-1")["task"]
    assert task["status"] == "failed" and "scan.daily_minutes" in task["outcome"]
    [notice] = trueup("inbox")["notices"]
    assert task["outcome"] in notice["text"]
    coverage = trueup("coverage")
    assert coverage["last_scan_failed"] and task["outcome"] in coverage["notes"][0]


@pytest.mark.parametrize(
    ("why", "measured", "fails"),
    [
        (Meter(Limits(9, 1)).exceeded(0), 5, True),
        (Meter(Limits(9, 99, scan=1)).overdrawn(), 5, True),
        (Meter(Limits(9, 99)).exceeded(9), 5, False),
        ("raw.daily_minutes does not exist", 5, False),
        ("permission denied", 0, True),
    ],
)
def test_a_scan_fails_by_a_limit_on_all_of_it_or_by_measuring_nothing(why, measured, fails):
    report = ScanReport.model_construct(unreadable={"one": str(why)}, measured=measured)
    assert bool(report.failure) == fails


@pytest.mark.stories
def test_a_scan_is_a_task_that_can_be_cancelled_and_replayed(shop, trueup):
    def cancel(text):
        with shop.open() as other:
            manage.cancel(other, "TSK-1")

    with shop.open() as workspace, pytest.raises(attempt.CancelledError):
        attempt.scan_here(workspace, progress=cancel)
    assert trueup("tasks TSK-1")["task"]["status"] == "cancelled"
    assert "Assets: 1" in trueup("replay TSK-1 --wait")["task"]["outcome"]
