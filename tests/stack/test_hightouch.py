from datetime import datetime

import pytest
from stack.double import SECRET, ask
from stack.hightouch_double import HightouchDouble

from trueup.connectors import hightouch


@pytest.fixture
def double():
    with HightouchDouble() as double:
        yield double


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


def every(quantity, unit):
    return {"interval": {"quantity": quantity, "unit": unit}}


def on(*pairs):
    return {"expressions": [{"days": {day: True}, "time": time} for day, time in pairs]}


def test_the_next_run(double, monkeypatch):
    """It is Saturday, and New York's clocks go forward at 02:00 tomorrow."""
    monkeypatch.setattr(hightouch, "utc_now", lambda: at("03-07T12:00"))
    cases = [
        (every(90, "minute"), "03-07T12:30"),
        (every(1, "week"), "03-14T11:00"),
        (every(5, "minute"), "03-07T12:00"),
        ({"expression": "0 7 * * 1-5"}, "03-09T07:00"),
        (on(("saturday", "08:00")), "03-07T13:00"),
        (on(("saturday", "7:00")), "03-14T11:00"),
        (on(("monday", "01:00"), ("sunday", "08:00")), "03-08T12:00"),
        (on(("sunday", "02:30")), "03-08T07:30"),
        (on(("sunday", "2024-01-01T08:00:00.000Z")), "03-08T08:00"),
        ({"expressions": [{"days": {"monday": False}, "time": "08:00"}]}, None),
        ({"account": {"id": "1"}, "job": {"id": "2"}}, None),
        ({"expression": "0 0 31 2 *"}, None),
        (every(1, "fortnight"), None),
    ]
    for number, (schedule, _) in enumerate(cases):
        double.add(f"s{number}", None, {"schedule": schedule}, lastRunAt="2026-03-07T11:00:00Z")
    hops = ask(double, "hops", timezone="America/New_York")
    assert [hop.next_run for hop in hops] == [time and at(time) for _, time in cases]
    assert [hop.name for hop in hops if "could not be read" in hop.description] == ["s11", "s12"]
    in_utc = ask(double, "hops")[4]
    assert in_utc.next_run == at("03-14T08:00")
    assert "`timezone`" in in_utc.description


def test_runs_that_are_under_way_or_ended_since(double):
    def run(id, status, start, end=None, **more):
        times = {"startedAt": f"2026-{start}Z", "finishedAt": end and f"2026-{end}Z"}
        return {"id": id, "status": status} | times | more

    runs = [
        run(1, "success", "03-07T01:00", "03-07T02:00"),
        run(2, "warning", "03-07T03:00", "03-07T07:00", failedRows={"addedCount": 1200}),
        run(3, "failed", "03-07T08:00", "03-07T09:00", error=f"{SECRET}: no ann@example.com"),
    ]
    double.add("a", runs=runs)
    double.add("stuck", runs=[run(4, "processing", "03-01T00:00")], status="processing")
    double.add("quiet", runs=[run(5, "success", "03-01T00:00", "03-01T01:00")])
    waiting = [run(6, "aborted", "03-01T00:00"), run(7, "pending", "03-01T01:00")]
    double.add("waiting", runs=waiting, status="pending")
    assert [(r.id, r.state, r.detail) for r in ask(double, "activity", at("03-07T06:00"))] == [
        ("2", "succeeded", "1,200 rows were rejected."),
        ("3", "failed", "*****: no aaa@aaaaaaa.aaa"),
        ("4", "running", ""),
        ("6", "cancelled", ""),
        ("7", "queued", ""),
    ]
    assert not [request for request in double.requests if "/3/" in request.path]
    del double.runs["1"]  # as when it is deleted during a poll
    stuck, *_, error = ask(double, "activity", at("03-07T06:00"))
    assert (stuck.id, error.status) == ("4", 404)


def test_odd_models_and_syncs_cost_only_themselves(double):
    double.add("circle", {"visual": {"parentId": 1}})
    double.add("deleted", destinationId=None, tags=None)
    double.add("garbled", {"raw": {"sql": "select from from"}})
    double.lists["syncs"].append({})
    double.add("fine", {"table": {"name": "`p.d.t`"}, "tags": {"owner": "a@x.io, b@x.io"}})
    *odd, fine, error = ask(double, "hops")
    assert [hop.description.partition(". ")[2][:19] for hop in odd] == [
        *["Its model is hidden"] * 2,
        "Some of its SQL cou",
    ]
    assert (fine.reads[0].parts, fine.owners) == (("p", "d", "t"), ("a@x.io", "b@x.io"))
    assert "gave 1 of its items" in str(error)
