"""The events are as openlineage-python 1.56 wrote them through its file transport."""

import json
from datetime import datetime
from functools import reduce
from itertools import permutations
from pathlib import Path

import pytest
from stack.harness import path, table, topic

from trueup.connectors.openlineage import MAX_BYTES, merge, read_event, read_events
from trueup.core.errors import InputError
from trueup.core.external_systems import Hop, JobRun

CONTENT = (Path(__file__).parent / "openlineage_events.jsonl").read_bytes()
DOCUMENTS = [json.loads(line) for line in CONTENT.splitlines()]
START = DOCUMENTS[0]
NAME = "couriers/compact.write_events"
EVENTS, FILES = table("hive", "raw.delivery_events"), path("s3", "lake/warehouse/delivery_events")
at = datetime.fromisoformat


def test_a_run_is_the_same_in_any_order_and_however_often_its_events_come():
    events = read_events(CONTENT)[:4]
    (whole,) = {reduce(merge, (*order, *order[:2])) for order in permutations(events)}
    assert whole.platform == "spark"
    assert whole.hop == Hop(
        name=NAME,
        kind="job",
        reads=(topic("courier.events"), path("s3", "landing/events/day=2026-03-01")),
        writes=(EVENTS, FILES),
        owners=("logistics", "ann"),
        description="Started by couriers/compact.",
    )
    assert whole.run == JobRun(
        hop=NAME,
        id=START["run"]["runId"],
        state="succeeded",
        started=at("2026-03-02T01:00Z"),
        ended=at("2026-03-02T01:05:00.123456Z"),
        logical=at("2026-02-28T23:00Z"),
        covers=(at("2026-02-28T23:00Z"), at("2026-03-01T23:00Z")),
    )


def test_a_failure_is_final_and_shows_no_value():
    failed, aborted = read_events(CONTENT)[4:6]
    complete = read_event(DOCUMENTS[2] | {"run": {"runId": failed.run.id}})
    assert merge(failed, complete).run.state == merge(complete, failed).run.state == "failed"
    assert (failed.platform, aborted.run.state) == ("spark", "cancelled")
    assert "CAST_INVALID_INPUT" in failed.run.detail
    assert not [word for word in ("Ann", "hunter2") if word in failed.model_dump_json()]


def test_another_run_or_a_job_event_replaces_only_what_it_names():
    events = read_events(CONTENT)
    known = reduce(merge, events[:4])
    assert merge(known, events[4]) == known.but(run=events[4].run)
    declared = merge(known, events[6])
    assert declared.run is None
    assert declared.hop == known.hop.but(
        reads=(table("postgres", "shop.public.couriers"),), description="Compacts a day."
    )
    assert merge(declared, events[0]).hop.description == "Compacts a day."


def test_a_dataset_event_leads_from_the_files_to_their_table():
    hop = read_event(DOCUMENTS[7]).hop
    assert (hop.kind, hop.reads, hop.writes, hop.owners) == (
        "dataset",
        (FILES,),
        (EVENTS,),
        ("ann",),
    )


def test_what_producers_do_besides():
    assert read_events(json.dumps(DOCUMENTS, indent=1).encode()) == read_events(CONTENT)
    deleted = {"ownership": {"_deleted": True, "owners": [{"name": "ann"}]}, "jobType": None}
    odd = read_event(
        START
        | {"eventTime": "2026-03-02T01:00:00", "inputs": None}
        | {"producer": "https://example.com/tree/1.2/integration/flink"}
        | {"run": {"runId": START["run"]["runId"], "facets": None}}
        | {"job": {"namespace": "trino://ann:hunter2@host", "name": "x", "facets": deleted}}
    )
    assert (odd.platform, odd.hop) == ("flink", Hop(name="trino://host/x", kind="job"))
    assert odd.run.started == at("2026-03-02T01:00Z")


def test_any_name_becomes_one_short_line_of_its_own():
    given = "a\nb\x00\ud800", "é" * 3000 + "1", "é" * 3000 + "2"
    names = [read_event(START | {"job": {"namespace": "n", "name": n}}).hop.name for n in given]
    assert names[0] == "n/a b  " and len(set(names)) == 3
    assert max(len(name.encode()) for name in names) <= 400


def test_what_cannot_be_kept_is_named_and_costs_nothing_else():
    files = [{"namespace": "s3://lake", "name": f"part-{n}"} for n in range(2_001)]
    run = START["run"] | {"facets": {"nominalTime": {"nominalStartTime": "soon"}}}
    orders = {"namespace": "trino://host", "name": "lake.raw.orders"}
    got = read_event(START | {"run": run, "inputs": [*files, orders]})
    assert got.left_out == ("any datasets beyond 2,000", "the facet nominalTime")
    assert (got.run.state, got.hop.reads[0]) == ("running", table("trino", "lake.raw.orders"))


def test_the_lineage_facet_names_what_feeds_a_job_or_a_dataset():
    a, b, c = ({"type": "DATASET", "namespace": "kafka://host", "name": name} for name in "abc")
    feeds = {"inputs": [a, {"type": "JOB"}], "fields": {"id": {"inputs": [b | {"field": "id"}]}}}
    job = {"namespace": "n", "name": "j", "facets": {"lineage": {"entries": [c | feeds]}}}
    for about in ({"job": job}, {"dataset": c | {"facets": {"lineage": feeds}}}):
        hop = read_event({"eventTime": "2026-03-02", "producer": ""} | about).hop
        assert (hop.reads, hop.writes) == ((topic("a"), topic("b")), (topic("c"),))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"{", "not JSON"),
        (b"\xff", "not UTF-8"),
        (b"[" * 100_000, "not JSON"),
        (b" " * (MAX_BYTES + 1), "over 10,000,000 bytes"),
        (b'"hunter2"', "no object"),
        ({"job": None}, "needs a `job`"),
        ({"eventType": "hunter2"}, "eventType"),
        ({"eventTime": 17}, "eventTime"),
        ({"eventTime": "0001-01-01T00:00+10:00"}, "eventTime"),
        ({"run": {"runId": "hunter2"}}, "run.runId"),
        ({"job": {"namespace": "a", "name": ""}}, "job.name"),
        ({"outputs": [{"name": "b"}]}, "outputs.0.namespace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_event_is_refused_without_quoting_it(content, words):
    with pytest.raises(InputError, match=words) as caught:
        read_events(content if isinstance(content, bytes) else json.dumps(START | content).encode())
    assert "hunter2" not in str(caught.value)
